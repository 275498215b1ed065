"""List the sweeps with their progress, leader and size, and show what a running one is doing.

A sweep is unfinished if cells are pending, and has faults if some are invalid or disqualified. Its
leader has the best pass rate on the tasks that all arms with a verdict share; only a report says
whether that is more than chance. A size with ~ is an estimate. No attempt is read, so a damaged one
goes unnoticed here.

While a reply arrives, its speed counts each streamed piece as one token. In SQL, a running cell is
still pending.
"""

import io
import shlex
import shutil
import sys
import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path

from matrix.evidence import trust
from matrix.evidence.overview import Overview, read_overview
from matrix.evidence.sweep import Sweep, find_sweep, list_sweeps, no_sweep_message
from matrix.live.published import RunStatus, read_status, running_sweeps
from matrix.util import paths
from matrix.util.errors import BadInput
from matrix.util.tables import print_table
from matrix.util.text import mark_simulated, plural, printable

WATCH_INTERVAL_S = 1
RECOUNT_SHARE = 0.05  # of a core, at most, that `--watch` spends on counting a sweep's cells
STALE_S = 10  # a run that has not written its status for so long is probably suspended
UNSCORED = ("pending", "invalid", "disqualified", "skipped")


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("sweep", nargs="?", help="show this sweep, with a row for each arm")
    parser.add_argument(
        "--watch", action="store_true", help="keep it up to date, until no run is left to follow"
    )


def main(args: Namespace) -> int:
    results, view = paths.results(), StatusView()
    if args.sweep is None:
        frame = partial(view.all_sweeps, results)
    else:
        unsaved = {sweep.name: sweep for sweep in running_sweeps(results)}
        frame = partial(view.one_sweep, unsaved.get(args.sweep) or find_sweep(results, args.sweep))
    text, is_running = frame()
    if args.watch and is_running:
        text = _watch(frame)
    print(text)
    return 0


def _watch(frame: Callable[[], tuple[str, bool]]) -> str:
    """Show a new frame every second while something runs, and return the last."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console = Console()
    with Live(console=console, auto_refresh=False, transient=True) as live:
        while True:
            text, is_running = frame()
            if not is_running:
                return text
            if console.is_interactive:
                live.update(Text(_fit_height(text, console.height - 1), no_wrap=True), refresh=True)
            else:
                print(text, end="\n\n", flush=True)
            time.sleep(WATCH_INTERVAL_S)


def _fit_height(text: str, height: int) -> str:
    """Leave out the middle of a frame that is too tall. The live cells are at its end."""
    lines = text.split("\n")
    return text if len(lines) <= height else "\n".join([*lines[:3], "…", *lines[4 - height :]])


class TerminalText(io.StringIO):
    """A buffer whose tables are cut to fit the terminal, if that is where they will be printed."""

    def isatty(self) -> bool:
        return sys.stdout.isatty()


class StatusView:
    """The text of `matrix status`. It remembers its counts from one frame to the next."""

    def __init__(self) -> None:
        self._overviews: dict[tuple[Sweep, bool], tuple[Overview | str, float]] = {}

    def all_sweeps(self, results: Path) -> tuple[str, bool]:
        """Return a row for each sweep, the oldest first, and whether any is running."""
        runs = {sweep: run for sweep in running_sweeps(results) if (run := read_status(sweep))}
        sweeps = dict.fromkeys([*list_sweeps(results), *runs])
        if not sweeps:
            return no_sweep_message(results), False
        rows, problems = [], []
        for sweep in sweeps:
            overview, run = self._overview(sweep, sweep in runs), runs.get(sweep)
            if isinstance(overview, str):
                state = "starting" if run else "damaged"
                rows.append(("~", (sweep.name, "", state, "", "", "")))
                problems += [] if run else [printable(overview)]
                continue
            totals, created = overview.totals, overview.manifest.created
            figures = (_scored(totals), _leader(overview), describe_size(overview))
            rows.append((created, (sweep.name, local_time(created), _state(totals, run), *figures)))
        header = ("sweep", "created", "state", "scored", "leader", "size")
        lines = [_table(header, [row for _, row in sorted(rows)]), *problems]
        for sweep, run in runs.items():
            lines += ["", *_run_lines(sweep, run)]
        return "\n".join(lines), bool(runs)

    def one_sweep(self, sweep: Sweep) -> tuple[str, bool]:
        """Return a row for each of the sweep's arms, and whether it is running."""
        run = read_status(sweep)
        overview = self._overview(sweep, bool(run))
        if isinstance(overview, str):
            if not run:
                raise BadInput(overview)
            return "\n".join(_run_lines(sweep, run)), True
        live = Counter(cell.cell.arm for cell in (run.activity.cells if run else ()))
        rows = [
            (
                mark_simulated(arm.name, arm.simulated),
                _scored(statuses := overview.statuses[arm.id]),
                statuses["passed"],
                _unscored(statuses, live[arm.id]),
            )
            for arm in overview.manifest.arms
        ]
        created, state = local_time(overview.manifest.created), _state(overview.totals, run)
        lines = [
            printable(f"{sweep.name}: {state}, created {created}, {describe_size(overview)}"),
            _table(("arm", "scored", "passed", "not scored"), rows),
        ]
        if leader := _leader(overview):
            lines.append(printable(f"Best pass rate on the tasks that they share: {leader}"))
        lines += ["", *(_run_lines(sweep, run) if run else _advice(sweep, overview.totals))]
        return "\n".join(lines), bool(run)

    def _overview(self, sweep: Sweep, is_running: bool) -> Overview | str:
        """Return a sweep's overview, or why it has none. A large one is counted less often."""
        started = time.monotonic()
        overview, valid_until = self._overviews.pop((sweep, is_running), ("", 0.0))
        self._overviews.pop((sweep, not is_running), None)
        if started >= valid_until:
            try:
                overview = read_overview(sweep)
            except (BadInput, OSError) as error:
                overview = str(error) if sweep.exists() else f"{sweep.folder} holds no sweep"
            valid_until = started + (time.monotonic() - started) / RECOUNT_SHARE
            valid_until += 0 if is_running else 60
        self._overviews[sweep, is_running] = overview, valid_until
        return overview


