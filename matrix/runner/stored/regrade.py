"""Grade stored workspaces and answers with the current oracles, for `matrix rescore --oracles`.

The attempts stay as they are. Each new grade is an amendment in the ledger, and those of one task
are recorded together, so that no rate mixes two oracles.
"""

import shlex
import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from matrix import registry
from matrix.evidence import integrity, secrets
from matrix.evidence.ledger import Regraded, can_regrade
from matrix.evidence.manifest import Arm, Manifest, PlannedTask
from matrix.evidence.sweep import AttemptName, Sweep, read_attempt
from matrix.measure import regrades
from matrix.plan import tasks
from matrix.runner.oracle_check import group_by_sandbox, quick_check
from matrix.runner.task_images import hold_stored_image
from matrix.types.record import ORACLE_LOG, SCORED, Attempt, TaskFacts
from matrix.types.sandbox import JailError, Sandbox
from matrix.types.settings import JAIL
from matrix.types.task import Stage, Task
from matrix.util import fs, live_files
from matrix.util.concurrency import lock, task_group, usable_cores
from matrix.util.errors import BadInput
from matrix.util.network.settings import NetworkSettings


@dataclass
class RegradeResult:
    """What grading a sweep again has done."""

    graded: int = 0
    overturned: list[str] = field(default_factory=list)  # a line for each changed status
    problems: Counter[str] = field(default_factory=Counter)  # cells not graded, by the reason


async def regrade(sweep: Sweep, sandbox_name: str | None) -> RegradeResult:
    """Grade each cell again, in the named sandbox or else in that of its arm."""
    async with lock(f"the sweep {sweep.folder}", "matrix rescore"):
        manifest, grader = sweep.manifest(), Regrader(sweep)
        groups = group_by_sandbox(manifest.arms, lambda arm: choose_sandbox(arm, sandbox_name))
        for sandbox, _ in groups:
            sandbox.check()
        attempts = [_attempts_by_task(sweep, manifest, arms) for _, arms in groups]
        for name, planned in manifest.tasks.items():
            shares = [
                Share(sandbox, arms, by_task[name])
                for (sandbox, arms), by_task in zip(groups, attempts, strict=True)
                if name in by_task
            ]
            if shares:
                await grader.grade_task(name, planned, shares)
        return grader.result


class Share(NamedTuple):
    """Those attempts at a task that are graded in one sandbox."""

    sandbox: Sandbox
    arms: Sequence[Arm]
    attempts: list[str]  # their names


class NewGrade(NamedTuple):
    """A grade that is not recorded yet."""

    attempt: Attempt  # with its earlier amendment, if it has one
    amendment: Regraded
    log: Path  # the oracle's, if it wrote one


