"""Finds the tokens that Ollama generated and never sent: a tool call that it could not parse.

Each piece of its stream is one token, unless the server held some back to see what followed. So
the count of output tokens is set against the most that the pieces can have held. A doubt counts
for the model, which makes the number of such calls a lower bound.
"""

import re

from matrix import Draft

# Tokens that no ordinary reply shows.
UNSEEN = 6  # the end of the turn, the space before it, and an empty thinking block
THINKING_TAGS = 4  # further ones, where a model spells its tags in several tokens
HARMONY_HEADERS = 8

MAY_OPEN_A_TAG = re.compile(r"[<\[{`#]")
ONE_TOKEN = re.compile(r" ?[A-Za-z]+|[!-~]")


def tokens(draft: Draft, family: str) -> int:
    """How many tokens are unaccounted for, or 0 if an ordinary reply could be short of as many."""
    shown = sum(map(_most_tokens, draft.text + draft.reasoning))
    missing = (draft.usage.completion_tokens or 0) - shown
    usual = UNSEEN + THINKING_TAGS * bool(draft.reasoning)
    usual += HARMONY_HEADERS * (family in ("gptoss", "gpt-oss"))
    return missing if missing > usual else 0


def _most_tokens(piece: str) -> int:
    if ONE_TOKEN.fullmatch(piece):
        return 1
    if not piece.isascii():  # bytes wait until they make a character
        return len(piece.encode())
    if tag := MAY_OPEN_A_TAG.search(piece):
        return len(piece) - tag.start() + 1
    held = piece[: len(piece) - len(piece.lstrip())]  # white space waits for what follows it
    return 1 + len(re.findall(r"\n| +|\s", held))
