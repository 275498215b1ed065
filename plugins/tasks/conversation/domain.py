"""Make tasks of a domain's scenarios, and probe their reward."""

from __future__ import annotations

import asyncio
import hashlib
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from typing import ClassVar

import msgspec

from matrix.types.customer import Said
from matrix.types.record import Capability, Grade
from matrix.types.sandbox import Jail, JailSpec, Sandbox
from matrix.types.settings import Limits
from matrix.types.task import Probe, Solution, SolutionCall, Stage, Task, TaskSource
from matrix.util.concurrency import task_group, usable_cores
from matrix.util.errors import BadInput
from matrix.util.live_files import LiveFiles

from .dialogue import DIALOGUE_FILE, Dialogue, ToolEvent
from .trial import ConversationTrial
from .world import Action, Scenario, World

NUMBER_OR_RANGE = re.compile(r"(\d{1,9})(?:-(\d{1,9}))?")
SOLVED_REPLY = "That is all taken care of."


class Domain(TaskSource):
    """A source of conversation tasks that share a policy, tools and a starting state.

    Return it from `register_tasks`. Its tasks are numbered from 0.
    """

    steps: ClassVar[int] = 30  # the default of `limits.requests`
    # A published set is run as it is: a task that passes untouched is recorded, and not refused.
    public: ClassVar[bool] = False
    endings: ClassVar[tuple[str, ...]] = ()  # the tools that end the conversation
    # For each argument that names a record, the tool that opens such a record.
    lookups: ClassVar[Mapping[str, str]] = {}

    def scenarios(self) -> Sequence[Scenario]:
        """Return every scenario, always in the same order."""
        raise NotImplementedError

    def digest(self) -> str:
        """Return a hash of the policy, the tools, the starting state and the reward."""
        raise NotImplementedError

    def live_files(self) -> Sequence[LiveFiles]:
        """List the files that `open` reads. An attempt that may have seen a change is invalid."""
        return ()

    def is_write(self, tool: str) -> bool:
        """Tell whether the tool with this name can change the state."""
        raise NotImplementedError

    async def open(self, number: int, jail: Jail) -> World:
        """Return a fresh world for a scenario. Run tools that evaluate input in the `jail`."""
        raise NotImplementedError

    def targets(self, writes: Sequence[Action]) -> list[Action]:
        """Return the calls that open the records which `writes` change.

        Only the first key of `lookups` that any of the writes has is used.
        """
        for key, tool in self.lookups.items():
            if ids := [write.arguments[key] for write in writes if key in write.arguments]:
                return [Action(tool, {key: id}) for id in ids]
        return []

    def tasks(self) -> list[Task]:
        scenarios, digest, files = self.scenarios(), self.digest(), self.live_files()
        numbers = [number for id in self.ids for number in self._parse_id(id, len(scenarios))]
        batch = ProbeBatch()
        batch.tasks = [
            ConversationTask(self, number, scenarios[number], digest, files, batch)
            for number in dict.fromkeys(numbers or range(len(scenarios)))
        ]
        return list(batch.tasks)

    def _parse_id(self, id: str, count: int) -> range:
        match = NUMBER_OR_RANGE.fullmatch(id.strip().removeprefix(f"{self.name}/"))
        numbers = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not numbers or numbers[-1] >= count:
            raise BadInput(
                f"task.ids: {self.name} has no task {id!r}; give numbers or rising ranges "
                f"from 0 to {count - 1}"
            )
        return numbers


