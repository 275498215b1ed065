"""Test in stages whether one arm's mean is above another's, for `protocol.stop_early`.

It sees one difference for each task, from -1 to 1, in an order that was fixed before any result.
docs/methods/statistics.md gives the error rates that its constants were chosen for.
"""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from matrix.stats.task_order import tasks_per_look

Floats = NDArray[np.float64]

NORMAL = NormalDist()
ALPHA = 0.05  # shared by both directions of all comparisons
# O'Brien and Fleming's bounds: before the last look, z must reach the usual value times this
# factor, over the root of the share of tasks that have run.
EARLY_FACTOR = 1.12
EARLY_SHARE = 1 / 18  # of the error budget: a p below this share settles it at any look
FUTILE_FROM = 0.2  # the share of tasks from which a hopeless comparison stops
FUTILE_BELOW = 0.04  # its chance to be supported in the end, if the trend goes on
GRID = np.arange(-999, 1000) / 1000  # the means that the interval is made of


class Look(NamedTuple):
    """The test's result at the look that decides, or else at the latest."""

    side: int | None = None  # 1 supported, -1 refuted, 0 not shown; None while it could change
    tasks: int | None = None  # how many it saw; None before the first look
    low: float | None = None
    high: float | None = None
    p: float | None = None  # two-sided, and not yet corrected for the number of comparisons


def decide(
    worst: Sequence[float], best: Sequence[float], planned: int, margin: float, comparisons: int
) -> Look:
    """Test the tasks that have run, of `planned` in all.

    `worst` and `best` are their differences, with missing cells counted against the subject and
    for it. A verdict must hold for both.
    """
    step, level = tasks_per_look(planned), ALPHA / 2 / comparisons
    looks = [tasks for tasks in (*range(step, planned, step), planned) if tasks <= len(worst)]
    if not looks:
        return Look()
    side: int | None = None
    for tasks in looks:
        fills, share = np.array([worst[:tasks], best[:tasks]]), tasks / planned
        above = _z(fills, [margin, max(margin, 0)]).max(1)  # what is better is also no worse
        below = _z(-fills, [abs(margin)])
        bound = _bound(level, share)
        if max(above.min(), below.min()) >= bound:
            side = 1 if above.min() >= bound else -1
            break
    else:
        # Only the latest look counts here, so arms that run on for another question can still win.
        is_hopeless = _is_futile(above.max(), level, share) and above.max() < bound
        if is_hopeless and below.max() < bound and not _is_near(below.min(), level, share):
            side = 0
    means = np.union1d(GRID, [margin, abs(margin)])
    low, high = (sign * _lowest_mean(sign * fills, means, bound) for sign in (1, -1))
    return Look(side, tasks, low, high, min(1, 2 * _p(max(above.min(), below.min()), share)))


def _z(fills: Floats, means: Sequence[float] | Floats) -> Floats:
    """Return how far each row of differences lies above each mean, in standard errors.

    This is Tango's score statistic, whose variance is that which the tested mean implies. The
    variance that was observed would be 0 when the arms agree on every task, and prove any margin.
    """
    mean, tasks = np.asarray(means, dtype=float), fills.shape[1]
    gains, losses = ((np.maximum(sign * fills, 0) ** 2).mean(1, keepdims=True) for sign in (1, -1))
    half = (gains + losses - (2 - gains + losses) * mean) / 4
    loss_rate = half + np.sqrt(np.maximum(half**2 + losses * mean * (1 - mean) / 2, 0))
    variance = np.maximum(2 * loss_rate + mean * (1 - mean), 1e-12)
    # A correction for continuity: half a typical difference, or the finest one if that is less.
    # Against any mean but 0 the sum is skewed, and needs a whole task.
    sizes = np.abs(fills)
    typical = (gains + losses) / np.maximum(sizes.mean(1, keepdims=True), 1e-12)
    finest = sizes.min(1, keepdims=True, where=sizes > 0, initial=1)
    correction = np.where(mean == 0, np.minimum(typical / 2, finest), 1)
    lead = fills.sum(1, keepdims=True) - tasks * mean
    z = (lead - correction) / np.sqrt(tasks * variance)
    # Few differing tasks can show no more than their exact chance of all going one way.
    surest = [[-NORMAL.inv_cdf(0.5**flips)] for flips in np.count_nonzero(fills, 1).clip(1, 1000)]
    capped: Floats = np.where(mean == 0, np.minimum(z, surest), z)
    return capped


def _bound(level: float, share: float) -> float:
    """Return the z that a verdict needs when this share of the tasks has run."""
    usual = -NORMAL.inv_cdf(level)
    if share == 1:
        return usual
    return min(EARLY_FACTOR * usual / sqrt(share), -NORMAL.inv_cdf(level * EARLY_SHARE))


def _p(z: float, share: float) -> float:
    """Return the smallest level at which z reaches `_bound`."""
    if share == 1:
        return NORMAL.cdf(-z)
    return min(NORMAL.cdf(-z * sqrt(share) / EARLY_FACTOR), NORMAL.cdf(-z) / EARLY_SHARE)


def _is_futile(z: float, level: float, share: float) -> bool:
    """Tell whether the last look is past, or is unlikely to support the claim."""
    if share == 1:
        return True
    chance = NORMAL.cdf((z - _bound(level, 1) * sqrt(share)) / sqrt(1 - share))
    return share >= FUTILE_FROM and chance < FUTILE_BELOW


def _is_near(z: float, level: float, share: float) -> bool:
    """Tell whether the trend would reach a verdict by half of the tasks, and is worth a wait."""
    return share < 0.5 and z * sqrt(0.5 / share) >= _bound(level, 0.5)


def _lowest_mean(fills: Floats, means: Floats, bound: float) -> float:
    """Return the first of the sorted means above all that the differences are shown to exceed."""
    [exceeded] = np.nonzero(_z(fills, means).min(0) >= bound)
    return float(np.append(means, 1)[exceeded[-1] + 1]) if exceeded.size else -1.0
