"""The errors that users see: a line or two, and no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class BadInput(Exception):
    """Something that the user must mend. The command exits with status 2."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> BadInput:
    """The error for a name that does not exist, with the nearest one that does."""
    known = sorted(set(choices))
    if not known:
        return BadInput(f"unknown {kind} {name!r}; there is none to choose from")
    nearest = get_close_matches(name, known, n=1, cutoff=0)[0]
    listed = f" Choices: {', '.join(known)}." if 1 < len(known) <= 12 else ""
    return BadInput(f"unknown {kind} {name!r}; did you mean {nearest!r}?{listed}")
