import re
from typing import NamedTuple

from .errors import ConfigError

SECTION = re.compile(r"\[(\w+)\]")
ASSIGNMENT = re.compile(r"(\w+)\s*=\s*(.*)")


class Entry(NamedTuple):
    text: str
    line: int


def read_entries(path):
    """The entries of a file by "section.key", with their references not yet expanded."""
    entries = {}
    section = "main"
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        line = line.strip()
        if not line or line.startswith("#"):
            continue
        if match := SECTION.fullmatch(line):
            section = match[1]
        elif match := ASSIGNMENT.fullmatch(line):
            entries[f"{section}.{match[1]}"] = Entry(match[2], number)
        else:
            raise ConfigError(f"cannot read {line!r}", path, number)
    return entries
