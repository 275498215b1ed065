"""A model loaded on an Ollama."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec import Struct, field

from matrix import Decoding, Draft, Model, ModelFacts, Origin, Refusal, Request

from .. import gpu
from ..faults import Answered
from ..probes import PUZZLE, Prober, effective
from . import chat, swallowed
from .residence import Residence

if TYPE_CHECKING:
    from ..link import Link


class DebugInfo(Struct):
    rendered_template: str | None = None


class Rendered(Struct):
    info: DebugInfo = field(name="_debug_info", default_factory=DebugInfo)


class OllamaModel(Model):
    def __init__(self, link: Link, residence: Residence, facts: ModelFacts) -> None:
        self.facts = facts
        self._link, self._residence = link, residence
        self._prober = Prober(self)
        self._hung = False
        self._reloading = asyncio.Lock()
        self._under_way: dict[asyncio.Timeout, Draft] = {}

    async def chat(self, request: Request, draft: Draft, origin: Origin | None = None) -> None:
        body = chat.body(self._residence, request)
        await self._generate(body, draft)
        # A stop string hides tokens too.
        if draft.finish == "stop" and "tools" in body and not (draft.calls or request.stop):
            self._count_swallowed(draft)

    async def _generate(self, body: dict[str, Any], draft: Draft) -> None:
        await self.recover()
        try:
            ended = await self._stream(body, draft)
        except Answered as error:
            if not error.is_the_models():
                raise
            error.end_as_malformed(draft)
            self._hung = True
            return
        if ended and draft.finish is None:
            draft.finish, draft.note = "looped", "Ollama gave up on a token that kept repeating"

    async def _stream(self, body: dict[str, Any], draft: Draft) -> bool:
        try:
            async with asyncio.timeout(None) as interruption:
                self._under_way[interruption] = draft
                return await self._link.stream(
                    "/api/chat", body, partial(chat.read, self._link, draft)
                )
        except TimeoutError:
            raise Refusal("server", "the model had to be reloaded after a parse error") from None
        finally:
            del self._under_way[interruption]

    def _count_swallowed(self, draft: Draft) -> None:
        if missing := swallowed.tokens(draft, self._residence.card.details.family):
            draft.unparsed_calls = 1
            draft.note = f"Ollama withheld about {missing} output tokens, and returned no call"

    async def recover(self) -> None:
        """After a parse error Ollama may never free the slot, and only a reload does."""
        async with self._reloading:
            if not self._hung:
                return
            # A request that waits for that slot would keep the model from unloading.
            for interruption, draft in self._under_way.items():
                if not (draft.text or draft.reasoning or draft.calls or interruption.expired()):
                    interruption.reschedule(0)
            with suppress(Refusal):  # the next request will meet the fault, and report it
                await self._residence.unload()
                await self._residence.load()
            self._hung = False

    async def ignored(self, decoding: Decoding) -> dict[str, str]:
        found = await self._prober.sampling(decoding) | await self._prober.thinking(decoding)
        if "repeat_penalty" in effective(decoding) and not await self._applies_penalties():
            found["repeat_penalty"] = (
                "Ollama applies no penalties to this model: a huge one did nothing"
            )
        return await self._prober.effort(decoding, self.render) | found

    async def _applies_penalties(self) -> bool:
        """An engine has all of them or none, and a huge reward for repeats sways any model."""
        replies = []
        for reward in (0, 1000):
            request = Request(PUZZLE, decoding=Decoding(temperature=0), max_tokens=8)
            body, draft = chat.body(self._residence, request), Draft()
            body["options"]["presence_penalty"] = -reward
            await self._generate(body, draft)
            draft.require_finish()
            replies.append((draft.reasoning, draft.text))
        return replies[0] != replies[1]

    async def render(self, request: Request) -> str | None:
        """The prompt that the model would see."""
        only_render = {"_debug_render_only": True, "stream": False}
        body = chat.body(self._residence, request) | only_render
        rendered = await self._link.peek("/api/chat", Rendered, body)
        return rendered.info.rendered_template if rendered else None

    async def resident(self) -> bool:
        # One that never had a window is a cloud model, which takes no room.
        return self.facts.context is None or await self._residence.entry() is not None

    async def healthy(self) -> bool:
        return await self._link.answers("/api/version")

    async def vram_mb(self) -> float | None:
        if self._link.address.is_loopback and (used := gpu.used_mb()) is not None:
            return used
        with suppress(Refusal):
            if (entry := await self._residence.entry()) and entry.size_vram:
                return entry.size_vram / gpu.MIB
        return None
