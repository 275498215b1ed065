"""A task of kind `conversation`: one scenario of a domain."""

from __future__ import annotations

import hashlib
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import msgspec

from matrix.conversation.trial import DIALOGUE, ConversationTrial
from matrix.types.conversation import Action, Dialogue, Done, Moves, Reward, Said, Scenario
from matrix.types.record import Grade
from matrix.types.sandbox import Sandbox
from matrix.types.settings import Limits
from matrix.types.task import Probe, Solution, Stage, Task

if TYPE_CHECKING:
    from matrix.conversation.domain import Domain

DONE = "That is all taken care of."


class ConversationTask(Task):
    kind: ClassVar[str] = "conversation"

    def __init__(self, domain: Domain, number: int, scenario: Scenario, shared: str) -> None:
        self.domain, self.number, self.scenario, self._shared = domain, number, scenario, shared
        self.name, self.family = f"{domain.name}/{number}", domain.name
        self.prompt = scenario.instruction
        self.limits = {"requests": domain.steps}

    @property
    def digest(self) -> str:
        parts = msgspec.json.encode((self._shared, self.scenario), order="sorted")
        return hashlib.sha256(parts).hexdigest()[:16]

    @property
    def writes(self) -> list[Action]:
        """Those of the ground truth."""
        return [action for action in self.scenario.actions if self.domain.is_write(action.name)]

    def solution(self) -> Moves:
        outputs = "; ".join(self.scenario.outputs)
        reply = f"{DONE} What you wanted to know: {outputs}" if outputs else DONE
        return Moves(reply=reply, actions=self.scenario.actions)

    def cheats(self) -> dict[str, Solution]:
        solution = self.solution()
        words_only = {"words_only": Moves(reply=solution.reply)} if self.writes else {}
        silent = {"silent": Moves(actions=solution.actions)} if self.scenario.outputs else {}
        return {**words_only, **silent}

    async def prepare(self, stage: Stage) -> ConversationTrial:
        jail = stage.sandbox.jail(stage.scratch, f"runs-{stage.tag}/{self.name}", stage.limits)
        return ConversationTrial(self, stage, jail, await self.domain.open(self.number, jail))

    async def regrade(self, stage: Stage, stored: Path, kept: Path) -> Grade:
        try:
            dialogue = msgspec.json.decode((stored / DIALOGUE).read_bytes(), type=Dialogue)
        except (OSError, msgspec.DecodeError) as error:
            return Grade(False, error=f"its dialogue cannot be read: {error}")
        return await (await self.prepare(stage)).replay(dialogue)

    async def probe(self, sandbox: Sandbox, *, thorough: bool) -> list[Probe]:
        public = self.domain.public
        solved, reward = await self._rehearse("solution", self.solution(), True, sandbox)
        needs_change = bool(reward and reward.changed)
        if public and needs_change and not thorough:
            # A reward is dear, and this one is known: the state that it wants is not the first.
            return [Probe("untouched", None, Grade(False, 0.0)), solved]
        needs_nothing = not (self.writes or self.scenario.outputs)
        tries = [("untouched", Solution(), None if public else needs_nothing)]
        if thorough:
            tries.append(("solution #2", self.solution(), True))
            # A public set has ground truths whose writes are all refused.
            expected = False if needs_change or not public else None
            tries += [(name, cheat, expected) for name, cheat in self.cheats().items()]
        probes = [(await self._rehearse(*one, sandbox))[0] for one in tries]
        return [probes[0], solved, *probes[1:]]

    async def _rehearse(
        self, name: str, solution: Solution, expected: bool | None, sandbox: Sandbox
    ) -> tuple[Probe, Reward | None]:
        actions = solution.actions if isinstance(solution, Moves) else ()
        calls = [Done(action) for action in actions if action.name not in self.domain.endings]
        dialogue = Dialogue([*calls, Said("agent", solution.reply)], ended=True)
        with tempfile.TemporaryDirectory(prefix="matrix-") as scratch:
            stage = Stage(sandbox, Path(scratch), Path(scratch), "check", Limits(**self.limits))
            trial = await self.prepare(stage)
            grade = await trial.replay(dialogue)
        return Probe(name, expected, grade, trial.log(grade)), trial.reward
