"""Show a run's progress while it lasts, and its failed metrics at the end.

On a terminal that is a live table, with the steps and cells in progress below it. Elsewhere it is a
line for each attempt, and what is in progress whenever no attempt has ended for a while.
"""

from __future__ import annotations

import logging
import os
import platform
import sys
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from datetime import timedelta
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING

from matrix.evidence.manifest import Manifest
from matrix.evidence.sweep import Sweep
from matrix.live import activity, published
from matrix.live.published import RunStatus
from matrix.measure.cause import cause
from matrix.runner.faults import warn_on_error
from matrix.types.episode import Episode
from matrix.types.record import Cell
from matrix.util.text import mark_simulated, plural, printable

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection
    from rich.console import Console, RenderableType
    from rich.table import Table

log = logging.getLogger(__name__)

MAX_TABLE_ARMS = 12
PUBLISH_INTERVAL_S = 1
LOG_AFTER_SILENCE_S = 60
LOG_WIDTH = 160

# Every run ends with this query, so it avoids the view `metrics`, which unnests every value.
FAILED_METRICS_SQL = """
SELECT name, count(*), min(error) FROM (
    SELECT unnest(map_keys(metric_errors)) AS name, unnest(map_values(metric_errors)) AS error
    FROM store.attempts SEMI JOIN store.cells USING (key) WHERE list_contains(?, sweep)
) GROUP BY name ORDER BY name
"""


class Progress:
    """The counts of one run's cells, and their display, whose errors never end a sweep."""

    def __init__(self, manifest: Manifest, cells: Sequence[Cell]) -> None:
        self.names = {
            arm.id: mark_simulated(printable(arm.name), arm.simulated) for arm in manifest.arms
        }
        self.last_attempt = monotonic()  # when it ended
        self._planned = Counter(cell.arm for cell in cells)
        self._statuses: dict[str, Counter[str]] = {}  # by arm; the one that ran last comes last
        self._warned: set[tuple[str, str | None]] = set()  # arms, each with a cause
        self._done, self._total = 0, len(cells)
        self._on_terminal = sys.stderr.isatty()
        self._started = monotonic()

    def start_clock(self) -> None:
        """Count the time from now on, so that a wait for the server is left out."""
        self._started = monotonic()

    def finished(self, cell: Cell, episode: Episode, last: bool) -> None:
        """Count and show a complete attempt. `last` is false if the cell will be tried again."""
        self.last_attempt = monotonic()
        if last:
            self._done += 1
            statuses = self._statuses.pop(cell.arm, Counter())
            self._statuses[cell.arm] = statuses + Counter([episode.attempt.status])
        with warn_on_error("showing progress"):
            self._log_attempt(cell, episode, last)

    def skipped(self, cells: Sequence[Cell], reason: str) -> None:
        """Take cells that will not run out of the totals."""
        self._planned -= Counter(cell.arm for cell in cells)
        self._total -= len(cells)
        log.info("%s skipped: %s", plural(len(cells), "cell"), reason)

    def _log_attempt(self, cell: Cell, episode: Episode, last: bool) -> None:
        attempt, why, arm = episode.attempt, cause(episode).name, self.names[cell.arm]
        if attempt.reason and (cell.arm, why) not in self._warned:
            self._warned.add((cell.arm, why))
            log.warning("%s is %s (%s): %s", arm, attempt.status, why, printable(attempt.reason))
        if last and why == "server_error" and self._statuses[cell.arm]["invalid"] == 2:
            log.warning(
                "%s: the fault recurs for this arm, so its model or settings may cause it", arm
            )
        if not self._on_terminal:
            heading = f"[{self._done}/{self._total}] {cell.id} {arm} {printable(cell.task)}"
            outcome = attempt.status + (f" ({why})" if why else "")
            wall_s = attempt.talk.wall_s if attempt.talk else 0
            outlook = self._time_left() if last else "trying again"
            log.info("%s: %s in %.1f s, %s", heading, outcome, wall_s, outlook)

    def _time_left(self) -> str:
        if not self._done:
            return "time left unknown"
        cell_s = (monotonic() - self._started) / self._done
        return f"{timedelta(seconds=round(cell_s * (self._total - self._done)))} left"

    def summary(self) -> str:
        """Say how many cells are done, in what time, and how long the rest should take."""
        elapsed = timedelta(seconds=round(monotonic() - self._started))
        return f"{self._done}/{self._total} cells in {elapsed}, {self._time_left()}"

    def table(self) -> Table:
        """Return a row of counts for each arm."""
        from rich.progress_bar import ProgressBar
        from rich.table import Column, Table
        from rich.text import Text

        figures = (Column(name, no_wrap=True) for name in ("", "cells", "passed", "not scored"))
        table = Table(Column("arm", overflow="fold"), *figures, box=None, header_style="dim")
        for arm in self._table_arms():
            statuses = self._statuses.get(arm, Counter())
            scored, done = statuses["passed"] + statuses["failed"], statuses.total()
            bar = ProgressBar(self._planned[arm], done, width=12)
            counts = (f"{done}/{self._planned[arm]}", f"{statuses['passed']}/{scored}")
            table.add_row(Text(self.names[arm]), bar, *counts, str(done - scored or ""))
        return table

    def _table_arms(self) -> list[str]:
        """Pick the arms that ran last, then those to come. Keep the plan's order: no row moves."""
        latest_first = list(self._statuses)[::-1]
        picked = list(dict.fromkeys([*latest_first, *self._planned]))[:MAX_TABLE_ARMS]
        return [arm for arm in self.names if arm in picked]


