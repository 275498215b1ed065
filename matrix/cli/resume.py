"""Run a sweep's pending cells, and retry those that a fault left invalid or disqualified.

Within one run, a cell gets up to three attempts if the server or the client fails it, and every
attempt is kept. If a task, model, server or client has changed since cells were scored, this says
what changed and stops. Only the models and clients of arms with work left are checked, unless you
give --rerun-changed.

A run by --again has the same seeds as before. It is in no query, report or export, and `matrix
show` and `matrix shell` take it as CELL.again.
"""

from __future__ import annotations

import asyncio
import logging
import shlex
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from typing import TYPE_CHECKING

from matrix.util import paths
from matrix.util.errors import BadInput
from matrix.util.text import plural, printable

if TYPE_CHECKING:
    from matrix.evidence.sweep import Sweep

log = logging.getLogger(__name__)


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("sweep", nargs="?", help="the sweep to finish (default: the latest)")
    parser.add_argument(
        "--rerun-changed",
        action="store_true",
        help="run again the cells whose task, model, server or client version has changed",
    )
    parser.add_argument(
        "--again",
        metavar="CELL",
        help="only run this cell once more, for you to read; its verdict stays as it is",
    )
    parser.add_argument("--budget", metavar="TIME", help="end within this time, such as 8h")
    parser.add_argument(
        "--local", action="store_true", help="run here, and not on the sweep's cluster"
    )
    parser.add_argument(
        "--trust", action="store_true", help="allow an imported sweep's programs and scripts to run"
    )


def main(args: Namespace) -> int:
    from matrix.cli import run_sweep
    from matrix.evidence import trust
    from matrix.evidence.sweep import find_sweep
    from matrix.plan.plan import parse_budget
    from matrix.runner.sweep import resume_sweep

    if args.again is not None:
        return _run_again(args)
    sweep = find_sweep(paths.results(), args.sweep)
    if args.trust:
        trust.grant(sweep, named=bool(args.sweep))
    budget_s = parse_budget(args.budget)
    work = resume_sweep(sweep, rerun=args.rerun_changed, local=args.local, budget_s=budget_s)
    status = run_sweep.run_and_summarise(work, sweep)
    if not args.sweep:
        _warn_of_unfinished(besides=sweep)
    return status


def _run_again(args: Namespace) -> int:
    """Run one cell once more, and print its outcome beside the verdict that stands."""
    from matrix.cli.signals import run_until_signal
    from matrix.evidence import lookup, trust
    from matrix.report.transcript import read_transcript
    from matrix.runner.stored.again import run_again
    from matrix.types.record import SCORED

    if args.rerun_changed or args.budget:
        raise BadInput("--again runs one cell, so it takes neither --rerun-changed nor --budget")
    sweep, cell = lookup.find_cell(paths.results(), args.again, args.sweep)
    if not (standing := sweep.standing().get(cell.id)):
        raise BadInput(f"the cell {cell.id} has no verdict yet, so there is nothing to run again")
    if args.trust:
        trust.grant(sweep, named=bool(args.sweep))
    if refusal := trust.refusal(sweep, f"resume --again {cell.id}"):
        raise BadInput(refusal)
    try:
        extra = asyncio.run(run_until_signal(run_again(sweep, cell, local=args.local)))
    except asyncio.CancelledError:
        log.error("Stopped. The cell's verdict stays %s.", standing.status)
        return 1
    except OSError as error:
        raise BadInput(f"cannot run the cell again: {error}") from None
    if not (attempts := extra.stored()):
        log.error("The cell did not run again. Its verdict stays %s.", standing.status)
        return 1
    transcript = read_transcript(extra.attempt_folder(attempts[-1].name))
    outcome = transcript.attempt.status + (f" ({transcript.cause})" if transcript.cause else "")
    print(printable(f"{cell.task}, run again: {outcome}."))
    print(f"The cell's verdict stays {standing.status}, and no result counts this run.")
    print(f"\nNext: matrix show {extra.name}")
    return 0 if transcript.attempt.status in SCORED else 1


def _warn_of_unfinished(besides: Sweep) -> None:
    """Name the other sweeps with pending cells: the latest may not be the one that was meant."""
    from matrix.evidence.sweep import list_sweeps
    from matrix.live.published import is_running
    from matrix.runner.sweep import pending_cells

    for sweep in list_sweeps(besides.folder.parent):
        with suppress(BadInput):  # a damaged sweep is reported by whatever reads it
            if sweep == besides or is_running(sweep):
                continue
            if pending := pending_cells(sweep, sweep.manifest()):
                cells, name = plural(len(pending), "cell"), shlex.quote(sweep.name)
                log.warning("Another sweep has %s left: matrix resume %s", cells, printable(name))