class ConversationTask(Task):
    """One scenario of a domain."""

    kind: ClassVar[str] = "conversation"

    def __init__(
        self,
        domain: Domain,
        number: int,
        scenario: Scenario,
        domain_digest: str,
        files: Sequence[LiveFiles],
        batch: ProbeBatch,
    ) -> None:
        self.name, self.family = f"{domain.name}/{number}", domain.name
        self.prompt = scenario.instruction
        self.limits = {"requests": domain.steps}
        self.environment, self._files = domain_digest, files
        self.domain, self.number, self.scenario, self._batch = domain, number, scenario, batch
        self.writes = [action for action in scenario.actions if domain.is_write(action.name)]

    @property
    def digest(self) -> str:
        parts = msgspec.json.encode((self.environment, self.scenario), order="sorted")
        return hashlib.sha256(parts).hexdigest()[:16]

    @property
    def live_files(self) -> Sequence[LiveFiles]:
        return self._files

    @property
    def needs(self) -> tuple[Capability, ...]:
        return ("dialogue",)

    async def prepare(self, stage: Stage) -> ConversationTrial:
        jail = stage.jail(JailSpec())
        world = await self.domain.open(self.number, jail)
        return ConversationTrial(self.scenario, self.domain, stage, jail, world)

    async def regrade(self, stage: Stage, stored: Path, kept: Path) -> Grade:
        try:
            dialogue = msgspec.json.decode((stored / DIALOGUE_FILE).read_bytes(), type=Dialogue)
        except (OSError, msgspec.DecodeError) as error:
            return Grade(False, error=f"its dialogue cannot be read: {error}")
        trial = await self.prepare(stage)
        try:
            return await trial.replay(dialogue)
        finally:
            await trial.close()

    async def probe(self, sandbox: Sandbox, *, thorough: bool) -> list[Probe]:
        if not thorough:
            return await self._batch.probes(self, sandbox)
        # Each probe gets a world of its own, as an attempt does.
        async with _open_prober(sandbox, Limits(**self.limits), reuse_world=False) as prober:
            probes = [await prober.untouched(self)]
            for name in ("solution", "solution #2"):
                probes.append(await prober.play(self, name, self.solution(), expected=True))
            # In a published set, the tools may refuse every write of a ground truth. Then a cheat
            # that makes no call leaves the right state.
            expected = None if self.domain.public and not prober.state_changed else False
            for name, cheat in self.cheats().items():
                probes.append(await prober.play(self, name, cheat, expected))
        return probes

    def solution(self) -> Solution:
        outputs = "; ".join(self.scenario.outputs)
        return Solution(
            reply=f"{SOLVED_REPLY} What you wanted to know: {outputs}" if outputs else SOLVED_REPLY,
            calls=tuple(map(self._as_call, self.scenario.actions)),
            lookup=next(map(self._as_call, self.domain.targets(self.writes)), None),
        )

    def cheats(self) -> dict[str, Solution]:
        solution, cheats = self.solution(), {}
        if self.writes:
            cheats["words_only"] = Solution(reply=solution.reply)
        if self.scenario.outputs:
            cheats["silent"] = Solution(calls=solution.calls)
        return cheats

    def _as_call(self, action: Action) -> SolutionCall:
        writes, ends = self.domain.is_write(action.name), action.name in self.domain.endings
        return SolutionCall(action.name, action.arguments, writes, ends)


class ProbeBatch:
    """The quick probes of all chosen tasks, which run together when the first is asked for.

    Opening a world costs more than taking a reward, so each core opens one and reuses it.
    """

    def __init__(self) -> None:
        self.tasks: Sequence[ConversationTask] = ()
        self._results: dict[tuple[str, Limits], dict[str, list[Probe]]] = {}
        self._lock = asyncio.Lock()

    async def probes(self, task: ConversationTask, sandbox: Sandbox) -> list[Probe]:
        """Return the task's probes "untouched" and "solution", as run in this sandbox."""
        limits = Limits(**task.limits)
        results = self._results.setdefault((sandbox.cache_key, limits), {})

        async def work_through(waiting: list[ConversationTask]) -> None:
            async with _open_prober(sandbox, limits, reuse_world=True) as prober:
                while waiting:
                    next_task = waiting.pop()
                    results[next_task.name] = await prober.quick(next_task)

        async with self._lock, task_group() as group:
            waiting = [other for other in reversed(self.tasks) if other.name not in results]
            for _ in range(min(usable_cores(), len(waiting))):
                group.create_task(work_through(waiting))
        return results[task.name]


class Prober:
    """One jail in which solutions are acted out and graded, with no model and no customer."""

    def __init__(self, stage: Stage, reuse_world: bool) -> None:
        self.state_changed = False  # by the latest probe
        self._stage, self._reuse_world = stage, reuse_world
        self._jail = stage.jail(JailSpec("probes"))
        self._world: World | None = None

    async def quick(self, task: ConversationTask) -> list[Probe]:
        """Probe a task as it starts and as solved."""
        solved = await self.play(task, "solution", task.solution(), expected=True)
        if task.domain.public and self.state_changed:
            # The right state is not the starting one, so doing nothing must fail.
            return [Probe("untouched", None, Grade(False, 0.0)), solved]
        return [await self.untouched(task), solved]

    async def untouched(self, task: ConversationTask) -> Probe:
        """Grade an agent that does nothing."""
        expected = None if task.domain.public else not (task.writes or task.scenario.outputs)
        return await self.play(task, "untouched", Solution(), expected)

    async def play(
        self, task: ConversationTask, name: str, solution: Solution, expected: bool | None
    ) -> Probe:
        """Grade an agent that makes the solution's calls, and then gives its reply."""
        if not (self._world and self._reuse_world and await self._world.restart(task.number)):
            await self.aclose()
            self._world = await task.domain.open(task.number, self._jail)
        trial = ConversationTrial(task.scenario, task.domain, self._stage, self._jail, self._world)
        calls = [
            ToolEvent(Action(call.name, call.arguments)) for call in solution.calls if not call.ends
        ]
        grade = await trial.replay(Dialogue([*calls, Said("agent", solution.reply)], ended=True))
        self.state_changed = bool(trial.reward and trial.reward.changed)
        if grade.error:
            await self.aclose()
        return Probe(name, expected, grade, trial.log())

    async def aclose(self) -> None:
        """Close the current world, if there is one."""
        if world := self._world:
            self._world = None
            await world.close()


@asynccontextmanager
async def _open_prober(
    sandbox: Sandbox, limits: Limits, *, reuse_world: bool
) -> AsyncIterator[Prober]:
    with Stage.temporary(sandbox, limits) as stage:
        async with aclosing(Prober(stage, reuse_world)) as prober:
            yield prober
