"""Any server that speaks OpenAI's chat completions. It need have no other route."""

from __future__ import annotations

import logging
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from matrix import BadInput, Decoding, Draft, Model, ModelFacts, Origin, Refusal, Request, unknown

from . import completions, gpu
from .address import Address
from .faults import Answered, Unreachable
from .llama_server.routes import Props
from .ollama.routes import Version
from .probes import PUZZLE, Prober, effective, greedy_settings
from .served import Served

if TYPE_CHECKING:
    from .link import Link

log = logging.getLogger(__name__)


class Listed(Struct):
    id: str
    owned_by: str | None = None
    max_model_len: int | None = None  # vLLM's and SGLang's


class Listing(Struct):
    data: list[Listed]


class OpenAI(Served):
    """Any OpenAI-compatible server: vLLM, LM Studio, a hosted API."""

    name = "openai"
    usual_port = 8000
    how_to_start = "Start the server"

    async def models(self) -> list[str] | None:
        async with self.planning() as link:
            if await link.peek("/api/version", Version):
                raise BadInput(
                    f"{link.address} is an Ollama, whose OpenAI route cuts prompts and drops "
                    f"settings in silence.\nUse backend=ollama backend.url={link.address}"
                )
            return [model.id for model in await _listing(link)] or None

    async def identify(self, model: str) -> None:
        names = await self.models()
        if names and _full_name(model, names) not in names:
            raise unknown("model", model, names)

    @asynccontextmanager
    async def load(self, model: str, context: int) -> AsyncIterator[Model]:
        async with self.connect() as link:
            listing = await _listing(link)
            model = _full_name(model, [one.id for one in listing])
            listed = next((one for one in listing if one.id == model), Listed(model))
            facts = ModelFacts(context=listed.max_model_len, truncation_check="heuristic")
            if any(one.owned_by == "llamacpp" for one in listing):
                facts = await _as_llama_server(link, facts)
            yield OpenAIModel(link, model, facts)


class OpenAIModel(Model):
    takes_seed = False  # some servers refuse one

    def __init__(self, link: Link, name: str, facts: ModelFacts) -> None:
        self.facts = facts
        self._link, self._name = link, name
        self._bases = _bases(link.address)
        self._prober = Prober(self)
        self._refused: dict[tuple[str, Any], str] = {}  # pinned settings, with the server's words
        self._respelled: dict[str, str | None] = {}  # fields that this server names otherwise

    async def chat(self, request: Request, draft: Draft, origin: Origin | None = None) -> None:
        body = completions.body(self._name, request)
        for name, value in request.decoding.pinned().items():
            if (name, value) not in self._refused:
                body |= _spelled(name, value)
        while True:
            self._respell(body)
            base = self._bases[0]
            try:
                await completions.complete(self._link, f"{base}/chat/completions", body, draft)
            except Answered as error:
                if not self._adapt(error, body, base):
                    raise
            else:
                self._bases = [base]
                return

    def _respell(self, body: dict[str, Any]) -> None:
        for field, other in self._respelled.items():
            if (value := body.pop(field, None)) is not None and other:
                body[other] = value

    def _adapt(self, error: Answered, body: dict[str, Any], base: str) -> bool:
        """Give way on what is ours to choose. Returns whether the request is worth another try."""
        if error.status == 404 and self._bases != [base]:
            self._bases = [other for other in self._bases if other != base]
            return True
        if error.status not in (400, 422):
            return False
        if error.kind == "overflow":
            # vLLM reserves the whole output cap in the window, though the prompt itself may fit.
            reserved = re.search("completion|max_tokens|output tokens", error.said)
            return bool(reserved and body.pop("max_tokens", None))
        if "max_completion_tokens" in error.said and "max_tokens" in body:
            self._respelled["max_tokens"] = "max_completion_tokens"
            return True
        if "stream_options" in error.said and "stream_options" in body:
            self._respelled["stream_options"] = None
            return True
        if "reasoning_content" in error.said:
            dropped = [message.pop("reasoning_content", None) for message in body["messages"]]
            return any(dropped)
        return False

    async def ignored(self, decoding: Decoding) -> dict[str, str]:
        refused = await self._find_refused(decoding)
        taken = replace(decoding, **dict.fromkeys(refused.keys() - {"think"}))
        found = await self._prober.sampling(taken) | await self._prober.penalty(taken)
        found |= await self._prober.thinking(taken)
        # A setting that the server will not take is met all the same if it would change nothing.
        needed = {name for name, value in effective(decoding).items() if value is not False}
        if set(greedy_settings(taken)) - found.keys():
            needed &= {"repeat_penalty", "think"}
        return found | {name: why for name, why in refused.items() if name in needed}

    async def _find_refused(self, decoding: Decoding) -> dict[str, str]:
        pinned = decoding.pinned().items()
        for name, value in pinned:
            try:
                await self._prober.ask(PUZZLE, Decoding(**{name: value}), 16)
            except Answered as error:
                if error.status not in (400, 422):
                    raise
                await self._prober.ask(PUZZLE, Decoding(), 16)  # or else it refuses everything
                self._refused[name, value] = f"the server refuses it: {error.said[:200]}"
        return {pair[0]: self._refused[pair] for pair in pinned if pair in self._refused}

    async def healthy(self) -> bool:
        return await self._link.answers(f"{self._bases[0]}/models")

    async def vram_mb(self) -> float | None:
        return gpu.used_mb() if self._link.address.is_loopback else None


def _full_name(model: str, names: list[str]) -> str:
    """Lists may prefix a name, or keep the suffix of its file. A short name must fit only one."""
    fitting = [name for name in names if name.rpartition("/")[2].removesuffix(".gguf") == model]
    return fitting[0] if len(fitting) == 1 and model not in names else model


def _spelled(name: str, value: Any) -> dict[str, Any]:
    match name, value:
        case "think", bool():
            return {"chat_template_kwargs": {"enable_thinking": value}}
        case "think", effort:
            return {"reasoning_effort": effort}
        case "repeat_penalty", _:
            return {name: value, "repetition_penalty": value}  # LM Studio's name, and vLLM's
    return {name: value}


def _bases(address: Address) -> list[str]:
    """Where the routes may be, the likelier first: people leave out the `/v1`."""
    if address.path.endswith("/v1"):
        return ["/v1"]
    return ["", "/v1"] if address.path else ["/v1", ""]


async def _listing(link: Link) -> list[Listed]:
    for base in _bases(link.address):
        try:
            return (await link.ask(f"{base}/models", Listing)).data
        except Refusal as fault:
            wants_key = isinstance(fault, Answered) and fault.status == 401
            if wants_key or isinstance(fault, Unreachable):
                raise
    return []


async def _as_llama_server(link: Link, facts: ModelFacts) -> ModelFacts:
    log.info("%s is a llama-server: backend=llama_server can prove more of it", link.address)
    link.reuse = False
    props = await link.peek("/props", Props) or Props()
    return replace(facts, context=props.context, slots=props.total_slots, tools=props.tools)
