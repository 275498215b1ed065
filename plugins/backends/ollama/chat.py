"""Ollama's native chat route: a request in its form, and its stream of replies."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Raw, Struct, field

from matrix import Draft, Image, Message, Request, Usage

from .. import completions, faults, history
from .residence import Residence

if TYPE_CHECKING:
    from ..link import Link


def body(residence: Residence, request: Request) -> dict[str, Any]:
    card, options = residence.card, request.decoding.pinned()
    think = options.pop("think", None)
    if request.max_tokens:
        options["num_predict"] = request.max_tokens
    if request.stop:
        options["stop"] = [*request.stop, *card.stops()]  # they would replace the model's own
    messages = request.messages
    if card.can("vision") is False:
        messages = tuple(map(history.without_images, messages))
    names = {call.id: call.name for message in messages for call in message.calls}
    # The route has no tool choice, and without tools on offer a model can call none.
    tools = () if request.tool_choice == "none" else request.tools
    fields = {
        "messages": [_message(message, names) for message in messages],
        "tools": [completions.tool(tool) for tool in tools] or None,
        "think": think,
        "format": _format(request.output_format or {}),
        "truncate": False,
        "shift": False,
    }
    given = {key: value for key, value in fields.items() if value is not None}
    return residence.body(**options) | given


def _message(message: Message, names: dict[str, str]) -> dict[str, Any]:
    fields = {
        "thinking": message.reasoning,
        "images": [_base64(part) for part in message.parts if isinstance(part, Image)],
        "tool_calls": [
            {
                "id": call.id,
                "function": {"name": call.name, "arguments": Raw(history.arguments(call))},
            }
            for call in message.calls
        ],
        "tool_call_id": message.call_id,
        "tool_name": names.get(message.call_id),
    }
    # Parts are joined as Ollama's own OpenAI route joins them.
    text = "\n\n".join(part for part in message.parts if isinstance(part, str))
    given = {key: value for key, value in fields.items() if value}
    return {"role": message.role, "content": text, **given}


def _base64(image: Image) -> str:
    return image.url.partition("base64,")[2] or image.url  # the server refuses a link, and says so


def _format(wanted: dict[str, Any]) -> Any:
    if wanted.get("type") == "json_schema":
        return wanted.get("json_schema", {}).get("schema", "json")
    return "json" if wanted.get("type") == "json_object" else None


class Function(Struct):
    name: str = ""
    arguments: Raw = Raw(b"{}")


class ToolCall(Struct):
    function: Function
    id: str = ""


class Piece(Struct):
    content: str = ""
    thinking: str = ""
    tool_calls: list[ToolCall] | None = None


class Chunk(Struct):
    message: Piece = field(default_factory=Piece)
    done: bool = False
    done_reason: str = ""
    prompt_eval_count: int | None = None
    eval_count: int | None = None
    eval_duration: int = 0  # in nanoseconds
    error: Any = None


decode = msgspec.json.Decoder(Chunk).decode


def read(link: Link, draft: Draft, line: bytes) -> None:
    chunk = decode(line)
    if chunk.error:
        raise faults.inside(line, link.scrub)
    if chunk.message.thinking:
        draft.think(chunk.message.thinking)
    if chunk.message.content:
        draft.say(chunk.message.content)
    for call in chunk.message.tool_calls or ():
        arguments = bytes(call.function.arguments).decode()
        if "\\u00" in arguments:  # Go writes <, > and & as escapes, which the model did not
            arguments = msgspec.json.encode(msgspec.json.decode(arguments)).decode()
        draft.call(call.function.name, arguments, call.id, len(draft.calls))
    if chunk.done:
        draft.finish = "length" if chunk.done_reason == "length" else "stop"
        generation_s = chunk.eval_duration / 1e9 or None
        draft.usage = Usage(chunk.prompt_eval_count, None, chunk.eval_count, None, generation_s)
