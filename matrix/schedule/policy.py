"""What to run next. A policy is pure: pending cells and results so far in, a decision out."""

from collections.abc import Callable, Mapping, Sequence
from math import ceil
from typing import NamedTuple

from matrix.evidence.manifest import Cell, Manifest
from matrix.schedule.batch import alternating

LOOKS = 8  # each costs a load of every model but one
BLOCK_TASKS = 20  # at most
BLOCK_CELLS = 5  # of an arm, at least: fewer are not worth a load


class Decision(NamedTuple):
    run: Sequence[Cell] = ()
    skip: Sequence[Cell] = ()
    reason: str = ""  # for the skipping


class Known(NamedTuple):
    """What the results so far have settled."""

    order: Sequence[str]  # of the tasks
    answers: Mapping[str, Sequence[str]]  # by arm id, for each arm that no question needs any more


Policy = Callable[[Manifest, Sequence[Cell], Mapping[str, str]], Decision]
"""Is given the plan, the pending cells, and the status of the others by id."""


def everything(manifest: Manifest, pending: Sequence[Cell], done: Mapping[str, str]) -> Decision:
    """Run all of it. Cells that were tried before go last, so that they hold up no others."""
    return Decision(sorted(alternating(manifest, pending), key=lambda cell: cell.id in done))


def until_known(
    known: Known, manifest: Manifest, pending: Sequence[Cell], done: Mapping[str, str]
) -> Decision:
    """Skip the arms that have their answers, and run the others' next block of tasks.

    A cell that was tried is never skipped: it would stay invalid for good.
    """
    place = {task: index for index, task in enumerate(known.order)}
    size = block_size(manifest)
    fresh = sorted(
        (cell for cell in pending if cell.id not in done),
        key=lambda cell: (place[cell.task], cell.repeat),
    )
    needed = [cell for cell in fresh if cell.arm not in known.answers]
    skip = [cell for cell in fresh if cell.arm in known.answers]
    run = [cell for cell in needed if place[cell.task] // size == place[needed[0].task] // size]
    answers = {answer for arm in {cell.arm for cell in skip} for answer in known.answers[arm]}
    again = [cell for cell in pending if cell.id in done]
    return Decision([*run, *again], skip, "; ".join(sorted(answers)))


def block_size(manifest: Manifest) -> int:
    """In tasks. A task's repeats stay together, since the task is the unit of every test."""
    repeats = max(max(arm.tasks.values()) for arm in manifest.arms)
    return min(BLOCK_TASKS, max(ceil(len(manifest.tasks) / LOOKS), ceil(BLOCK_CELLS / repeats)))
