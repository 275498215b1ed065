"""Proves by a model's behaviour that a pinned setting is ignored. No proof, no complaint."""

import re
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

from msgspec.structs import replace

from matrix import Decoding, Message, Model, Reply, Request

OPEN_QUESTION = (Message("user", ("Invent eight unrelated words. Reply with the words only.",)),)
PUZZLE = (Message("user", ("Is 391 a prime number?",)),)
ECHO = (Message("user", ("Repeat this exactly: " + "so it goes, " * 12,)),)

# The value at which a setting alone makes every reply the same.
NARROWEST = {"temperature": 0.0, "top_k": 1, "top_p": 1e-6, "min_p": 1.0, "seed": 1}
FEW, MANY = 7, 16  # samples to see that replies are the same, and that they are not


class Prober:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._unheeded: dict[str, str | None] = {}

    async def sampling(self, decoding: Decoding) -> dict[str, str]:
        """Which pinned settings of the sampler do nothing, where that matters."""
        greedy = {name: await self._unheeded_why(name) for name in greedy_settings(decoding)}
        if None in greedy.values():
            return {}  # one is enough, and then no other has a say
        names = [name for name in effective(decoding) if name in NARROWEST]
        found = {name: await self._unheeded_why(name) for name in names}
        return {name: why for name, why in found.items() if why}

    async def thinking(self, decoding: Decoding) -> dict[str, str]:
        if decoding.think and self._model.facts.thinks is False:
            return {"think": "this model cannot think"}
        if decoding.think is False and self._model.facts.thinks is not False:
            reply = await self.ask(PUZZLE, Decoding(think=False), 48)
            if reply.reasoning.strip() or re.match(r"\s*<think>\s*(?!</think>)\S", reply.text):
                return {"think": "the model still thought when told not to"}
        return {}

    async def effort(
        self, decoding: Decoding, render: Callable[[Request], Awaitable[str | None]]
    ) -> dict[str, str]:
        """An effort can reach a model only through its prompt."""
        if not isinstance(decoding.think, str):
            return {}
        low = await render(Request(PUZZLE, decoding=Decoding(think="low")))
        if low and low == await render(Request(PUZZLE, decoding=Decoding(think="high"))):
            return {"think": "this model's prompt is the same at every effort: it takes no efforts"}
        return {}

    async def penalty(self, decoding: Decoding) -> dict[str, str]:
        if "repeat_penalty" not in effective(decoding):
            return {}
        free, strict = [
            await self.ask(ECHO, Decoding(temperature=0, repeat_penalty=penalty), 48)
            for penalty in (1, 100)
        ]
        words = Counter(f"{strict.reasoning} {strict.text}".split())
        same = (free.reasoning, free.text) == (strict.reasoning, strict.text)
        if same and max(words.values(), default=0) >= 4:
            return {"repeat_penalty": "a reply full of repeats was the same with it and without"}
        return {}

    async def ask(self, messages: tuple[Message, ...], decoding: Decoding, tokens: int) -> Reply:
        return await self._model.ask(Request(messages, decoding=decoding, max_tokens=tokens))

    async def _unheeded_why(self, name: str) -> str | None:
        if name not in self._unheeded:
            self._unheeded[name] = await self._narrow(name)
        return self._unheeded[name]

    async def _narrow(self, name: str) -> str | None:
        narrowed = {name: NARROWEST[name]}
        replies = await self._sample(narrowed, range(FEW))
        if len(replies) == 1:
            return None
        replies += await self._sample(narrowed, range(FEW, MANY))
        free = await self._sample({}, range(MANY))
        # Batching makes even a greedy server waver, but far less than sampling does.
        if MANY - max(replies.values()) < 3 or 2 * len(replies) <= len(free):
            return None
        return f"at {name}={NARROWEST[name]:g}, {MANY} tries gave {len(replies)} different replies"

    async def _sample(self, settings: dict[str, Any], seeds: range) -> Counter[str]:
        replies: Counter[str] = Counter()
        for seed in seeds:
            hot = Decoding(temperature=1, seed=seed + 1 if self._model.takes_seed else None)
            reply = await self.ask(OPEN_QUESTION, replace(hot, **settings), 16)
            replies[reply.reasoning + reply.text] += 1
        return replies


def greedy_settings(decoding: Decoding) -> list[str]:
    return [name for name in ("temperature", "top_k") if getattr(decoding, name) == NARROWEST[name]]


def effective(decoding: Decoding) -> dict[str, Any]:
    """The pinned settings, but for those that ask a sampler to do nothing."""
    idle = {"top_k": (0, -1), "top_p": (1,), "min_p": (0,), "repeat_penalty": (1,)}
    pinned = decoding.pinned()
    return {name: value for name, value in pinned.items() if value not in idle.get(name, ())}
