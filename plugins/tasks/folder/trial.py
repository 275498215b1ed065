"""Run one attempt at a folder task.

The agent works in a copy of the task's starting state. Its changes are then stored, and the oracle
runs on the same workspace in a second jail.
"""

from __future__ import annotations

import asyncio
import hashlib
import os
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec.structs import astuple, replace

from matrix import Exchange, Grade, JailError, JailSpec, Solution, Stage, Task, Trial
from matrix.types.record import ORACLE_LOG
from matrix.util import fs
from matrix.util.credentials import mask

from . import changes, leftovers, solutions, spares, task_files
from .oracle import Oracle, OracleRun
from .setup_script import StartingState
from .task_yaml import TaskYaml


class TaskOfTrial(Task):
    """What a trial, and the confirmation of its verdict, need of a `FolderTask`."""

    folder: Path
    config: TaskYaml
    oracle: Oracle
    visible_check: Oracle
    confirmed: dict[str | None, Grade]  # by the work's hash
    confirming: defaultdict[str | None, asyncio.Lock]  # held while work is confirmed, likewise
    is_flaky: bool  # the oracle has both passed and failed the task's own solution

    @cached_property
    def workspace_paths(self) -> set[str]:
        """Return the paths in the task's own `workspace/`, before `setup.sh` adds any."""
        return {entry.path for entry in task_files.listing(self.folder / "workspace")}

    @abstractmethod
    async def prepare(self, stage: Stage) -> FolderTrial: ...

    @abstractmethod
    async def open_trial(self, stage: Stage, state: StartingState) -> FolderTrial:
        """Return a trial with a copy of this starting state."""

    @abstractmethod
    def temporary_trial(
        self, temporary: AbstractContextManager[Stage]
    ) -> AbstractAsyncContextManager[FolderTrial]:
        """Yield a trial on a temporary stage, and close it afterwards."""

    @abstractmethod
    async def confirmed_grade(self, trial: FolderTrial, reply: str) -> Grade:
        """Grade a trial, and run further ones to confirm the verdict."""


