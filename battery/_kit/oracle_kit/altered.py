"""Make wrong values that look like right ones."""

import cmath
import os
from collections.abc import Callable

SCALARS = (bool, int, float, complex, str, bytes, type(None))
PLAIN = (*SCALARS, list, tuple, dict, set, frozenset)
ALPHABETS = ("0123456789", "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ")

MakeWrong = Callable[[object], object]


def below(limit: int) -> int:
    """Return a random number from 0 up to `limit`, without touching the state of `random`."""
    return int.from_bytes(os.urandom(8), "big") % limit


def new_number() -> str:
    """Return a random number of 15 digits, by which a decoy is known."""
    return str(10**14 + below(9 * 10**14))


def altered(value: object) -> object:
    """Return a value that differs from this one, and has its type and shape if that is plain."""
    kind = type(value)
    if kind is bool:
        return not value
    if kind is int:
        return value + (1 + below(9)) * (-1 if value > 9 and below(2) else 1)
    if kind in (float, complex):
        return value * (2 + below(3)) if value and cmath.isfinite(value) else kind(1)
    if kind is bytes:
        return altered(value.decode("latin-1")).encode("latin-1")
    if kind is str:
        at = below(len(value) or 1)
        old = value[at : at + 1].lower()
        others = [c for c in value[:200] if c.isalnum() and c.lower() != old]
        others = others or [c for c in "ab" if c != old]
        return value[:at] + others[below(len(others))] + value[at + 1 :]
    if kind in (list, tuple):
        items = list(value) or [0]
        at = below(len(items))
        return kind([*items[:at], altered(items[at]), *items[at + 1 :]])
    if kind is dict:
        key = list(value)[below(len(value))] if value else "a"
        return value | {key: altered(value.get(key))}
    if kind in (set, frozenset):
        return value | {below(2**40)}
    return os.urandom(4).hex()


def altered_throughout(value: object) -> object:
    """Return a value that differs from this one in each of its parts.

    A project's own `==` may rightly ignore one part, as a version ignores its build number.
    """
    kind = type(value)
    if kind is bytes:
        return altered_throughout(value.decode("latin-1")).encode("latin-1")
    if kind is str:
        step = 1 + below(9)
        shifted = "".join(alphabet[step:] + alphabet[:step] for alphabet in ALPHABETS)
        if (text := value.translate(str.maketrans("".join(ALPHABETS), shifted))) != value:
            return text
    if kind in (list, tuple) and value:
        return kind(map(altered_throughout, value))
    if kind is dict and value:
        return {key: altered_throughout(item) for key, item in value.items()}
    return altered(value)
