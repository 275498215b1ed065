"""Find the lines of old tests in which a commit changes a value.

An agent that is told only that such a test must fail could not guess what it expects now.
"""

import difflib
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from matrix.suite.change import Change, read_source
from matrix.suite.interface import IMPORT, STRING, without_comments

VALUE = re.compile(rf"{STRING.pattern}|-?\b\d[\w.]*|\b(?i:true|false|none|null|nil|undefined)\b")
MAX_LINE_LENGTH = 200
MAX_HUNK_LINES = 40  # a longer run of changed lines is a rewrite, whose lines have no partners


class ChangedLine(NamedTuple):
    """A line of a test, before and after the commit."""

    old: str
    new: str


def find(change: Change, outdated_tests: Iterable[str]) -> list[ChangedLine]:
    """List the changed lines in these tests' own files, or else in others, such as snapshots."""
    suites = {test.partition(": ")[0] for test in outdated_tests}
    own_files = [name for name in change.changed_tests if name in suites]
    return _in_files(change, own_files) or _in_files(change, change.changed_tests)


def _in_files(change: Change, names: list[str]) -> list[ChangedLine]:
    """List the changed lines whose values differ, but for any that the fix has too."""
    fix = "\n".join(change.added_code.values())
    found = (
        line
        for name in names
        for line in _changed_lines(
            *(_lines(name, read_source(tree / name)) for tree in (change.before, change.after))
        )
        if _values(line.old) != _values(line.new) and line.new not in fix
    )
    return list(dict.fromkeys(found))


def _changed_lines(old: list[str], new: list[str]) -> Iterator[ChangedLine]:
    """Pair each line that is gone with the most similar one in its place, if any is similar."""
    hunks = difflib.SequenceMatcher(None, old, new).get_opcodes()
    for kind, start, end, new_start, new_end in hunks:
        if kind != "replace" or end - start > MAX_HUNK_LINES:
            continue
        added = new[new_start:new_end][:MAX_HUNK_LINES]
        for line in old[start:end]:
            for partner in difflib.get_close_matches(line, added, n=1):
                added.remove(partner)
                yield ChangedLine(line, partner)


def _lines(name: str, source: str) -> list[str]:
    lines = (line.strip() for line in IMPORT.sub("", without_comments(name, source)).splitlines())
    return [line for line in lines if 0 < len(line) <= MAX_LINE_LENGTH]


def _values(line: str) -> list[str]:
    """List the strings, numbers and constants of a line. The kind of quotes makes no difference."""
    return [value.strip("\"'`") for value in VALUE.findall(line)]