class FolderTrial(Trial):
    """One attempt at a folder task: a fresh workspace for the agent, and later its grade."""

    def __init__(
        self, task: TaskOfTrial, stage: Stage, spec: JailSpec, state: StartingState
    ) -> None:
        self.task, self.stage, self.spec, self.state = task, stage, spec, state
        self.jail = stage.jail(spec)
        self.workspace = self.jail.workspace.host
        self._before: changes.Snapshot = {}
        self.times_of_work: dict[str, tuple[int, int]] = {}  # from before the oracle ran

    async def copy_starting_state(self) -> None:
        """Fill the agent's workspace and home, and note the workspace's state."""
        spare = spares.take(self._spare_key, self.workspace)
        await self.state.copy_into(self.jail, "workspace", skip=spare.entries if spare else ())
        if spare:
            await fs.in_thread(lambda: spares.move_in(spare, self.workspace))
        await self.state.copy_into(self.jail, "home")
        self._before = await fs.in_thread_if_large(
            self.workspace, lambda: changes.snapshot(self.workspace)
        )

    async def close(self) -> None:
        """Leave the untouched files to the next trial. An agent leaves only those of `setup.sh`."""
        before, self._before = self._before, {}  # it can be large, and a trial is freed only late
        if self.spec.image or not self.stage.sandbox.confines:
            return  # a program could still be writing there
        if self._has_no_agent:
            await spares.keep(self._spare_key, self.workspace, before, all_or_none=False)
        elif self.state.folder != self.task.folder:
            authored = self.task.workspace_paths
            added = {path: status for path, status in before.items() if path not in authored}
            await spares.keep(self._spare_key, self.workspace, added, all_or_none=True)

    @property
    def _has_no_agent(self) -> bool:
        """Tell whether this trial only tests the oracle, or confirms a grade."""
        return self.stage.evidence == self.stage.scratch

    @property
    def _spare_key(self) -> Hashable:
        """Identify the trials that start alike. Those that may hold the solution are kept apart."""
        return self.task.name, self.state.identity(self.jail), self._has_no_agent

    async def apply(self, solution: Solution) -> str:
        """Carry out a solution or a cheat in place of an agent, and return its reply."""
        solutions.write_files(solution, self.workspace)
        if solution.script is None:
            return solution.reply
        argv = ["/bin/sh", "-c", solution.script]
        return (await self.jail.run(argv, timeout_s=self.stage.limits.oracle_s)).output

    async def grade(self, reply: str, exchanges: Sequence[Exchange]) -> Grade:
        return await self.task.confirmed_grade(self, reply)

    async def evaluate(self, reply: str) -> OracleRun:
        """Store the workspace's changes, run the hidden checks, and store their log."""
        agent_changes = await self.collect_work(reply)
        self._note_times(agent_changes)
        notices = leftovers.remove_links_to_oracle(self.workspace, agent_changes)
        original, uses_kit = self.state.folder / "workspace", self.task.oracle.uses_kit
        leftovers.undo_build_output(self.workspace, agent_changes, original, uses_kit=uses_kit)
        try:
            run = await self.run_hidden_checks(reply)
        except JailError as error:
            run = OracleRun(Grade(False, error=str(error)), f"{error}\n")
        grade = replace(run.grade, work=self._hash_work(agent_changes, reply))
        run = replace(run, grade=grade, log=notices + run.log)
        self.store_log(run.log)
        return run

    def store_log(self, log: str) -> None:
        """Store the log of the oracle's run that decides the grade."""
        (self.stage.evidence / ORACLE_LOG).write_bytes(mask(log).encode(errors="replace"))

    async def collect_work(self, reply: str) -> list[changes.Change]:
        """Make the workspace what the oracle will grade, and store and return its changes."""
        self._restore_access()
        if self.task.config.git:
            fs.remove_tree(self.workspace / ".git")
        self.write_answer(reply)
        return await fs.in_thread_if_large(self.workspace, self._store_changes)

    def write_answer(self, reply: str) -> None:
        """Write the answer in the reply to the workspace. Only a prompt task has one there."""

    async def run_hidden_checks(self, reply: str) -> OracleRun:
        """Run whatever decides the grade."""
        return await self.run_oracle(self.task.oracle, reply, self.task.config.pass_score)

    async def run_oracle(self, oracle: Oracle, reply: str, pass_score: float | None) -> OracleRun:
        """Run an oracle in a new jail, which shares only the workspace with the agent's."""
        jail = self.stage.jail(self.spec)
        await self.state.copy_into(jail, "home")
        return await oracle.run(jail, self.stage, reply, pass_score)

    def _note_times(self, agent_changes: list[changes.Change]) -> None:
        """Note the times of the changed entries, which `make` goes by and which are not stored."""
        for name in (change.name for change in agent_changes if change.kind != "removed"):
            with suppress(OSError):
                status = os.lstat(self.workspace / name)
                self.times_of_work[name] = status.st_atime_ns, status.st_mtime_ns

    def _hash_work(self, agent_changes: list[changes.Change], reply: str) -> str | None:
        """Hash all that the oracle is given. Return None if some of it was too large to read."""
        if any(change.kind == "too_large" for change in agent_changes):
            return None
        files = [each for each in agent_changes if not leftovers.BYTECODE_CACHE.search(each.path)]
        stage, read_reply = self.stage, reply if self.task.oracle.reads_reply else ""
        limits = [float(limit or 0) for limit in astuple(stage.limits)]  # 180 and 180.0 are equal
        setting = self.task.digest, self.spec.image, stage.sandbox.cache_key, limits, stage.tag
        return short_hash(setting, files, read_reply.encode(errors="replace"))

    def _restore_access(self) -> None:
        """Reopen a workspace that the agent has locked or, with sandbox=none, removed."""
        if self.workspace.is_symlink() or not self.workspace.is_dir():
            fs.remove_tree(self.workspace)
            self.workspace.mkdir(parents=True)
        self.workspace.chmod(0o755)

    def _store_changes(self) -> list[changes.Change]:
        original = self.state.folder / "workspace"
        return changes.store(self.workspace, self._before, original, self.stage.evidence)


def short_hash(*parts: object) -> str:
    """Hash values as JSON. Stored results name their task by this, so it must not change."""
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:16]
