"""Measure stored evidence again with today's parsers and metrics. No model is called.

With --oracles, each stored workspace is rebuilt and graded by today's oracle. The first grade is
kept in `original_status` and `original_score`. An oracle that fails its own solution is refused,
and so is a task whose prompt or starting state has changed.
"""

from __future__ import annotations

import logging
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from matrix.util import paths
from matrix.util.errors import BadInput
from matrix.util.fs import is_full_disk
from matrix.util.text import plural, printable

if TYPE_CHECKING:
    from matrix.evidence.sweep import Sweep

log = logging.getLogger(__name__)

MAX_LISTED_CHANGES = 50


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--sweep", help="the sweep to measure again (default: all)")
    parser.add_argument(
        "--oracles",
        action="store_true",
        help="also grade the stored workspaces and answers with today's oracles",
    )
    parser.add_argument(
        "--sandbox", help="where the oracles run (default: as in the sweep, but always in a jail)"
    )
    parser.add_argument(
        "--trust", action="store_true", help="allow an imported sweep's oracles to run"
    )


def main(args: Namespace) -> int:
    try:
        return _rescore(args)
    except OSError as error:
        if not error.filename and not is_full_disk(error):
            raise
        raise BadInput(
            f"cannot write {error.filename or 'the results'}: {error.strerror}"
        ) from None


def _rescore(args: Namespace) -> int:
    from matrix import database
    from matrix.evidence import trust
    from matrix.evidence.ledger import Rescored
    from matrix.evidence.sweep import find_sweep, list_sweeps
    from matrix.runner.progress import failed_metrics

    if args.sandbox and not args.oracles:
        raise BadInput("--sandbox says where the oracles run, so it needs --oracles")
    results = paths.results()
    # If there is no sweep at all, `find_sweep` says so.
    sweeps = (not args.sweep and list_sweeps(results)) or [find_sweep(results, args.sweep)]
    if args.trust:
        trust.grant(sweeps[0], named=bool(args.sweep))
    regraded = [_regrade(sweep, args.sandbox) for sweep in sweeps] if args.oracles else []
    for sweep in sweeps:
        sweep.append(Rescored())
    with database.connect(results) as db:  # connecting measures what is out of date
        failures = failed_metrics(db, [sweep.name for sweep in sweeps])
    for sweep in sweeps:
        print(printable(f"{sweep.name}: {plural(len(sweep.standing()), 'cell')} measured again"))
    for name, cells, error in failures:
        log.warning(
            "%s", printable(f"the metric {name} is NULL in {plural(cells, 'cell')}: {error}")
        )
    return 0 if all(regraded) else 1


def _regrade(sweep: Sweep, sandbox: str | None) -> bool:
    """Grade a sweep again and print what changed. Return whether every cell could be graded."""
    import asyncio

    from matrix.evidence import trust
    from matrix.runner.stored.regrade import regrade

    if refusal := trust.refusal(sweep, "rescore --oracles --sweep"):
        log.warning("%s", refusal)
        return False
    result = asyncio.run(regrade(sweep, sandbox))
    graded, changed = plural(result.graded, "cell"), plural(len(result.overturned), "verdict")
    print(printable(f"{sweep.name}: {graded} graded again, {changed} changed"))
    for change in sorted(result.overturned)[:MAX_LISTED_CHANGES]:
        print(printable(f"  {change}"))
    for problem, cells in result.problems.items():
        log.warning("%s", printable(f"{plural(cells, 'cell')} not graded again: {problem}"))
    return not result.problems
