"""The two ways in which arguments follow a tool's name. Most parsers need nothing else."""

import re
from functools import cached_property
from typing import Any

from matrix.parsing.literals import Literals, is_whole, literal
from matrix.parsing.schemas import from_text, parameters
from matrix.types.parser import Reading, Spot, Written

NAME = r"(?:functions\.)?(?P<name>[A-Za-z_][\w.-]{0,127})"
"""For an opening: the name of any tool, on offer or not."""

MORE_KEYS = re.compile(r"""\s*,\s*["'][\w-]+["']\s*:""")
MENTION = " `\"'"  # before a tag that a value only talks about
CLOSING_TAGS = re.compile(r"(?P<tags>(?:\s*+</[^<>\s]*+>?){0,4})\s*+(?P<last>\Z|<(?!/))?")
EDGE_NEWLINES = re.compile(r"\A\r?\n|\r?\n\Z")


def object_arguments(spot: Spot) -> Reading:
    """Read a call whose opening has the group `name`, and ends just before a JSON object."""
    reader = Literals(spot.text, spot.match.end(), spot.closer)
    arguments = as_arguments(reader.value())
    if MORE_KEYS.match(spot.text, reader.at):  # closed too early, so some would be dropped
        arguments = None
    return Reading(reader.at, [Written(spot.match["name"], arguments)])


def as_arguments(value: Any) -> dict[str, Any] | None:
    """A whole object, also one that was written inside a string."""
    if isinstance(value, str):
        value = literal(value or "{}")
    return value if isinstance(value, dict) and is_whole(value) else None


class TaggedArguments:
    """Arguments as a tag each, with bare values that take their types from the schema.

    `key` opens a value and has the group `key`; `close` ends it; `end` ends the call; `nested`
    begins a whole call inside a value. With `trim`, a newline at either edge is layout.
    """

    def __init__(
        self, *, key: str, close: str, end: str, nested: str = "(?!)", trim: bool = False
    ) -> None:
        self.key, self.close, self.end, self.nested, self.trim = key, close, end, nested, trim

    @cached_property
    def between(self) -> re.Pattern[str]:
        """What may follow a value. Any other closing tag, even half of one, ends the call too."""
        end = rf"{self.end}|(?=</[^<>\s]{{4}})"
        return re.compile(rf"\s*+(?:(?:{self.close})\s*+)*+(?:{self.key}|(?P<end>{end}))")

    @cached_property
    def stop(self) -> re.Pattern[str]:
        """Tags are data unless what comes after them fits the format."""
        key = self.key.replace("?P<key>", "")
        close = rf"(?:{self.close})(?=\s*+(?:{key}|{self.close}|{self.end}|</?[^<>\s]*+\s*\Z|\Z))"
        return re.compile(rf"(?P<close>{close})|(?P<nested>{self.nested})|{self.key}|{self.end}")

    def __call__(self, spot: Spot) -> Reading:
        name, at = spot.match["name"], spot.match.end()
        known = parameters(spot.tools.get(name))
        arguments: dict[str, Any] = {}
        while tag := self.between.match(spot.text, at):
            if tag["end"] is not None:
                return Reading(tag.end(), [Written(name, arguments)])
            arguments[tag["key"]] = None
            stop = self._value_end(spot, tag.end(), known.keys() - arguments)
            if stop is None:
                return Reading(len(spot.text), [Written(name, None)])
            text = spot.text[tag.end() : stop.start()]
            if self.trim:
                text = EDGE_NEWLINES.sub("", text)
            elif not stop["close"]:
                text = text.removesuffix("\n")
            arguments[tag["key"]] = from_text(text, known.get(tag["key"]))
            at = stop.end() if stop["close"] else stop.start()
        # Without its end a call may have lost arguments, unless there are no more to give.
        complete = name in spot.tools and bool(arguments) and known.keys() == arguments.keys()
        return Reading(at, [Written(name, arguments if complete else None)])

    def _value_end(self, spot: Spot, at: int, expected: set[str]) -> re.Match[str] | None:
        """The value's closing tag or, where that was left out, the tag that comes next."""
        inside_call = False
        likely = None  # the call's end if no closing tag follows, though prose comes after it
        for stop in self.stop.finditer(spot.text, at):
            is_end = not (stop["close"] or stop["nested"] or stop["key"])
            if inside_call or stop["nested"]:
                if likely:
                    break
                inside_call = not is_end
            elif stop["close"] or stop["key"] in expected:
                return stop
            elif is_end and spot.text[stop.start() - 1] not in MENTION:
                after = CLOSING_TAGS.match(spot.text, stop.end())
                if after and not re.search(self.close, after[0]):
                    if after["last"] is not None:
                        return stop
                    likely = likely or (stop if stop[0] and after["tags"] else None)
        return likely
