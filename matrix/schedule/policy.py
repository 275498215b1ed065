"""What to run next. A policy is pure: pending cells and results so far in, a decision out."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from matrix.evidence.manifest import Cell, Manifest
from matrix.schedule.batch import alternating


class Decision(NamedTuple):
    run: Sequence[Cell] = ()
    skip: Sequence[Cell] = ()
    reason: str = ""  # for the skipping


Policy = Callable[[Manifest, Sequence[Cell], Mapping[str, str]], Decision]
"""Is given the plan, the pending cells, and the status of the others by id."""


def everything(manifest: Manifest, pending: Sequence[Cell], done: Mapping[str, str]) -> Decision:
    """Run all of it. Cells that were tried before go last, so that they hold up no others."""
    return Decision(sorted(alternating(manifest, pending), key=lambda cell: cell.id in done))