class Regrader:
    """The grading of one sweep's stored attempts, with a tally of the results."""

    def __init__(self, sweep: Sweep) -> None:
        self.result = RegradeResult()
        self._sweep = sweep
        self._earlier_grades = sweep.regrades()
        self._is_kept_whole = cache(sweep.is_kept_whole)

    async def grade_task(self, name: str, planned: PlannedTask, shares: Sequence[Share]) -> None:
        """Grade all attempts at a task, one per core at a time, and record all grades or none."""
        cells = sum(len(share.attempts) for share in shares)
        async with AsyncExitStack() as stack:
            try:
                task = tasks.reload(name, planned)
                image = hold_stored_image(task, shares[0].sandbox, planned.facts)
                await stack.enter_async_context(image)
                for sandbox, arms, _ in shares:
                    await quick_check(task, sandbox, arms)  # a broken oracle must overturn nothing
                await self._grade_shares(name, self._sweep.keep(task), shares)
            except BadInput as error:
                self.result.problems[str(error)] += cells

    async def _grade_shares(self, name: str, task: Task, shares: Sequence[Share]) -> None:
        queue = ((share.sandbox, name) for share in shares for name in share.attempts)
        grades: list[NewGrade] = []
        blockers: list[str] = []

        async def work(logs: Path) -> None:
            for sandbox, attempt_name in queue:
                attempt = None
                try:
                    attempt = read_attempt(self._sweep.attempt_folder(attempt_name))
                    if can_regrade(attempt):
                        grades.append(await self._grade(task, sandbox, attempt, logs))
                except (BadInput, JailError) as error:
                    problem = f"{name}: {error}"
                    self.result.problems[problem] += 1
                    if attempt and self._is_scored_by_other(attempt, task):
                        blockers.append(problem)

        with fs.temporary_folder() as logs:
            async with live_files.unchanged(task.live_files), task_group() as group:
                for _ in range(usable_cores()):
                    group.create_task(work(logs))
            if not blockers:
                self._record(grades)
            elif grades:
                sweep = shlex.quote(self._sweep.name)
                self.result.problems[
                    f"{name}: all of a task's cells must be on one oracle, so they keep the old "
                    f"one. To run them again: matrix resume {sweep} --rerun-changed"
                ] += len(grades)

    async def _grade(self, task: Task, sandbox: Sandbox, attempt: Attempt, logs: Path) -> NewGrade:
        if self._input_changed(task, attempt.task):
            raise BadInput(
                "what the agent is given has changed, so no oracle can grade the old work. Undo "
                "that, or run the cells again: "
                f"matrix resume {shlex.quote(self._sweep.name)} --rerun-changed"
            )
        name, kept = _name_of(attempt), self._starting_copy(task, attempt.task)
        # A mended task may give its oracle more time.
        declared = {**task.limits, **attempt.settings.limits}
        limits = replace(attempt.limits, oracle_s=declared.get("oracle_s", attempt.limits.oracle_s))
        folder = self._sweep.attempt_folder(name)
        with Stage.temporary(sandbox, limits, attempt.settings.tag) as stage:
            grade = await task.regrade(stage, folder, kept)
            if grade.error:
                raise BadInput(grade.error)
            if not grade.passed and secrets.is_work_masked(folder, attempt):
                raise BadInput("a secret is masked in the stored work, which may be why it fails")
            if (stage.evidence / ORACLE_LOG).exists():
                shutil.copyfile(stage.evidence / ORACLE_LOG, logs / name)
        amended = self._as_amended(attempt)
        if amended.grade and amended.grade.flaky and amended.task.digest == task.digest:
            grade = replace(grade, flaky=True)  # one steady grading does not mend an oracle
        return NewGrade(amended, Regraded(name, task.digest, grade), logs / name)

    def _record(self, grades: Sequence[NewGrade]) -> None:
        """Keep the grades that this oracle has not given already, and their logs."""
        self.result.graded += len(grades)
        new = [
            (attempt, amendment)
            for attempt, amendment, _ in grades
            if amendment.task_digest != attempt.task.digest
            or not attempt.grade
            # Older evidence has no hash of the work and no wrong call. Gaining one is no new grade.
            or replace(amendment.grade, work=attempt.grade.work, call=attempt.grade.call)
            != attempt.grade
        ]
        integrity.syncer.flush()  # the task's copy, which the grades refer to
        self._sweep.append_together([amendment for _, amendment in new])
        # The logs come second, since one without its entry shows that the ledger is damaged.
        amended = {amendment.attempt for _, amendment in new} | self._earlier_grades.keys()
        for _, amendment, log in grades:
            if amendment.attempt in amended and log.exists():
                log_file = regrades.log_file(self._sweep, amendment.attempt)
                log_file.parent.mkdir(exist_ok=True)
                log_file.write_bytes(secrets.clean_content(log))
                integrity.syncer.add(log_file)
        self.result.overturned += (
            f"{attempt.cell} {attempt.task.name}: {attempt.status} -> {amendment.status}"
            for attempt, amendment in new
            if amendment.status != attempt.status
        )

    def _as_amended(self, attempt: Attempt) -> Attempt:
        earlier_grade = self._earlier_grades.get(_name_of(attempt))
        return regrades.amended(attempt, earlier_grade) if earlier_grade else attempt

    def _is_scored_by_other(self, attempt: Attempt, task: Task) -> bool:
        """Tell whether an attempt counts in a rate with the grade of another version's oracle."""
        attempt = self._as_amended(attempt)
        return attempt.status in SCORED and attempt.task.digest != task.digest

    def _starting_copy(self, task: Task, old: TaskFacts) -> Path:
        """Return an undamaged copy of a task that starts as the attempt's did."""
        if task.input_digest and task.input_digest == old.input_digest:
            if not self._is_kept_whole(old.digest):
                return self._sweep.kept(task.digest)
        elif self._is_kept_whole(old.digest) is False:
            raise BadInput(f"{self._sweep.kept(old.digest)} is damaged")
        return self._sweep.kept(old.digest)

    def _input_changed(self, task: Task, old: TaskFacts) -> bool:
        """Check whether the agent would be given something else now.

        If the task's kind has no `input_digest`, only the prompts can be compared.
        """
        if old.mounts_differ(task.mounts_digest):
            return True
        if task.digest == old.digest:
            return False
        if task.input_digest and old.input_digest:
            return task.input_digest != old.input_digest
        return self._sweep.prompt(old.digest) not in (None, self._sweep.prompt(task.digest))


def _name_of(attempt: Attempt) -> str:
    return str(AttemptName(attempt.cell, attempt.number, attempt.status))


def choose_sandbox(arm: Arm, name: str | None) -> Sandbox:
    """Return the named sandbox, or else the arm's own if that is a jail.

    Evidence may come from elsewhere, so it cannot ask for its code to be run unconfined, or for a
    mirror or proxy, which could be any host of the LAN.
    """
    sandbox = registry.sandboxes.build({"name": name} if name else arm.settings.sandbox)
    if not (name or sandbox.confines):
        sandbox = registry.sandboxes.build({"name": JAIL})
    return sandbox.with_network(NetworkSettings(arm.settings.network, arm.settings.allowed_hosts))


def _attempts_by_task(
    sweep: Sweep, manifest: Manifest, arms: Sequence[Arm]
) -> dict[str, list[str]]:
    """Return the names of the attempts that count for these arms, by their task."""
    arm_ids, attempts = {arm.id for arm in arms}, sweep.standing()
    by_task = defaultdict(list)
    for cell in manifest.cells():
        if cell.arm in arm_ids and cell.id in attempts:
            by_task[cell.task].append(attempts[cell.id].name)
    return by_task
