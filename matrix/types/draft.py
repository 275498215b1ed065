"""A reply while it arrives. A backend writes into it, and the gateway listens."""

from collections.abc import Callable
from dataclasses import dataclass, field
from secrets import token_hex

from matrix.types.chat import Call, Delta, Finish, Reply, Usage


@dataclass
class PartialCall:
    index: int | None
    id: str
    name: str
    arguments: list[str] = field(default_factory=list)


@dataclass
class Draft:
    hear: Callable[[Delta], None] = lambda delta: None
    hear_call: Callable[[str], None] = lambda arguments: None
    text: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    calls: list[PartialCall] = field(default_factory=list)
    finish: Finish | None = None  # None at the end means that the stream was dropped
    usage: Usage = field(default_factory=Usage)
    unparsed_calls: int = 0
    note: str = ""

    def say(self, text: str) -> None:
        self.text.append(text)
        self.hear(Delta("text", text))

    def think(self, text: str) -> None:
        self.reasoning.append(text)
        self.hear(Delta("reasoning", text))

    def call(self, name: str, arguments: str, id: str = "", index: int | None = None) -> None:
        """Add a call, or a further piece of one. Servers omit ids and reuse indexes."""
        call = next((known for known in reversed(self.calls) if known.index == index), None)
        if id and not (call and call.id == id):
            call = next((known for known in self.calls if known.id == id and not name), None)
        elif call and name and call.name and (not id or index is None):
            call = None if not id or _is_whole(call) else call
        elif call is None and not name and self.calls:
            call = self.calls[-1]
        if call is None:
            call = PartialCall(index, id, name)
            self.calls.append(call)
        call.name = call.name or name
        call.arguments.append(arguments)
        self.hear_call(arguments)

    def reply(self) -> Reply:
        calls = tuple(
            Call(call.id or f"call_{token_hex(6)}", call.name, "".join(call.arguments) or "{}")
            for call in self.calls
        )
        finish = self.finish or "stop"
        if finish in ("stop", "tool_calls"):
            finish = "tool_calls" if calls else "stop"
        text, reasoning = "".join(self.text), "".join(self.reasoning)
        return Reply(finish, text, reasoning, calls, self.usage, self.unparsed_calls, self.note)


def _is_whole(call: PartialCall) -> bool:
    return "".join(call.arguments).rstrip().endswith("}")
