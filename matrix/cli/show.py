"""Show one cell: each turn, where it went wrong, the diff and the oracle's log."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from matrix.cli import cell_argument
from matrix.util import paths
from matrix.util.errors import BadInput

if TYPE_CHECKING:
    from matrix.evidence.sweep import Sweep
    from matrix.types.record import Cell


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("cell", help=cell_argument.HELP)
    parser.add_argument("--full", action="store_true", help="shorten nothing")


def main(args: Namespace) -> int:
    from matrix.evidence import lookup
    from matrix.report.terminal import print_transcript
    from matrix.report.transcript import read_transcript

    name = cell_argument.resolve(args.cell)
    sweep, cell = lookup.find_cell(paths.results(), name)
    try:
        transcript = read_transcript(folder := lookup.find_attempt(sweep, cell, name))
    except BadInput:  # a running attempt's folder is renamed when it is complete
        transcript = read_transcript(folder := lookup.find_attempt(sweep, cell, name))
    arm = next(arm.name for arm in sweep.manifest().arms if arm.id == transcript.attempt.arm)
    where = f"{arm} in the sweep {sweep.name}"
    if folder.parent.parent != sweep.folder:
        where += ", run again. No result counts this run"
    print_transcript(transcript, where, full=args.full, verbose=args.verbose)
    if transcript.attempt.status == "running":
        _print_activity(sweep, cell, folder)
    if runs := [run.name for run in lookup.runs_again(sweep, cell)]:
        print(f"\nThe cell {cell.id} was run again as: {', '.join(runs)}")
    return 0


def _print_activity(sweep: Sweep, cell: Cell, folder: Path) -> None:
    """Say what an unfinished attempt is doing now, or that nothing is running it."""
    import shutil

    from matrix.live.activity import Snapshot
    from matrix.live.display import activity_lines
    from matrix.live.published import read_status

    if folder.parent.name != "running" or not (status := read_status(sweep)):
        print("\nThis attempt was interrupted. It is not running.")
        return
    status.activity = Snapshot(cells=[live for live in status.activity.cells if live.cell == cell])
    lines = activity_lines(status, shutil.get_terminal_size().columns)
    print("\nIts sweep is running.", *lines, sep="\n")
