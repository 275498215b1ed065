"""A decision rule, declared before the numbers exist."""

from typing import Literal

from msgspec import Struct

Direction = Literal["higher", "lower"]


class Comparison(Struct, frozen=True, forbid_unknown_fields=True):
    subject: str
    baseline: str


class Protocol(Struct, frozen=True, omit_defaults=True):
    question: str | None = None
    subject: str | None = None  # an arm's name, or a value that picks it, such as its model
    baseline: str | None = None
    comparisons: tuple[Comparison, ...] = ()  # further ones; Holm's correction covers them all
    primary: str = "passed"  # or score, or any metric
    direction: Direction | None = None  # which is better; None: as the metric itself says
    rule: Literal["significant", "greater"] = "significant"
    scope: Literal["similar_tasks", "these_tasks"] = "similar_tasks"  # what `significant` is about
    margin: float = 0  # in the primary metric's unit; below 0, "no worse by more than this"
    tiebreak: tuple[str, ...] = ()  # metrics, each of which may be followed by a direction
    tiers: dict[str, str | float] = {}  # the pass rate from which each holds: 26/30, 0.4 or 40%
    stop_early: bool = False
    seed: int = 0  # of the order in which stop_early takes the tasks
