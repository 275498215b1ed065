"""A number measured from a cell's evidence."""

from collections.abc import Callable
from typing import Literal, overload

from msgspec import Struct

from matrix.types.episode import Episode

Better = Literal["higher", "lower"] | None
Measure = Callable[[Episode], float | None]


class Metric(Struct, frozen=True):
    name: str  # of its column in `cells`
    definition: str
    measure: Measure  # None is unknown
    better: Better = None  # which way it ranks arms, if it does

    def __call__(self, episode: Episode) -> float | None:
        return self.measure(episode)


@overload
def metric(measure: Measure, /) -> Metric: ...
@overload
def metric(*, better: Better = None) -> Callable[[Measure], Metric]: ...
def metric(
    measure: Measure | None = None, /, *, better: Better = None
) -> Metric | Callable[[Measure], Metric]:
    """Make a metric of a function. The first line of its docstring is its definition."""
    if better not in ("higher", "lower", None):
        raise ValueError(f"better={better!r}: expected 'higher', 'lower' or None")

    def make(measure: Measure) -> Metric:
        definition = (measure.__doc__ or "").strip().partition("\n")[0]
        return Metric(measure.__name__, definition, measure, better)

    return make(measure) if measure else make
