"""All parsers together, for one set of tools."""

import logging
import re
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple

from matrix import registry
from matrix.types.chat import Tool
from matrix.types.parser import Parser, Reading, Spot

log = logging.getLogger(__name__)

FENCE = r"```[\w+#-]{0,20}"
LAST_FENCE = re.compile(rf"{FENCE}\Z")
CLOSING_FENCE = re.compile(r"\s*+```")
REACH = 400  # how far before a call its wrappers are looked for


class Span(NamedTuple):
    """Where a call is in a text."""

    start: int
    body: int  # the end of its opening
    end: int


class Grammar:
    def __init__(self, names: tuple[str, ...]) -> None:
        any_tool = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
        self.openings: list[tuple[re.Pattern[str], Parser]] = []
        for parser in registry.parsers.values():
            try:
                opening = re.compile(parser.opening.replace("{tool}", f"(?:{any_tool})"))
                self.openings.append((opening, parser))
            except re.error as error:
                _report(parser.name, f"its opening is not a regular expression: {error}")
        wrappers = {wrapper for _, parser in self.openings for wrapper in parser.wrappers}
        self.wrappers = tuple(sorted(wrappers, key=lambda wrapper: (-len(wrapper), wrapper)))

    @cached_property
    def closer(self) -> re.Pattern[str]:
        markers = "|".join(re.escape(wrapper.removesuffix(">")) for wrapper in self.wrappers)
        return re.compile(rf"\s*+(?:```|{markers})")

    @cached_property
    def trail(self) -> re.Pattern[str]:
        """What clings to the end of a call: spare brackets, and markers whole or broken."""
        markers = "|".join(re.escape(one) for one in self.wrappers if one[0] in "<[")
        return re.compile(rf"(?:\s*+(?:[\]}},;]|{markers}|</[\w:]*+>?))*+")

    def read(
        self, parser: Parser, match: re.Match[str], tools: Mapping[str, Tool], wrapped: bool
    ) -> Reading:
        """A parser that raises loses this one reading."""
        try:
            return parser.read(Spot(match.string, match, tools, wrapped, self.closer))
        except Exception as error:
            _report(parser.name, repr(error))
            return Reading(match.end())

    def wrapped(self, text: str, at: int) -> bool:
        """Whether a wrapper comes just before, perhaps with a fence or a list's bracket."""
        before = text[max(at - 80, 0) : at].rstrip("[ \t\r\n")
        if before.endswith(("```", "```json")):
            before = before.rpartition("```")[0].rstrip()
        return before.endswith(self.wrappers)

    def widen(self, text: str, spans: list[Span]) -> list[tuple[int, int]]:
        """Stretch the calls' spans over their wrappers and fences."""
        widened: list[tuple[int, int]] = []
        floor, fenced = 0, False
        for start, body, end in spans:
            lead = self._lead(text, max(start, floor), floor)
            fenced = fenced or "```" in text[lead:body]
            end = self._past_trail(text, end)
            if fenced and (fence := CLOSING_FENCE.match(text, end)):
                end, fenced = self._past_trail(text, fence.end()), False
            widened.append((lead, end))
            floor = end
        return widened

    def _lead(self, text: str, start: int, floor: int) -> int:
        in_fence = text.count("```", floor, start) % 2  # or else the last fence closes a listing
        offset = max(floor, start - REACH)
        before = text[offset:start]
        while bare := before.rstrip():
            if in_fence and (fence := LAST_FENCE.search(bare)):
                before, in_fence = bare[: fence.start()], False
            elif bare.endswith(markers := (*self.wrappers, "[", "{")):
                before = bare.removesuffix(next(filter(bare.endswith, markers)))
            else:
                break
        return offset + len(before)

    def _past_trail(self, text: str, at: int) -> int:
        trail = self.trail.match(text, at)
        return trail.end() if trail else at


@lru_cache(maxsize=32)
def grammar(names: tuple[str, ...]) -> Grammar:
    return Grammar(names)


@lru_cache(maxsize=32)
def _report(parser: str, error: str) -> None:
    """Said once, however many replies meet the same fault."""
    log.warning("parser %s failed: %s", parser, error)
