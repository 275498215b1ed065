"""A model loaded on a llama-server."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from msgspec import Struct

from matrix import Decoding, Draft, Model, ModelFacts, Origin, Refusal, Request

from .. import completions, gpu
from ..probes import PUZZLE, Prober, effective, greedy_settings
from .routes import Slot, listing

if TYPE_CHECKING:
    from ..link import Link

CHAT = "/v1/chat/completions"


class Rendered(Struct):
    prompt: str


class Token(Struct):
    piece: str | list[int]  # bytes, where it is part of a character


class Tokens(Struct):
    tokens: list[Token]


def about(route: str, model: str) -> str:
    """A route that a router answers for one model. Any other server ignores the query."""
    return f"{route}?model={quote(model, safe='')}"


class LlamaModel(Model):
    def __init__(self, link: Link, name: str, facts: ModelFacts, sees: bool) -> None:
        self.facts = facts
        self._link, self._name, self._sees = link, name, sees
        self._prober = Prober(self)

    async def chat(self, request: Request, draft: Draft, origin: Origin | None = None) -> None:
        await completions.complete(self._link, CHAT, self._body(request), draft)
        used = (draft.usage.prompt_tokens or 0) + (draft.usage.completion_tokens or 0)
        if self.facts.context and used > self.facts.context + 1:
            raise Refusal(
                "truncated",
                f"the server dropped part of the prompt to fit {used} tokens into its window of "
                f"{self.facts.context}; start it without --context-shift",
            )

    def _body(self, request: Request) -> dict[str, Any]:
        body = completions.body(self._name, request, self._sees) | request.decoding.pinned()
        if (think := body.pop("think", None)) is not None:
            effort = {"reasoning_effort": think} if isinstance(think, str) else {}
            body["chat_template_kwargs"] = {"enable_thinking": bool(think), **effort}
        if isinstance(choice := request.tool_choice, dict):  # the server cannot force one by name
            name = choice.get("function", {}).get("name")
            if forced := [completions.tool(tool) for tool in request.tools if tool.name == name]:
                body |= {"tools": forced, "tool_choice": "required"}
        return body

    async def ignored(self, decoding: Decoding) -> dict[str, str]:
        if params := await self._read_back(decoding):
            found = unapplied(decoding, params)
        else:
            found = await self._prober.sampling(decoding) | await self._prober.penalty(decoding)
        found |= await self._prober.thinking(decoding)
        return await self._prober.effort(decoding, self.render) | found

    async def _read_back(self, decoding: Decoding) -> dict[str, Any] | None:
        """The sampler that a slot really ran with, unless the server hides its slots."""
        body = self._body(Request(PUZZLE, decoding=decoding, max_tokens=1)) | {"id_slot": 0}
        await completions.complete(self._link, CHAT, body, draft := Draft())
        draft.require_finish()
        slots = await self._link.peek(about("/slots", self._name), list[Slot])
        params = next((slot.params for slot in slots or () if slot.id == 0), None)
        # Another cap means that someone else's request has had the slot since.
        return params if params and params.get("max_tokens") == 1 else None

    async def render(self, request: Request) -> str | None:
        """The prompt that the model would see."""
        rendered = await self._link.peek("/apply-template", Rendered, self._body(request))
        return rendered.prompt if rendered else None

    async def resident(self) -> bool:
        states = (one.status for one in await listing(self._link) if one.id == self._name)
        return not any(state and state.value == "unloaded" for state in states)

    async def healthy(self) -> bool:
        return await self._link.answers("/health")

    async def vram_mb(self) -> float | None:
        return gpu.used_mb() if self._link.address.is_loopback else None

    async def tokenize(self, text: str) -> list[str] | None:
        body = {"model": self._name, "content": text, "with_pieces": True}
        found = await self._link.peek("/tokenize", Tokens, body)
        if found is None:
            return None
        pieces = (token.piece for token in found.tokens)
        return [
            one if isinstance(one, str) else bytes(one).decode(errors="replace") for one in pieces
        ]


def unapplied(decoding: Decoding, params: dict[str, Any]) -> dict[str, str]:
    """The pinned settings that a slot did not take, or took and has no stage for."""
    checked = {
        name: _why_not(name, value, params)
        for name, value in effective(decoding).items()
        if name not in ("think", "seed")  # a seed is a base: each request has its own
    }
    if any(not checked[name] for name in greedy_settings(decoding)):
        checked = {"repeat_penalty": checked.get("repeat_penalty")}  # no other has a say then
    if decoding.seed is not None and params.get("seed") != decoding.seed % 2**32:
        checked["seed"] = f"/slots shows seed={params.get('seed')}"
    return {name: why for name, why in checked.items() if why}


def _why_not(name: str, value: float, params: dict[str, Any]) -> str | None:
    if name in params and not math.isclose(params[name], value, rel_tol=1e-5):
        return f"/slots shows {name}={params[name]:g}"
    if params.get("mirostat"):
        return None if name == "temperature" else "the server runs mirostat, which replaces it"
    stage = "penalties" if name == "repeat_penalty" else name
    if stage not in params.get("samplers", [stage]):
        return f"the server's --samplers leave out {stage}"
    if stage == "penalties" and params.get("repeat_last_n") == 0:
        return "the server runs with --repeat-last-n 0"
    return None