def describe_size(overview: Overview) -> str:
    """Write a sweep's size on the disk. A `~` marks an estimate."""
    megabytes = overview.size_bytes / 1e6
    size = f"{megabytes / 1e3:.1f} GB" if megabytes >= 1e3 else f"{max(megabytes, 0.1):.1f} MB"
    return size if overview.size_is_exact else f"~{size}"


def local_time(created: str) -> str:
    """Write a stored time to the minute, in this machine's time zone."""
    with suppress(ValueError):
        return f"{datetime.fromisoformat(created).astimezone():%Y-%m-%d %H:%M}"
    return created


def _run_lines(sweep: Sweep, run: RunStatus) -> list[str]:
    from matrix.live.display import activity_lines, duration

    process = f" as process {run.pid} on {run.machine}" if run.pid else ""
    lines = [f"{sweep.name} is running{process}{f': {run.progress}' if run.progress else ''}"]
    if run.age_s > STALE_S:
        lines.append(f"It has reported nothing for {duration(run.age_s)}. Is it suspended?")
    width = shutil.get_terminal_size((160, 0)).columns
    return [*map(printable, lines), *activity_lines(run, width)]


def _advice(sweep: Sweep, totals: Counter[str]) -> list[str]:
    """Name the commands that go on from a sweep that is not running."""
    name, lines = printable(shlex.quote(sweep.name)), []
    has_work = bool(totals["pending"] or totals["disqualified"])
    if totals["invalid"] and not has_work:  # after an unexplained error a cell is not tried again
        from matrix.runner.sweep import pending_cells

        has_work = bool(pending_cells(sweep, sweep.manifest()))
    if has_work and not trust.refusal(sweep, "resume"):
        lines.append(f"To finish it: matrix resume {name}")
    return [*lines, f"Next: matrix report --sweep {name}"]


def _state(totals: Counter[str], run: RunStatus | None) -> str:
    if run:
        return "running"
    if totals["pending"]:
        return "unfinished"
    return "has faults" if totals["invalid"] or totals["disqualified"] else "complete"


def _scored(statuses: Counter[str]) -> str:
    return f"{statuses['passed'] + statuses['failed']}/{statuses.total()}"


def _unscored(statuses: Counter[str], running: int) -> str:
    counts = {"running": running} | {status: statuses[status] for status in UNSCORED}
    for status in UNSCORED:  # a running cell is pending, or else one that is tried again
        taken = min(running, counts[status])
        counts[status], running = counts[status] - taken, running - taken
    return ", ".join(f"{count} {status}" for status, count in counts.items() if count)


def _leader(overview: Overview) -> str:
    if not overview.leaders:
        return ""
    (first, *others), (passes, cells) = overview.leaders, overview.best
    name = f"{plural(len(others) + 1, 'arm')} tied" if others else first.name
    simulated = any(arm.simulated for arm in overview.leaders)
    return f"{mark_simulated(name, simulated)} {passes}/{cells}"


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    print_table(header, rows, text := TerminalText())
    return text.getvalue().rstrip("\n")
