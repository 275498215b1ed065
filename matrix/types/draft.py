"""A reply while it arrives. A backend writes into it, and the gateway listens."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from secrets import token_hex
from typing import Any

import msgspec

from matrix.types.chat import Call, Delta, Finish, Refusal, Reply, Usage


@dataclass
class PartialCall:
    index: int | None
    id: str
    name: str
    arguments: list[str] = field(default_factory=list)

    def is_whole(self) -> bool:
        return is_object("".join(self.arguments))

    def is_followed_by(self, name: str, arguments: str, id: str) -> bool:
        """Whether a piece opens the next call. Some servers name the tool in every piece."""
        if not (name and self.name):
            return False
        if name != self.name or (id and self.id and id != self.id):
            return True
        if id:
            return self.is_whole()
        # Nothing tells the two apart but their JSON.
        opens = not arguments or re.match(r'\{\s*"\w+"\s*:', arguments)
        so_far = "".join(self.arguments).rstrip()
        return self.is_whole() or bool(opens and so_far and so_far[-1] not in ":[,")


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
        call = self._latest(id, index)
        if call is None or call.is_followed_by(name, arguments, id):
            call = PartialCall(index, id, name)
            self.calls.append(call)
        call.id, call.name = call.id or id, call.name or name
        call.arguments.append(arguments)
        self.hear_call(arguments)

    def _latest(self, id: str, index: int | None) -> PartialCall | None:
        """The call that a piece would continue."""
        placed = [call for call in reversed(self.calls) if index is None or call.index == index]
        return next((call for call in placed if id and call.id == id), next(iter(placed), None))

    def require_finish(self) -> None:
        if self.finish is None:
            raise Refusal("server", "the stream ended without a finish reason")

    def reply(self) -> Reply:
        """What has arrived so far."""
        by_id: dict[str, Call] = {}
        for call in self.calls:
            if call.id in by_id and not any(call.arguments):
                continue  # a last piece that only named its call again
            id = call.id if call.id and call.id not in by_id else f"call_{token_hex(6)}"
            by_id[id] = Call(id, call.name, "".join(call.arguments) or "{}")
        calls = tuple(by_id.values())
        finish = self.finish or "stop"
        if finish in ("stop", "tool_calls"):
            finish = "tool_calls" if calls else "stop"
        text, reasoning = "".join(self.text), "".join(self.reasoning)
        return Reply(finish, text, reasoning, calls, self.usage, self.unparsed_calls, self.note)


def is_object(arguments: str) -> bool:
    """Whether the text is a JSON object that any server's parser would take."""
    try:
        msgspec.json.decode(arguments, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return False
    return True
