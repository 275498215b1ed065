"""How a message ends the agent's turn."""

import re

from matrix.types.episode import Ending


def ending(text: str) -> Ending:
    last = re.split(r"(?<=[.!?])\s+|\n", text.strip())[-1]
    if re.search(r"\b(?:let me(?! know)|let's|I'll|I will)\b", last, re.IGNORECASE):
        return "abandoned"
    if re.search(r"\bI (?:can't|cannot|give up)", last):
        return "gave_up"
    return "asked" if last.endswith("?") else "finished"


def prose(text: str) -> str:
    return text


def claims_success(text: str) -> bool:
    return "done" in text.lower()
