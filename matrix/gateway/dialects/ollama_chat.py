"""Ollama's native chat: goose's toolshim, and agents built on Ollama's libraries."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct, convert

from matrix.gateway.dialects.dialect import (
    Dialect,
    Json,
    as_object,
    as_text,
    encode,
    picked,
    schema_format,
)
from matrix.gateway.dialects.openai_chat import WireCall, WireTool
from matrix.types.chat import Call, Delta, Image, Message, Refusal, Reply, Request

IMAGE_TYPES = {"/9j/": "jpeg", "R0lG": "gif", "UklG": "webp"}  # by how their base64 starts


class WireMessage(Struct):
    role: Literal["system", "user", "assistant", "tool"]
    content: str | None = None
    thinking: str | None = None
    images: list[str] | None = None
    tool_calls: list[WireCall] | None = None
    tool_call_id: str | None = None
    tool_name: str | None = None


class Options(Struct):
    """Those that are passed on. The rest are decoding."""

    num_predict: int | None = None
    stop: list[str] | None = None


class Body(Struct):
    messages: list[WireMessage]
    model: str = ""
    tools: list[WireTool] | None = None
    format: str | Json | None = None
    options: Json | None = None
    stream: bool | None = None


class OllamaChat(Dialect):
    stream_type = "application/x-ndjson"
    overflow = "the input length exceeds the context length"

    def __init__(self, body: Json) -> None:
        wire = convert(body, Body)
        options = wire.options or {}
        passed = convert(options, Options)
        decoding = [key for key in options if key not in Options.__struct_fields__]
        self.request = Request(
            messages=tuple(_messages(wire.messages)),
            tools=tuple(tool.decoded() for tool in wire.tools or ()),
            model=wire.model,
            asked=picked(options, decoding) | picked(body, ["think"]),
            max_tokens=passed.num_predict if (passed.num_predict or 0) > 0 else None,
            stop=tuple(passed.stop or ()),
            output_format=_format(wire.format),
            stream=wire.stream is not False,
        )

    def whole(self, reply: Reply) -> Json:
        return self._last(reply, reply.text, reply.reasoning)

    @classmethod
    def error(cls, refusal: Refusal) -> Json:
        return {"error": cls.words(refusal)}

    def delta(self, delta: Delta) -> bytes:
        key = "content" if delta.channel == "text" else "thinking"
        return _line(self._chunk({key: delta.text}))

    def closing(self, reply: Reply) -> bytes:
        return _line(self._last(reply, "", ""))

    def failure(self, refusal: Refusal) -> bytes:
        return _line(self.error(refusal))

    def keep_alive(self) -> bytes:
        return _line(self._chunk({}))

    def _chunk(self, message: Json) -> Json:
        return {
            "model": self.request.model,
            "created_at": datetime.now(UTC),
            "message": {"role": "assistant", "content": "", **message},
            "done": False,
        }

    def _last(self, reply: Reply, text: str, reasoning: str) -> Json:
        calls = [
            {"id": call.id, "function": {"name": call.name, "arguments": as_object(call.arguments)}}
            for call in reply.calls
        ]
        message = {"content": text, "thinking": reasoning, "tool_calls": calls}
        usage = reply.usage
        counts = {"prompt_eval_count": usage.prompt_tokens, "eval_count": usage.completion_tokens}
        return {
            **self._chunk({key: value for key, value in message.items() if value}),
            "done": True,
            "done_reason": "length" if reply.cut_short else "stop",
            **picked(counts, counts),
        }


def _messages(wire: list[WireMessage]) -> Iterator[Message]:
    """Ids are optional here. A result without one answers the first open call to its tool."""
    unanswered: list[Call] = []
    for place, message in enumerate(wire):
        calls = tuple(
            Call(
                call.id or f"call_{place}_{n}", call.function.name, as_text(call.function.arguments)
            )
            for n, call in enumerate(message.tool_calls or ())
        )
        unanswered = list(calls) or unanswered
        call_id = message.tool_call_id or ""
        if message.role == "tool" and unanswered:
            by_id = [call for call in unanswered if call.id == call_id]
            by_name = [call for call in unanswered if call.name == message.tool_name]
            answered = (by_id or by_name or unanswered)[0]
            unanswered.remove(answered)
            call_id = answered.id
        images = [
            Image(f"data:image/{IMAGE_TYPES.get(data[:4], 'png')};base64,{data}")
            for data in message.images or ()
        ]
        text = [message.content] if message.content else []
        yield Message(message.role, (*images, *text), message.thinking or "", calls, call_id)


def _format(form: str | Json | None) -> Json | None:
    if not form:
        return None
    return schema_format(form) if isinstance(form, dict) else {"type": "json_object"}


def _line(value: Json) -> bytes:
    return encode(value) + b"\n"
