"""What a dialect is, and the JSON handling that all of them share."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

import msgspec

from matrix.types.chat import Delta, Refusal, RefusalKind, Reply, Request, wrapped

Json = dict[str, Any]

STATUS: dict[RefusalKind, int] = {"server": 502, "forbidden": 403}  # any other is a 400

encode = msgspec.json.encode


class Dialect(ABC):
    """One request in one wire format, and the reply to it."""

    stream_type: ClassVar[str] = "text/event-stream"
    overflow: ClassVar[str]  # the words by which this dialect's clients know an overflow
    streams_overflow: ClassVar[bool] = False  # they know it only as an event of a stream

    request: Request

    @abstractmethod
    def __init__(self, body: Json) -> None:
        """Decode the request, or raise ValueError."""

    @abstractmethod
    def whole(self, reply: Reply) -> Json:
        """The reply to a request that is not streamed."""

    @classmethod
    @abstractmethod
    def error(cls, refusal: Refusal) -> Json:
        """The body of an HTTP error."""

    def opening(self) -> bytes:
        return b""

    @abstractmethod
    def delta(self, delta: Delta) -> bytes: ...

    @abstractmethod
    def closing(self, reply: Reply) -> bytes:
        """The calls, the finish and the counts. Text and reasoning have gone before."""

    @abstractmethod
    def failure(self, refusal: Refusal) -> bytes:
        """The end of a stream that had begun when the request was refused."""

    @abstractmethod
    def keep_alive(self) -> bytes:
        """An event that adds nothing. Some clients' idle timers ignore mere comments."""

    @classmethod
    def words(cls, refusal: Refusal) -> str:
        overflow = refusal.kind == "overflow"
        return f"{cls.overflow}: {refusal.message}" if overflow else refusal.message


def decode(text: bytes | str) -> Json:
    """A JSON object. Half a surrogate pair, as left where a client cut a text, becomes U+FFFD."""
    try:
        return msgspec.json.decode(text, type=Json)
    except msgspec.DecodeError:
        halves = json.dumps(json.loads(text), ensure_ascii=False).encode("utf-16", "surrogatepass")
        return msgspec.json.decode(halves.decode("utf-16", "replace"), type=Json)


def as_object(arguments: str) -> Json:
    """A call's arguments, for a format that has no way to carry broken ones."""
    try:
        return decode(arguments)
    except (ValueError, RecursionError):
        return wrapped(arguments)


def as_text(arguments: str | Json | None) -> str:
    return arguments if isinstance(arguments, str) else encode(arguments or {}).decode()


def picked(body: Json, keys: Iterable[str]) -> Json:
    return {key: body[key] for key in keys if body.get(key) is not None}


def left_out(kind: str) -> str:
    """What stands in a prompt for content that no backend takes, such as a PDF or a sound."""
    return f"[{kind} left out]"


def schema_format(schema: Json) -> Json:
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}


def named_choice(name: str) -> Json:
    return {"type": "function", "function": {"name": name}}


def event(kind: str, /, **fields: Any) -> bytes:
    """A server-sent event that repeats its name as its `type`."""
    return b"event: %b\ndata: %b\n\n" % (kind.encode(), encode({"type": kind, **fields}))
