"""Decodes a request, whose history is a flat list of items and whose tools come in three kinds."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct, convert, structs

from matrix.gateway.dialects.dialect import Json, as_text, left_out, named_choice, picked
from matrix.types.chat import Call, Image, Message, Request, Tool

DECODING = ("temperature", "top_p", "top_k", "min_p", "seed", "repeat_penalty", "reasoning")


class Part(Struct):
    type: str
    text: str | None = None
    refusal: str | None = None
    image_url: str | None = None

    def decoded(self) -> str | Image:
        if self.image_url:
            return Image(self.image_url)
        return self.text if self.text is not None else self.refusal or left_out(self.type)


class Item(Struct):
    type: str = "message"
    role: Literal["system", "developer", "user", "assistant"] = "user"
    content: str | list[Part] | None = None
    summary: list[Part] | None = None
    call_id: str | None = None
    namespace: str | None = None
    name: str | None = None
    arguments: str | Json | None = None
    input: str = ""
    output: str | list[Part] | None = None

    def decoded(self) -> Message:
        match self.type:
            case "message":
                role = "system" if self.role == "developer" else self.role
                return Message(role, _parts(self.content))
            case "reasoning":
                thoughts = _parts(self.content or self.summary)
                text = "".join(part for part in thoughts if isinstance(part, str))
                return Message("assistant", reasoning=text)
            case "function_call" | "custom_tool_call":
                custom = self.type == "custom_tool_call"
                arguments = as_text({"input": self.input} if custom else self.arguments)
                name = _flat_name(self.namespace, self.name or "")
                return Message("assistant", calls=(Call(self.call_id or "", name, arguments),))
            case "function_call_output" | "custom_tool_call_output":
                return Message("tool", _parts(self.output), call_id=self.call_id or "")
        raise ValueError(f"input items of type {self.type!r} are not supported")


class Grammar(Struct):
    definition: str = ""


class WireTool(Struct):
    """A function, a `custom` tool that takes free text, or a namespace of those."""

    type: str
    name: str = ""
    description: str | None = None
    parameters: Json | None = None
    format: Grammar | None = None
    tools: "list[WireTool] | None" = None
    namespace: str | None = None

    def flattened(self) -> "Iterator[WireTool]":
        """Tools that OpenAI's own servers would run, such as web search, are left out."""
        if self.type in ("function", "custom"):
            yield self
        for tool in self.tools or ():
            description = "\n".join(filter(None, [self.description, tool.description]))
            yield structs.replace(tool, namespace=self.name, description=description)

    def decoded(self) -> Tool:
        schema = self.parameters or {}
        if self.type == "custom":
            text = {"type": "string", "description": (self.format or Grammar()).definition}
            schema = {"type": "object", "properties": {"input": text}, "required": ["input"]}
        return Tool(_flat_name(self.namespace, self.name), self.description or "", schema)


class Text(Struct):
    format: Json | None = None


class Body(Struct):
    input: str | list[Item]
    model: str = ""
    instructions: str | None = None
    tools: list[WireTool] | None = None
    max_output_tokens: int | None = None
    tool_choice: str | Json | None = None
    parallel_tool_calls: bool | None = None
    text: Text | None = None
    previous_response_id: str | None = None
    stream: bool | None = None


def decode_request(body: Json) -> tuple[Request, dict[str, WireTool]]:
    """The request, and the client's tools by the names under which the model is offered them."""
    wire = convert(body, Body)
    if wire.previous_response_id:
        raise ValueError("previous_response_id is not supported; send the whole conversation")
    items = [Item(role="system", content=wire.instructions)] if wire.instructions else []
    items += [Item(content=wire.input)] if isinstance(wire.input, str) else wire.input
    tools = [tool for entry in wire.tools or () for tool in entry.flattened()]
    choice = wire.tool_choice
    if isinstance(choice, dict) and "name" in choice:
        choice = named_choice(choice["name"])
    request = Request(
        messages=_messages(items),
        tools=tuple(tool.decoded() for tool in tools),
        model=wire.model,
        asked=picked(body, DECODING),
        max_tokens=wire.max_output_tokens,
        tool_choice=choice,
        parallel_calls=wire.parallel_tool_calls,
        output_format=_format(wire.text.format if wire.text else None),
        stream=bool(wire.stream),
    )
    return request, {_flat_name(tool.namespace, tool.name): tool for tool in tools}


def _messages(items: list[Item]) -> tuple[Message, ...]:
    """The items of one reply make one message.

    So do the opening instructions, since many chat templates take only one system message.
    """
    messages: list[Message] = []
    for message in map(Item.decoded, items):
        joins = message.role == "assistant" or (message.role == "system" and len(messages) == 1)
        if joins and messages and messages[-1].role == message.role:
            last = messages.pop()
            parts, calls = last.parts + message.parts, last.calls + message.calls
            message = Message(last.role, parts, last.reasoning + message.reasoning, calls)
        messages.append(message)
    return tuple(messages)


def _parts(content: str | list[Part] | None) -> tuple[str | Image, ...]:
    if content and isinstance(content, str):
        return (content,)
    return tuple(part.decoded() for part in content) if isinstance(content, list) else ()


def _flat_name(namespace: str | None, name: str) -> str:
    return f"{namespace}__{name}" if namespace else name


def _format(form: Json | None) -> Json | None:
    if not form or form.get("type") == "text":
        return None
    if form.get("type") == "json_schema":
        return {"type": "json_schema", "json_schema": picked(form, ["name", "schema", "strict"])}
    return form
