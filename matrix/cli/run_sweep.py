"""Run a sweep until it ends or is stopped, and summarise it, for `run` and `resume`."""

import asyncio
import io
import logging
import shlex
from collections.abc import Coroutine, Sequence
from functools import cache, partial

from matrix import database
from matrix.cli.signals import run_until_signal
from matrix.evidence.sweep import Sweep
from matrix.live.published import is_running
from matrix.report.leads import Row
from matrix.report.number_format import amount, percent
from matrix.report.opening import opening, read_view
from matrix.runner.progress import warn_of_failed_metrics
from matrix.runner.sweep import pending_cells
from matrix.util.errors import BadInput
from matrix.util.fs import is_full_disk
from matrix.util.tables import print_table
from matrix.util.text import mark_simulated, plural, printable, shorten

log = logging.getLogger(__name__)

UNSCORED = ("pending", "invalid", "disqualified")
FLAKY_SQL = "SELECT string_agg(task, ', ' ORDER BY task) FROM flaky_tasks WHERE sweep = ?"
SKIPPED_SQL = """
SELECT count(*), string_agg(DISTINCT reason, '; ' ORDER BY reason)
FROM cells WHERE sweep = ? AND status = 'skipped'
"""
UNEXPLAINED_SQL = """
SELECT arm, count(*), list(DISTINCT reason).list_sort()[:3]
FROM cells WHERE sweep = ? AND cause = 'unexplained_error' GROUP BY arm ORDER BY arm
"""
UNEXPLAINED_NOTE = """
The model may have caused these errors, so their cells are not scored or tried again. If it did,
the rates above are too high. For a remedy, see "Wordings" in docs/reference/gateway.md."""


def run_and_summarise(work: Coroutine[None, None, None], sweep: Sweep) -> int:
    """Run a sweep's coroutine, print a summary and the next command, and return the exit status."""
    resume = f"matrix resume {shlex.quote(sweep.name)}"
    watch = f"matrix status {shlex.quote(sweep.name)} --watch"
    database.start_ahead()
    try:
        asyncio.run(run_until_signal(work))
    except asyncio.CancelledError:
        if is_running(sweep):  # as when this command was still waiting for its turn
            log.error("Stopped. Another run has the sweep; to follow it: %s", watch)
        elif sweep.exists():
            log.error("Stopped. Every finished cell is kept; to go on: %s", resume)
        return 1
    except OSError as error:
        if is_full_disk(error):
            log.error("The disk is full. Every finished cell is kept; make room, then: %s", resume)
            return 1
        if not error.filename:
            raise
        raise BadInput(f"cannot use {error.filename}: {error.strerror}") from None
    unscored, flaky = _print_summary(sweep)
    if flaky:
        print(f"\nFlaky: the same work both passed and failed in {printable(flaky)}.")
        print("Mend the oracle, then grade again: matrix rescore --oracles")
    if unscored:
        advice = f" To try those again: {resume}" if pending_cells(sweep, sweep.manifest()) else ""
        if is_running(sweep):
            advice = f" Another run has taken the sweep up: {watch}"
        print(f"\nNot scored: {unscored}.{advice}")
    print(f"\nNext: matrix report --sweep {shlex.quote(sweep.name)}")
    return 1 if unscored or flaky else 0


def _print_summary(sweep: Sweep) -> tuple[str, str | None]:
    """Print the arms and who is ahead. Return the unscored cells and the flaky tasks, in words."""
    with database.connect(sweep.folder.parent, threads=1) as db:
        warn_of_failed_metrics(db, sweep.name)
        rows = cache(partial(read_view, db, sweep.name))
        arms, statements = rows("arms"), opening(rows)
        [(skipped, why)] = db.execute(SKIPPED_SQL, [sweep.name]).fetchall()
        [(flaky,)] = db.execute(FLAKY_SQL, [sweep.name]).fetchall()
        unexplained = db.execute(UNEXPLAINED_SQL, [sweep.name]).fetchall()
    print(_arms_table(arms), end="")
    if any(arm.cells for arm in arms):
        print("", *(printable(str(statement)) for statement in statements), sep="\n")
    if skipped:
        print(f"\nStopped early, with {plural(skipped, 'cell')} skipped: {printable(why)}.")
        print("A run stops when its results look clear, so a lead is probably less than it looks.")
    if unexplained:
        print(UNEXPLAINED_NOTE)
    for name, cells, reasons in unexplained:
        texts = "; ".join(shorten(reason, 300) for reason in reasons)
        print(printable(f"  {plural(cells, 'cell')} of {name}: {texts}"))
    return _describe_unscored(arms), flaky


def _arms_table(arms: Sequence[Row]) -> str:
    """Return a table of the arms, without the columns that are empty."""
    repeated = any(arm.cells > arm.tasks for arm in arms)
    interval = "95% interval on these tasks" if repeated else "95% interval"
    lines = [("arm", "passed", "rate", interval, "score", "missing"), *map(_table_row, arms)]
    columns = [column for column in zip(*lines, strict=True) if any(column[1:])]
    header, *rows = zip(*columns, strict=True)
    table = io.StringIO()  # a terminal would cut long names, whose ends tell the arms apart
    print_table(header, rows, table)
    return table.getvalue()


def _table_row(arm: Row) -> tuple[str, ...]:
    figures = ("", "", "")
    if arm.cells:
        rate, low, high = (
            percent(share) or "" for share in (arm.rate, arm.these_low, arm.these_high)
        )
        figures = (rate, f"{low} to {high}", amount(arm.score, "score") or "")
    label = mark_simulated(arm.arm, arm.simulated)
    return (label, f"{arm.passes or 0}/{arm.cells}", *figures, _describe_unscored([arm]))


def _describe_unscored(arms: Sequence[Row]) -> str:
    counts = {status: sum(getattr(arm, status) for arm in arms) for status in UNSCORED}
    return ", ".join(f"{count} {status}" for status, count in counts.items() if count)
