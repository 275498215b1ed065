"""Confirm an oracle's verdict, so that neither chance nor a broken oracle decides a cell."""

import logging
import os
from contextlib import suppress

from msgspec.structs import replace

from matrix import Grade, Solution, Stage
from matrix.util import fs

from . import changes
from .oracle import OracleRun
from .trial import FolderTrial, TaskOfTrial

log = logging.getLogger(__name__)

SOLUTION_TRIES = 3  # before the oracle counts as broken
REPEATS = 4  # of a verdict that is in doubt
# To settle two verdicts, the work and the solution are each graded ROUNDS times. The work fails if
# it alone fails, at least FAILURES times. However flaky an oracle is, that happens to right work
# in under 4% of such comparisons.
ROUNDS, FAILURES = 10, 3
NOT_STORED_WHOLE = "not_stored_whole"  # in `Grade.facts`
UNEXPLAINED = (
    "the same work both passed and failed, and the task has no solution to show whether the work "
    "or the oracle is to blame"
)


async def confirmed_grade(trial: FolderTrial, reply: str) -> Grade:
    """Grade the work. Believe a verdict only if it repeats, and a failure if the solution passes.

    A verdict that this run has confirmed for the same work is believed at once.
    """
    task, run = trial.task, await trial.evaluate(reply)
    async with task.confirming[run.grade.work]:  # cells with the same work share a confirmation
        if run.grade.error:
            return run.grade
        earlier = task.confirmed.get(run.grade.work)
        if earlier and earlier.passed == run.grade.passed and not run.abnormal:
            return replace(run.grade, facts=earlier.facts | run.grade.facts)
        return await _confirm(trial, reply, run)


async def _confirm(trial: FolderTrial, reply: str, run: OracleRun) -> Grade:
    task, grade = trial.task, run.grade
    if not grade.passed and (run.abnormal or task.solution() is not None):
        run = await blame(trial, run)
    if run.grade.error or not grade.work:  # without a hash, the work was too large to store
        return run.grade
    if other := await _other_verdict(trial, reply, grade):
        run = other if other.grade.error else await _settle(trial, reply, run, other)
        trial.store_log(run.log)
    if not run.grade.error:
        task.confirmed[grade.work] = run.grade
    return replace(run.grade, flaky=run.grade.flaky or task.is_flaky)


async def _other_verdict(trial: FolderTrial, reply: str, grade: Grade) -> OracleRun | None:
    """Grade the work again, and return a run that breaks or that disagrees with `grade`."""
    is_in_doubt = trial.task.is_flaky or grade.work in trial.task.confirmed
    for _ in range(REPEATS if is_in_doubt else int(not _agrees_with_check(trial, grade))):
        again = await _grade_again(trial, reply)
        # The stored work differs if a secret in it was masked.
        disagrees = again.grade.passed != grade.passed and again.grade.work == grade.work
        if again.grade.error or disagrees:
            return again
    return None


async def _settle(trial: FolderTrial, reply: str, first: OracleRun, second: OracleRun) -> OracleRun:
    """Choose between a pass and a failure of the same work, by who caused the failure.

    Leaving the cell unscored would give a second chance to work that fails now and then.
    """
    task = trial.task
    passing, failing = (first, second) if first.grade.passed else (second, first)
    if first.grade.passed and await _needs_more_than_is_stored(trial, reply):
        note = "this passes only in the agent's own workspace, and not from the stored changes"
        return _with_note(first, note, facts=first.grade.facts | {NOT_STORED_WHOLE: True})
    failures = 0
    for _ in range(ROUNDS):
        if task.is_flaky or await oracle_fault(task, trial.stage):
            task.is_flaky = True
            note = "the same work also failed, but so did the task's own solution"
            return _with_note(passing, note, flaky=True)
        again = await _grade_again(trial, reply)
        if again.grade.error:
            return again
        failures += not again.grade.passed
    note = f"the same work passed and failed, and then failed {failures} of {ROUNDS} more times"
    if failures < FAILURES:
        return _with_note(passing, note, flaky=True)
    if task.solution() is None:
        return _with_note(failing, note, flaky=True, error=UNEXPLAINED, cause="unexplained_error")
    return _with_note(failing, f"{note}, where the solution never did", detail="flaky_work")


