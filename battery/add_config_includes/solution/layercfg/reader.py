import re
from pathlib import Path
from typing import NamedTuple

from .errors import ConfigError

SECTION = re.compile(r"\[(\w+)\]")
INCLUDE = re.compile(r"@include(\??)\s+(.+)")
ASSIGNMENT = re.compile(r"(\w+)\s*=\s*(.*)")


class Entry(NamedTuple):
    text: str
    path: Path
    line: int


def read_entries(path, section="main", reading=frozenset()):
    """The entries of a file by "section.key", with their references not yet expanded."""
    entries = {}
    reading = reading | {path.resolve()}
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        line = line.strip()
        if not line or line.startswith("#"):
            continue
        if match := SECTION.fullmatch(line):
            section = match[1]
        elif match := ASSIGNMENT.fullmatch(line):
            entries[f"{section}.{match[1]}"] = Entry(match[2], path, number)
        elif match := INCLUDE.fullmatch(line):
            included = path.parent / match[2]
            if included.resolve() in reading:
                raise ConfigError(f"{match[2]} includes itself", path, number)
            if included.is_file():
                entries.update(read_entries(included, section, reading))
            elif not match[1]:
                raise ConfigError(f"{match[2]} does not exist", path, number)
        else:
            raise ConfigError(f"cannot read {line!r}", path, number)
    return entries
