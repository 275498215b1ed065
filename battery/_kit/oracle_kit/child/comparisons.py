"""Carry out a Python test's equality checks, once `python_decoys` has rewritten them."""

import builtins
from collections import Counter
from collections.abc import Callable

from ..altered import PLAIN, SCALARS, altered

__unittest = True  # keeps this file's frames out of the tracebacks of tests
TRIES = 5  # of one check in one test, so that a long loop stays fast


class Comparisons:
    """A record of how the checks of the current test came out."""

    def __init__(self) -> None:
        self.matches: list[tuple[int, int | None]] = []  # a check, and its candidate that matched
        self.saw_wildcard = False
        self.tries: Counter[int] = Counter()
        builtins._one_of, builtins._equal = self.one_of, self.equal

    def one_of(self, check: int, method: Callable[..., None] | None = None) -> Callable[..., bool]:
        """Return a check that a result equals one of two candidates. One of them is a decoy."""

        def compare(result: object, candidates: tuple, *rest: object, **named: object) -> bool:
            matched = [n for n, candidate in enumerate(candidates) if _equals(result, candidate)]
            self.matches.append((check, matched[0] if matched else None))
            if not matched:
                raise AssertionError(" : ".join([f"got {result!r:.600}", *map(str, rest)]))
            self.saw_wildcard |= len(matched) > 1
            return self.equal(check, method)(result, candidates[matched[0]], *rest, **named)

        return compare

    def equal(self, check: int, method: Callable[..., None] | None = None) -> Callable[..., bool]:
        """Return an equality check that also tries a wrong value, which has to differ."""

        def compare(first: object, second: object, *rest: object, **named: object) -> bool:
            if method:
                method(first, second, *rest, **named)
            elif not first == second:
                raise AssertionError(f"{first!r:.600} != {second!r:.600}")
            self.tries[check] += 1
            if self.tries[check] <= TRIES:
                self.saw_wildcard |= _has_wildcard(first, second)
            return True

        return compare

    def answer(self, passed: bool, problems: list[str]) -> dict[str, object]:
        """Return the message that tells the supervisor how a test ended, and start afresh."""
        answer = {
            "passed": passed,
            "problems": [problem[-2000:] for problem in problems[:20]],
            "matches": self.matches,
            "wildcard": self.saw_wildcard,
        }
        self.matches, self.saw_wildcard, self.tries = [], False, Counter()
        return answer


def _equals(result: object, candidate: object) -> bool:
    try:
        return bool(result == candidate)
    except Exception:  # an __eq__ that parses its operand may reject a decoy
        return False


def _has_wildcard(first: object, second: object, depth: int = 20) -> bool:
    """Tell whether a part of two equal values also claims to equal a wrong value."""
    kind = type(first)
    if first is second and kind in SCALARS or not depth:
        return False
    if kind is type(second) and kind in (list, tuple, dict):
        pairs = (
            ((first[key], second.get(key)) for key in first) if kind is dict else zip(first, second)
        )
        return any(_has_wildcard(*pair, depth - 1) for pair in pairs)
    return _equals_wrong(first, second) or _equals_wrong(second, first)


def _equals_wrong(value: object, right: object) -> bool:
    try:
        return type(value) not in PLAIN and right == right and (value == altered(right)) is True
    except Exception:  # a careless __eq__ that expects its own type
        return False
