"""Define the errors that users see as a line or two, with no traceback."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

MAX_CHOICES_LISTED = 16


class BadInput(Exception):
    """An error that the user must fix. The command prints it and exits with status 2."""


def unknown(kind: str, name: str, choices: Iterable[str], advice: str = "") -> BadInput:
    """Return the error for a name that is not among the choices, suggesting the closest.

    `advice` is added if none is close, and there are too many to list.
    """
    known = sorted(set(choices))
    message = f"unknown {kind} {name!r}"
    if not known:
        return BadInput(f"{message}; there is none to choose from")
    if "," in name and {part.strip() for part in name.split(",")} <= {*known}:
        return BadInput(f"{message}; in a file, several go in brackets: [{name}]")
    # Difflib alone would take `llama.cpp` for `ollama`, and not for `llama_server`.
    same_start = [choice for choice in known if _first_word(choice) == _first_word(name)]
    close = same_start if len(same_start) == 1 else get_close_matches(name, known, n=1)
    close = close or [choice for choice in known if name in choice]
    message += f"; did you mean {close[0]!r}?" if close else "."
    if len(known) <= MAX_CHOICES_LISTED and known != close:
        message += f" Choices: {', '.join(known)}."
    elif advice and not close:
        message += f" {advice}."
    return BadInput(message)


def _first_word(name: str) -> str:
    return re.split(r"[\W_]", name)[0]
