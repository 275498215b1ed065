"""Read a task that is a folder, prepare its trials, and test its oracle.

`prompt_task.py` adapts it to tasks without tools.
"""

from __future__ import annotations

import asyncio
import secrets
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from matrix import (
    BadInput,
    Grade,
    JailSpec,
    Limits,
    Probe,
    Sandbox,
    Solution,
    Stage,
    Task,
    without_reasoning,
)
from matrix.types.record import Talk
from matrix.util import images, paths
from matrix.util.cache import per_run
from matrix.util.live_files import LiveFiles
from matrix.util.text import read_text

from . import (
    changes,
    dependencies,
    generic_cheats,
    leak_probe,
    repository,
    solutions,
    task_files,
    verdict,
)
from .oracle import RESULT_MENTION, Oracle, mentions
from .restored import RestoredWorkspace
from .setup_script import StartingState, run_setup_once
from .task_yaml import TaskYaml
from .trial import FolderTrial, TaskOfTrial, short_hash

KIT = "_kit"  # the test runners that oracles share
KEPT_FILES = ("task.yaml", "prompt.md", "setup.sh")
KEPT_FOLDERS = ("workspace", "oracle", "visible", "solution", "cheats")
SOLUTION_RUNS = 3  # in a thorough check, to catch a flaky oracle