def _with_note(run: OracleRun, note: str, **fields: object) -> OracleRun:
    log = f"{run.log}[{note}]\n"
    return replace(run, grade=replace(run.grade, **fields), log=log)


async def blame(trial: FolderTrial, run: OracleRun) -> OracleRun:
    """Turn a failure into an error, if the oracle keeps breaking without the agent's work too."""
    task = trial.task
    for tries in range(SOLUTION_TRIES):
        if not (fault := await oracle_fault(task, trial.stage)):
            if tries and not task.is_flaky:
                log.warning("%s is flaky: its own solution both failed and passed", task.name)
                task.is_flaky = True
            return run
    return replace(run, grade=Grade(False, error=fault))


async def oracle_fault(task: TaskOfTrial, stage: Stage) -> str | None:
    """Run the oracle without the agent's work, and say how it breaks. None if it does not."""
    solution = task.solution()
    async with task.temporary_trial(stage.nested()) as trial:
        run = await trial.evaluate(await trial.apply(solution or Solution()))
    if solution is None:
        return run.grade.error or run.shell_error
    if run.grade.passed:
        return None
    reason = run.shell_error or " | ".join(run.log.strip().splitlines()[-2:])[-300:]
    return f"the oracle also breaks on the task's own solution: {reason}"


def _agrees_with_check(trial: FolderTrial, grade: Grade) -> bool:
    """Tell whether the work is nothing or the solution, and is graded as in the run's check."""
    task, work = trial.task, _stored_changes(trial)
    if task.oracle.reads_reply:
        return False
    files = {change.name: change.content for change in work if change.kind != "folder"}
    if not files:
        return grade.passed == task.config.passes_untouched
    return grade.passed and files == (task.solution() or Solution()).files


async def _needs_more_than_is_stored(trial: FolderTrial, reply: str) -> bool:
    """Tell whether the work, or the task's solution, passes only in the workspace it was made in.

    Stored changes lack hard links, sockets, the inodes in git's index and, in tmpfs, writes through
    a memory map.
    """
    if await _passes_from_stored_changes(trial, reply):
        return False
    if all([(await trial.run_hidden_checks(reply)).grade.passed for _ in range(REPEATS)]):
        return True
    # The oracle may have spoiled that workspace in its first run.
    task, solution = trial.task, trial.task.solution()
    if solution is None or solution.script is None:  # plain files are stored whole
        return False
    async with task.temporary_trial(trial.stage.nested()) as solved:
        reply = await solved.apply(solution)
        passes = (await solved.evaluate(reply)).grade.passed
        return passes and not await _passes_from_stored_changes(solved, reply)


async def _passes_from_stored_changes(trial: FolderTrial, reply: str) -> bool:
    for _ in range(REPEATS):
        if (await _grade_again(trial, reply)).grade.passed:
            return True
    return False


async def _grade_again(trial: FolderTrial, reply: str) -> OracleRun:
    """Run the oracle on a fresh workspace with the same changes."""
    with trial.stage.nested() as stage:
        second = await trial.task.open_trial(stage, trial.state)
        changes.rebuild(trial.stage.evidence, second.workspace)
        for name, times in trial.times_of_work.items():
            with suppress(OSError):
                os.utime(second.workspace / name, ns=times, follow_symlinks=False)
        run = await second.evaluate(reply)
        await second.close()
    return run


def _stored_changes(trial: FolderTrial) -> list[changes.Change]:
    return fs.read_json_lines(trial.stage.evidence / changes.CHANGES, changes.DECODER)
