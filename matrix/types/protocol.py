"""Define the `protocol` config group: a decision rule that is declared before any results."""

from typing import Literal

from msgspec import Struct

from matrix.types.plugin import Choice

Direction = Literal["higher", "lower"]


class Comparison(Struct, frozen=True, forbid_unknown_fields=True):
    """A further pair of arms to compare, named like a protocol's own subject and baseline."""

    subject: str
    baseline: str


class Protocol(Struct, frozen=True, omit_defaults=True):
    """Which arms a sweep compares, on what, and what it takes for the claim to be supported."""

    question: str | None = None
    """What the sweep is to answer. It is the title of the report."""
    subject: str | None = None
    """The arm that is claimed to be better: its name, or a value such as its model."""
    baseline: str | None = None
    """The arm that the subject is compared with, named in the same way. If both name a model that
    ran under three clients, they are compared client by client, in three pairs."""
    comparisons: tuple[Comparison, ...] = ()
    """Further pairs. Holm's correction covers all pairs together."""
    primary: str = "passed"
    """What the verdict is about: `passed`, `score`, or any metric."""
    direction: Direction | None = None
    """Whether a higher or lower `primary` is better. By default, what the metric declares."""
    rule: Literal["significant", "greater"] = "significant"
    """Whether the difference must pass a statistical test, or only exceed the margin."""
    scope: Literal["similar_tasks", "these_tasks"] = "similar_tasks"
    """Whether that test is about tasks like the sweep's, or about exactly the sweep's tasks."""
    margin: float = 0
    """The lead that the subject needs, in `primary`'s unit. Below 0, the loss it may have."""
    tiebreak: tuple[str, ...] = ()
    """Metrics that break a tie, in order. Each may have a direction, as in `tool_calls higher`."""
    tiers: dict[str, str | float] = {}
    """The pass rate from which each named tier starts, written as 26/30, 0.4 or 40%. By default an
    arm is `reliable` from 26/30, `sometimes` from 12/30, and otherwise `fails`."""
    stop_early: bool = False
    """Whether to skip the cells that can no longer change a verdict or a tier. Like `find_best`,
    it must be on from the first cell. Switch it off to run the skipped cells."""
    seed: int = 0
    """The seed of the order in which `stop_early` and `find_best` take the tasks."""
    find_best: bool = False
    """Whether to run only the cells that it takes to name the best arm."""
    within: float = 0.05
    """How far behind the best the arm that `find_best` names may be. 5 points are 0.05."""
    policy: Choice | None = None
    """A policy plugin that picks the cells, with its options."""

    @property
    def chosen_policy(self) -> Choice | None:
        """Return the policy that picks the cells, or None if all of them run."""
        if self.stop_early or self.find_best:
            return {"name": "stop_early" if self.stop_early else "find_best"}
        return self.policy
