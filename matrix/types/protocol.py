"""A decision rule, declared before the numbers exist."""

from typing import Literal

from msgspec import Struct


class Protocol(Struct, frozen=True, omit_defaults=True):
    question: str | None = None
    subject: str | None = None  # arm names
    baseline: str | None = None
    primary: str = "passed"  # or score, or any metric
    rule: Literal["significant", "greater"] = "significant"
    margin: float = 0
    tiebreak: tuple[str, ...] = ()
    stop_early: bool = False
