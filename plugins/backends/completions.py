"""OpenAI's chat completions, streamed: the route of llama-server and of `openai`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct

from matrix import Draft, Image, Message, Refusal, Request, Tool, Usage
from matrix.types.chat import Finish

from . import faults, history

if TYPE_CHECKING:
    from .link import Link

FINISHES: dict[str, Finish] = {"length": "length", "model_length": "length"}
FAULTY_FINISHES = ("error", "abort")


def body(model: str, request: Request, sees: bool = True) -> dict[str, Any]:
    """The request without its decoding, which each server spells in its own way."""
    messages = request.messages if sees else map(history.without_images, request.messages)
    fields = {
        "model": model,
        "messages": [_message(message) for message in messages],
        "max_tokens": request.max_tokens,
        "stop": request.stop or None,
        "response_format": request.output_format,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if request.tools:
        fields["tools"] = [tool(one) for one in request.tools]
        fields["tool_choice"] = request.tool_choice
        fields["parallel_tool_calls"] = request.parallel_calls
    return {key: value for key, value in fields.items() if value is not None}


def tool(tool: Tool) -> dict[str, Any]:
    return {"type": "function", "function": tool}


def _message(message: Message) -> dict[str, Any]:
    fields: dict[str, Any] = {"role": message.role, "content": message.text}
    if any(isinstance(part, Image) for part in message.parts):
        fields["content"] = [
            {"type": "image_url", "image_url": part}
            if isinstance(part, Image)
            else {"type": "text", "text": part}
            for part in message.parts
        ]
    if message.reasoning:
        fields["reasoning_content"] = message.reasoning
    if message.call_id:
        fields["tool_call_id"] = message.call_id
    if message.calls:
        fields["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name or "unnamed", "arguments": history.arguments(call)},
            }
            for call in message.calls
        ]
    return fields


class Function(Struct):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class CallPiece(Struct):
    function: Function | None = None
    id: str | None = None
    index: int | None = None


class Piece(Struct):
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[CallPiece] | None = None


class Choice(Struct):
    delta: Piece | None = None
    message: Piece | None = None  # from a server that cannot stream
    finish_reason: str | None = None


class Details(Struct):
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None


class Counts(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: Details | None = None
    completion_tokens_details: Details | None = None


class Timings(Struct):
    predicted_ms: float | None = None


class Chunk(Struct):
    choices: list[Choice] | None = None
    usage: Counts | None = None
    timings: Timings | None = None
    error: Any = None
    object: str | None = None


decode = msgspec.json.Decoder(Chunk).decode


async def complete(link: Link, path: str, body: dict[str, Any], draft: Draft) -> None:
    reader = Reader(link, draft)
    try:
        await link.stream(path, body, reader.line)
        reader.end()
    except faults.Answered as error:
        if not error.is_the_models():
            raise
        error.end_as_malformed(draft)
    except faults.Unreachable:
        if not reader.done:  # a reply is whole at [DONE], however rudely the server then leaves
            raise
        reader.end()


class Reader:
    def __init__(self, link: Link, draft: Draft) -> None:
        self._link, self._draft = link, draft
        self._unstreamed: list[bytes] = []
        self._finish: Finish | None = None
        self.done = False

    def line(self, line: bytes) -> None:
        if line.startswith(b"data:"):
            data = line[5:].strip()
            if data == b"[DONE]":
                self.done = True
            elif data:
                self._chunk(data)
        elif line.startswith(b"error:"):
            raise faults.inside(line[6:], self._link.scrub)
        elif self._unstreamed or line.startswith(b"{"):
            self._unstreamed.append(line)

    def end(self) -> None:
        if self._unstreamed:
            self._chunk(b"".join(self._unstreamed))
        draft = self._draft
        has_content = draft.text or draft.reasoning or draft.calls
        draft.finish = self._finish or ("stop" if self.done and has_content else None)

    def _chunk(self, data: bytes) -> None:
        chunk = decode(data)
        if chunk.error or chunk.object == "error":
            raise faults.inside(data, self._link.scrub)
        if chunk.usage:
            self._draft.usage = _usage(chunk.usage, chunk.timings)
        for choice in chunk.choices or ():
            if piece := choice.delta or choice.message:
                self._piece(piece, whole=choice.delta is None)
            if choice.finish_reason in FAULTY_FINISHES:
                raise Refusal("server", f"the server ended the reply with {choice.finish_reason!r}")
            if choice.finish_reason:
                self._finish = FINISHES.get(choice.finish_reason, "stop")

    def _piece(self, piece: Piece, whole: bool) -> None:
        if reasoning := piece.reasoning_content or piece.reasoning:
            self._draft.think(reasoning)
        if piece.content:
            self._draft.say(piece.content)
        for place, call in enumerate(piece.tool_calls or ()):
            function = call.function or Function()
            arguments = function.arguments or ""
            if not isinstance(arguments, str):
                arguments = msgspec.json.encode(arguments).decode()
            index = place if whole else call.index
            self._draft.call(function.name or "", arguments, call.id or "", index)


def _usage(counts: Counts, timings: Timings | None) -> Usage:
    if not (counts.prompt_tokens or counts.completion_tokens):
        return Usage()  # zeros are how some servers say that they do not count
    return Usage(
        counts.prompt_tokens,
        (counts.prompt_tokens_details or Details()).cached_tokens,
        counts.completion_tokens,
        (counts.completion_tokens_details or Details()).reasoning_tokens,
        timings.predicted_ms / 1000 if timings and timings.predicted_ms else None,
    )
