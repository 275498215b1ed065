"""Anthropic's messages: Claude Code."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from secrets import token_hex
from typing import Any, Literal

from msgspec import Struct, convert, field

from matrix.gateway.dialects.dialect import (
    Dialect,
    Json,
    as_object,
    as_text,
    event,
    left_out,
    named_choice,
    picked,
    schema_format,
)
from matrix.types.chat import Call, Delta, Image, Message, Refusal, Reply, Request, Tool, Usage

DECODING = ("temperature", "top_p", "top_k", "seed", "thinking")
NOT_CONTENT = ("thinking", "redacted_thinking", "tool_use")
ERROR_TYPES = {"server": "api_error", "forbidden": "permission_error"}
SIGNATURE = "bWF0cml4"  # clients send back only the reasoning that is signed


class Source(Struct):
    type: str
    media_type: str = ""
    data: str = ""
    url: str = ""


class Block(Struct):
    type: str
    text: str | None = None
    thinking: str = ""
    source: Source | str | None = None
    id: str = ""
    name: str = ""
    input: Json | str | None = None
    tool_use_id: str = ""
    tool_name: str = ""  # of a deferred tool that a search found
    content: Any = None  # its shape depends on the type

    def inner(self) -> str | list[Block]:
        result = self.content if self.type == "tool_result" else None
        return convert(result or "", str | list[Block])

    def part(self) -> str | Image:
        source = self.source
        if isinstance(source, Source) and source.type == "text":
            return source.data
        if isinstance(source, Source) and self.type == "image":
            return Image(source.url or f"data:{source.media_type};base64,{source.data}")
        if self.type == "tool_reference":
            return f"The tool {self.tool_name} can now be called."
        return left_out(self.type) if self.text is None else self.text


class WireMessage(Struct):
    role: Literal["system", "user", "assistant"]
    content: str | list[Block]

    def decoded(self) -> Iterator[Message]:
        """Each tool result is a message of its own, in its place among the other blocks."""
        if isinstance(self.content, str) or not self.content:
            yield Message(self.role, _parts(self.content))
            return
        for are_results, run in groupby(self.content, lambda block: block.type == "tool_result"):
            blocks = list(run)
            if are_results:
                for block in blocks:
                    yield Message("tool", _parts(block.inner()), call_id=block.tool_use_id)
            else:
                uses = [block for block in blocks if block.type == "tool_use"]
                calls = tuple(Call(use.id, use.name, as_text(use.input)) for use in uses)
                reasoning = "".join(block.thinking for block in blocks)
                yield Message(self.role, _parts(blocks), reasoning, calls)


class WireTool(Struct):
    name: str
    description: str | None = None
    input_schema: Json | None = None  # None for a tool that Anthropic's own servers would run
    defer_loading: bool | None = None  # hidden from the model until a tool result refers to it


class ToolChoice(Struct):
    type: Literal["auto", "any", "tool", "none"]
    name: str = ""
    disable_parallel_tool_use: bool = False

    def decoded(self) -> str | Json:
        if self.type == "tool":
            return named_choice(self.name)
        return "required" if self.type == "any" else self.type


class Format(Struct):
    schema: Json


class OutputConfig(Struct):
    effort: str | int | None = None
    format: Format | None = None


class Body(Struct):
    messages: list[WireMessage]
    model: str = ""
    system: str | list[Block] | None = None
    tools: list[WireTool] | None = None
    max_tokens: int | None = None
    stop_sequences: list[str] | None = None
    tool_choice: ToolChoice | None = None
    output_config: OutputConfig = field(default_factory=OutputConfig)
    output_format: Format | None = None
    stream: bool | None = None


class AnthropicMessages(Dialect):
    overflow = "prompt is too long"

    def __init__(self, body: Json) -> None:
        wire = convert(body, Body)
        system = [WireMessage("system", wire.system)] if wire.system else []
        choice, effort = wire.tool_choice, wire.output_config.effort
        form = wire.output_config.format or wire.output_format
        self.request = Request(
            messages=tuple(each for turn in system + wire.messages for each in turn.decoded()),
            tools=_tools(wire),
            model=wire.model,
            asked=picked(body, DECODING) | ({"effort": effort} if effort else {}),
            max_tokens=wire.max_tokens,
            stop=tuple(wire.stop_sequences or ()),
            tool_choice=choice.decoded() if choice else None,
            parallel_calls=False if choice and choice.disable_parallel_tool_use else None,
            output_format=schema_format(form.schema) if form else None,
            stream=bool(wire.stream),
        )
        self.index = -1  # of the last block begun
        self.open: str | None = None  # its type, until it is stopped

    def whole(self, reply: Reply) -> Json:
        thinking = {"type": "thinking", "thinking": reply.reasoning, "signature": SIGNATURE}
        blocks: list[Json] = [thinking] if reply.reasoning else []
        blocks += [{"type": "text", "text": reply.text}] if reply.text else []
        blocks += [_use(call, as_object(call.arguments)) for call in reply.calls]
        return self._message(blocks, _finish(reply), reply.usage)

    @classmethod
    def error(cls, refusal: Refusal) -> Json:
        kind = ERROR_TYPES.get(refusal.kind, "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": cls.words(refusal)}}

    def opening(self) -> bytes:
        return event("message_start", message=self._message([], None, Usage()))

    def delta(self, delta: Delta) -> bytes:
        kind = "text" if delta.channel == "text" else "thinking"
        empty = {"type": kind, kind: ""} | ({"signature": ""} if kind == "thinking" else {})
        start = b"" if self.open == kind else self._start(empty)
        return start + self._add(f"{kind}_delta", **{kind: delta.text})

    def closing(self, reply: Reply) -> bytes:
        calls = [
            self._start(_use(call, {})) + self._add("input_json_delta", partial_json=call.arguments)
            for call in reply.calls
        ]
        finish = {"stop_reason": _finish(reply), "stop_sequence": None}
        summary = event("message_delta", delta=finish, usage=_usage(reply.usage))
        return b"".join([*calls, self._stop(), summary, event("message_stop")])

    def failure(self, refusal: Refusal) -> bytes:
        return event("error", **self.error(refusal))

    def keep_alive(self) -> bytes:
        return event("ping")

    def _start(self, block: Json) -> bytes:
        stop = self._stop()
        self.index, self.open = self.index + 1, block["type"]
        return stop + event("content_block_start", index=self.index, content_block=block)

    def _add(self, kind: str, **fields: str) -> bytes:
        return event("content_block_delta", index=self.index, delta={"type": kind, **fields})

    def _stop(self) -> bytes:
        kind, self.open = self.open, None
        signed = self._add("signature_delta", signature=SIGNATURE) if kind == "thinking" else b""
        return signed + event("content_block_stop", index=self.index) if kind else b""

    def _message(self, blocks: list[Json], finish: str | None, usage: Usage) -> Json:
        return {
            "id": f"msg_{token_hex(12)}",
            "type": "message",
            "role": "assistant",
            "model": self.request.model,
            "content": blocks,
            "stop_reason": finish,
            "stop_sequence": None,
            "usage": _usage(usage),
        }


def _tools(wire: Body) -> tuple[Tool, ...]:
    hidden = {tool.name for tool in wire.tools or () if tool.defer_loading}
    for message in wire.messages if hidden else ():
        for result in _blocks(message.content):
            hidden -= {block.tool_name for block in _blocks(result.inner())}
    return tuple(
        Tool(tool.name, tool.description or "", tool.input_schema)
        for tool in wire.tools or ()
        if tool.input_schema is not None and tool.name not in hidden
    )


def _blocks(content: str | list[Block]) -> list[Block]:
    return [] if isinstance(content, str) else content


def _parts(content: str | list[Block]) -> tuple[str | Image, ...]:
    if isinstance(content, str):
        return (content,) if content else ()
    return tuple(block.part() for block in content if block.type not in NOT_CONTENT)


def _use(call: Call, arguments: Json) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}


def _finish(reply: Reply) -> str:
    return "max_tokens" if reply.cut_short else "tool_use" if reply.calls else "end_turn"


def _usage(usage: Usage) -> Json:
    """Here the cached tokens are not part of the input count, and no count may be missing."""
    cached = usage.cached_tokens or 0
    return {
        "input_tokens": max((usage.prompt_tokens or 0) - cached, 0),
        "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": cached,
        "output_tokens": usage.completion_tokens or 0,
    }