class RunDisplay:
    """All that one run shows, on stderr and to `matrix status`. Its errors never end a sweep."""

    def __init__(self, sweep: Sweep, tracked: activity.Activity, reuses: str | None) -> None:
        self.reuses = reuses  # the sweep that it has yet to copy cells from
        self._sweep, self._tracked = sweep, tracked
        self._on_terminal = sys.stderr.isatty()
        self._last_logged = monotonic()
        self._progress: Progress | None = None  # until the run knows its cells
        self._redraw: Callable[[], None] = lambda: None

    def begin_cells(self, manifest: Manifest, cells: Sequence[Cell]) -> Progress:
        """Add the counts of these cells to the display at once, and return them."""
        self._progress = Progress(manifest, cells)
        with warn_on_error("showing progress"):
            self._redraw()
        return self._progress

    def status(self) -> RunStatus:
        """Describe the run as it is now."""
        snapshot, progress = self._tracked.snapshot(), self._progress
        arms = {live.cell.arm for live in snapshot.cells}
        return RunStatus(
            machine=platform.node(),
            pid=os.getpid(),
            progress=progress.summary() if progress else "",
            reuses=self.reuses,
            arms={arm: progress.names[arm] for arm in arms} if progress else {},
            activity=snapshot,
        )

    def publish(self) -> None:
        """Write the status for other processes. Off a terminal, also log it after a silence."""
        with warn_on_error("showing progress"):
            published.write_status(self._sweep, status := self.status())
            latest = max(self._last_logged, self._progress.last_attempt if self._progress else 0)
            if not self._on_terminal and monotonic() - latest > LOG_AFTER_SILENCE_S:
                from matrix.live.display import activity_lines

                self._last_logged = monotonic()
                for line in activity_lines(status, LOG_WIDTH):
                    log.info("%s", line)

    @contextmanager
    def on_terminal(self) -> Iterator[None]:
        """Keep the table and the activity on stderr during the block, if that is a terminal."""
        if not self._on_terminal:
            yield
            return
        from rich.console import Console
        from rich.live import Live

        console = Console(stderr=True, soft_wrap=True)  # so that a command can be copied
        render = partial(self._render, console)
        live = Live(console=console, get_renderable=render, refresh_per_second=2, transient=True)
        with warn_on_error("showing progress"):
            live.start(refresh=True)
            self._redraw = live.refresh
        try:
            yield
        finally:
            with warn_on_error("showing progress"):
                live.stop()

    def _render(self, console: Console) -> RenderableType:
        from rich.console import Group
        from rich.text import Text

        from matrix.live.display import activity_lines

        status, (width, height) = self.status(), console.size
        parts: list[RenderableType] = []
        if self._progress:
            table = self._progress.table()
            parts = [table, Text(f" {status.progress}", style="bold")]
            height -= table.row_count + 2
        max_cells = max(1, (height - len(status.activity.steps) - 2) // 2)
        lines = activity_lines(status, width - 1, max_cells)
        return Group(*parts, *(Text(f" {line}", no_wrap=True) for line in lines))


@asynccontextmanager
async def show_run(sweep: Sweep, reuses: str | None = None) -> AsyncIterator[RunDisplay]:
    """Mark the sweep as running, and show the activity of the block, here and to others."""
    async with published.mark_running(sweep):
        with activity.tracking() as tracked:
            display = RunDisplay(sweep, tracked, reuses)
            display.publish()
            with activity.repeating(display.publish, PUBLISH_INTERVAL_S), display.on_terminal():
                yield display


def warn_of_failed_metrics(db: DuckDBPyConnection, sweep: str) -> None:
    """Warn once for each metric that raised in a sweep that has just run."""
    for name, _, error in failed_metrics(db, [sweep]):
        log.warning("%s", printable(f"the metric {name} failed, and is left unknown: {error}"))


def failed_metrics(db: DuckDBPyConnection, sweeps: Sequence[str]) -> list[tuple[str, int, str]]:
    """List the metrics that raised in these sweeps: the name, in how many cells, and an error."""
    return db.execute(FAILED_METRICS_SQL, [sweeps]).fetchall()
