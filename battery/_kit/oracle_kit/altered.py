"""Make wrong values that look like right ones."""

import cmath
import os

SCALARS = (bool, int, float, complex, str, bytes, type(None))
PLAIN = (*SCALARS, list, tuple, dict, set, frozenset)
ALPHABETS = ("0123456789", "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ")


def below(limit: int) -> int:
    """Return a random number from 0 up to `limit`, without touching the state of `random`."""
    return int.from_bytes(os.urandom(8), "big") % limit


def new_number() -> str:
    """Return a random number of 15 digits, by which a decoy is known."""
    return str(10**14 + below(9 * 10**14))


def altered(value: object) -> object:
    """Return a value that differs from this one, and has its type and shape if that is plain.

    Each part differs, since a project's own `==` may rightly ignore one, such as a build number.
    """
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
        step = 1 + below(9)
        shifted = "".join(alphabet[step:] + alphabet[:step] for alphabet in ALPHABETS)
        text = value.translate(str.maketrans("".join(ALPHABETS), shifted))
        return text if text != value else "a" + value[1:]
    if kind in (list, tuple):
        return kind(map(altered, value or [0]))
    if kind is dict:
        return {key: altered(item) for key, item in (value or {"a": None}).items()}
    if kind in (set, frozenset):
        return value | {below(2**40)}
    return os.urandom(4).hex()