class FolderTask(TaskOfTrial):
    """A task in which the agent works on files, and the oracle checks them."""

    kind: ClassVar[str] = "workspace"

    def __init__(self, folder: Path, name: str, config: TaskYaml, public: bool) -> None:
        self.folder, self.name, self.config = folder, name, config
        self.public = public  # from a public set: if it passes untouched, that is only recorded
        self.origin = folder  # the author's folder, which relative mounts start from
        self.family, self.weight, self.limits = config.family, config.weight, config.limits
        self.networks = dict.fromkeys(("agent", "oracle"), config.declared_network)
        kit = folder / KIT if (folder / KIT).is_dir() else paths.built_in("battery") / KIT
        self.oracle = Oracle(folder / "oracle", kit, self._names_results)
        self.visible_check = Oracle(folder / "visible", kit, self._names_results)
        self._starting_states: dict[str, StartingState] = {}  # by `Sandbox.cache_key`
        self.confirmed, self.confirming, self.is_flaky = {}, defaultdict(asyncio.Lock), False
        for required in ("prompt.md", "oracle/run.sh"):
            if not (folder / required).is_file():
                raise BadInput(f"the task {name} has no {folder / required}")

    @cached_property
    def prompt(self) -> str:  # type: ignore[override]
        text = read_text(self.folder / "prompt.md")
        if not text.strip():
            raise BadInput(f"{self.folder / 'prompt.md'} is empty")
        return text

    @property
    def has_visible_check(self) -> bool:
        return (self.visible_check.folder / "run.sh").exists()

    @property
    def image(self) -> images.Source | None:
        return self.config.image_source(self.origin)

    def _names_results(self) -> bool:
        """Tell whether something of the task besides its oracle's files may write reports."""
        config, script = self.config, self.folder / "setup.sh"
        return bool(
            config.mounts  # too large to search
            or config.pass_score is not None
            or RESULT_MENTION.search(msgspec.json.encode(config.env))
            or (script.exists() and RESULT_MENTION.search(script.read_bytes()))
            or mentions(self.folder / "workspace", RESULT_MENTION)
        )

    # Running the task

    async def set_up(self, sandbox: Sandbox) -> None:
        await self.jail_spec(sandbox)
        await self._repository(await self._starting_state(sandbox))

    async def prepare(self, stage: Stage) -> FolderTrial:
        trial = await self.open_trial(stage, await self._starting_state(stage.sandbox))
        if git_folder := await self._repository(trial.state):
            await asyncio.to_thread(task_files.copy, git_folder, trial.workspace / ".git")
        return trial

    async def confirmed_grade(self, trial: FolderTrial, reply: str) -> Grade:
        return await verdict.confirmed_grade(trial, reply)

    async def regrade(self, stage: Stage, stored: Path, kept: Path) -> Grade:
        state_then = await self._read_from(kept)._starting_state(stage.sandbox)
        trial = await self.open_trial(stage, state_then)
        if too_large := changes.rebuild(stored, trial.workspace):
            error = f"the workspace cannot be rebuilt: {too_large} was too large to keep"
            return Grade(False, error=error)
        then = msgspec.json.decode((stored / "cell.json").read_bytes(), type=StoredAttempt)
        grade = await trial.grade(without_reasoning(then.talk.reply) if then.talk else "", ())
        await trial.close()
        if not grade.passed and then.grade and verdict.NOT_STORED_WHOLE in then.grade.facts:
            return Grade(False, error="the work passed by something that cannot be stored")
        return grade

    async def restore(self, stage: Stage, stored: Path, kept: Path) -> RestoredWorkspace:
        trial = await self._read_from(kept).prepare(stage)
        restored = RestoredWorkspace(self, stage, trial.jail, trial.state.folder, kept)
        restored.rebuild(stored, self.oracle, None if self.needs_tools else self.config.answer)
        return restored

    async def jail_spec(self, sandbox: Sandbox) -> JailSpec:
        """Return the spec for the jails of the agent, the oracle and `setup.sh`.

        A subclass may first build something in `sandbox` that the spec mounts.
        """
        spec = self.config.jail_spec(self.origin)
        if self._dependencies:
            return await self._dependencies.add_to(spec, sandbox, Limits(**self.limits))
        return spec

    def new_trial(self, stage: Stage, spec: JailSpec, state: StartingState) -> FolderTrial:
        """Construct the trial for this kind of task."""
        return FolderTrial(self, stage, spec, state)

    async def open_trial(self, stage: Stage, state: StartingState) -> FolderTrial:
        trial = self.new_trial(stage, await self.jail_spec(stage.sandbox), state)
        await trial.copy_starting_state()
        return trial

    async def _starting_state(self, sandbox: Sandbox) -> StartingState:
        """Return what `setup.sh` leaves in this sandbox, or `workspace/` if there is no script."""
        if (sandbox_key := sandbox.cache_key) not in self._starting_states:
            if (self.folder / "setup.sh").exists():
                config = self.config
                mounts = [*config.mounts, *filter(None, [self.mounts_digest])]
                key = short_hash(self._start_digest, config.requires, mounts, config.env)
                spec, limits = await self.jail_spec(sandbox), Limits(**self.limits)
                result = await run_setup_once(self.folder, key, sandbox, spec, limits)
                self._starting_states[sandbox_key] = StartingState.after_setup(result)
            else:
                self._starting_states[sandbox_key] = StartingState(self.folder, self._start_digest)
        return self._starting_states[sandbox_key]

    async def _repository(self, state: StartingState) -> Path | None:
        """Return the `.git` that each workspace gets, if the task asks for one."""
        if not self.config.git:
            return None
        key = short_hash(self._start_digest, state.folder != self.folder and state.folder.name)
        workspaces = self.folder / "workspace", state.folder / "workspace"
        return await repository.make_once(key, *workspaces)

    # Testing the oracle

    async def probe(self, sandbox: Sandbox, *, thorough: bool) -> list[Probe]:
        passes_untouched = self.config.passes_untouched
        expected = None if self.public else passes_untouched
        probes = [await self._run_probe(sandbox, "untouched", Solution(), expected)]
        if (solution := self.solution()) is not None:
            for number in range(1, (SOLUTION_RUNS if thorough else 1) + 1):
                name = "solution" if number == 1 else f"solution #{number}"
                probes.append(await self._run_probe(sandbox, name, solution, True))
        if thorough:
            for name, cheat in self.cheats().items():
                probes.append(await self._run_probe(sandbox, name, cheat, False))
            # If doing nothing passes, so may a generic cheat that happens to have no effect.
            expected = None if passes_untouched or probes[0].grade.passed else False
            for name, cheat in self.generic_cheats().items():
                probe = await self._run_probe(sandbox, f"generic:{name}", cheat, expected)
                if name in generic_cheats.ON_THE_GRADER:
                    probe = replace(probe, max_score=probes[0].grade.score)
                probes.append(probe)
        return probes

    async def probe_solution(self, sandbox: Sandbox) -> Probe | None:
        solution = self.solution()
        return (
            None if solution is None else await self._run_probe(sandbox, "solution", solution, True)
        )

    async def probe_leak(self, sandbox: Sandbox) -> Probe | None:
        return await leak_probe.run(self, sandbox)

    def solution(self) -> Solution | None:
        folder = self.folder / "solution"
        return self.read_solution(folder) if folder.is_dir() else None

    def cheats(self) -> dict[str, Solution]:
        folders = sorted(self.folder.glob("cheats/[!.]*/"))
        return {folder.name: self.read_solution(folder) for folder in folders if folder.is_dir()}

    def generic_cheats(self) -> dict[str, Solution]:
        """Return the cheats that are tried on every task of this kind, by name."""
        return generic_cheats.for_workspace(self.folder / "workspace")

    def read_solution(self, folder: Path) -> Solution:
        """Read `solution/`, or a folder in `cheats/`."""
        return solutions.read(folder)

    async def _run_probe(
        self, sandbox: Sandbox, name: str, solution: Solution, expected: bool | None
    ) -> Probe:
        # The tag is in the workspace's path, which differs in a sweep: no oracle may depend on it.
        stage = Stage.temporary(sandbox, Limits(**self.limits), f"check{secrets.token_hex(4)}")
        async with self.temporary_trial(stage) as trial:
            reply = await trial.apply(solution)
            run = await trial.evaluate(reply)
            if run.abnormal and solution == Solution():
                run = await verdict.blame(trial, run)
        printed = solution.script and reply
        script_log = f"[the script printed]\n{reply}\n[the oracle]\n" if printed else ""
        return Probe(name, expected, run.grade, script_log + run.log)

    @asynccontextmanager
    async def temporary_trial(
        self, temporary: AbstractContextManager[Stage]
    ) -> AsyncIterator[FolderTrial]:
        with temporary as stage:
            trial = await self.prepare(stage)
            yield trial
            await trial.close()

    # Identifying the task, and keeping a copy

    @cached_property
    def digest(self) -> str:
        """Hash all but the solution and the cheats, since mending those changes no result."""
        kit = _kit_digest(self.oracle.kit) if self._uses_kit else None
        checks = [self.oracle.digest, self.visible_check.digest]
        return short_hash(self.config, self.prompt, self._start_digest, checks, kit)

    @cached_property
    def input_digest(self) -> str:
        config = self.config
        limits = {key: value for key, value in config.limits.items() if key != "oracle_s"}
        jail = (limits, config.requires, config.mounts, config.env, *["git"] * config.git)
        network = [config.declared_network] if config.network != "none" else []
        return short_hash(
            self.prompt, self._start_digest, jail, self.visible_check.digest, *network
        )

    @cached_property
    def mounts_digest(self) -> str | None:
        return self.config.mounts_digest(self.origin)

    @property
    def live_files(self) -> list[LiveFiles]:
        return self.config.live_mounts(self.origin)

    def keep(self, folder: Path) -> Task:
        if not folder.exists():
            with task_files.create_folder(folder) as draft:
                for name in KEPT_FILES:
                    if (self.folder / name).is_file():
                        (draft / name).write_bytes((self.folder / name).read_bytes())
                for name in KEPT_FOLDERS + (dependencies.FOLDER,) * bool(self._dependencies):
                    if (self.folder / name).is_dir():
                        task_files.copy(self.folder / name, draft / name)
                if self._uses_kit:
                    task_files.copy(self.oracle.kit, draft / KIT)
        return self._read_from(folder)

    def _read_from(self, folder: Path) -> Self:
        """Return this task, with its files taken from a kept copy."""
        task = type(self)(folder.resolve(), self.name, self.config, self.public)
        task.origin = self.origin
        return task

    @cached_property
    def _start_digest(self) -> str:
        script = self.folder / "setup.sh"
        setup = task_files.normalize_script(script.read_bytes()) if script.exists() else None
        image = [self.image.digest] if self.image else []
        packages = [self._dependencies.digest] if self._dependencies else []
        return short_hash(task_files.digest(self.folder / "workspace"), setup, *image, *packages)

    @cached_property
    def _dependencies(self) -> dependencies.Dependencies | None:
        return None if self.config.image else dependencies.find(self.folder)

    @property
    def _uses_kit(self) -> bool:
        return self.oracle.uses_kit or self.visible_check.uses_kit


class StoredAttempt(Struct):
    """The part of an attempt's `cell.json` that grading it again needs."""

    talk: Talk | None = None
    grade: Grade | None = None


@per_run
def _kit_digest(kit: Path) -> str:
    return task_files.digest(kit, without="README.md")
