"""Judge how sure it is that one arm leads another, for every sentence and table that says so."""

from math import ceil
from statistics import NormalDist
from types import SimpleNamespace
from typing import Literal, NamedTuple

Row = SimpleNamespace
Certainty = Literal["shown", "shown_here", "chance", "level", "undecided"]
"""`shown` is more than chance on tasks like these, and `shown_here` only on these very tasks.
`undecided` depends on missing cells."""

ALPHA, POWER = 0.05, 0.8
DIFFERENT = ("higher", "lower")


class Lead(NamedTuple):
    """The outcome of comparing two arms."""

    certainty: Certainty
    repeated: bool  # so "on these tasks" and "on tasks like these" are two questions
    more_tasks: int | None  # those that would probably settle it on tasks like these


def from_comparison(row: Row, comparisons: int = 1) -> Lead:
    """Read a row of `leads` or `compare`, whose outcomes allow for this many comparisons."""
    certainty: Certainty
    if row.outcome in DIFFERENT:
        certainty = "shown"
    elif row.these_outcome in DIFFERENT:
        certainty = "shown_here"
    elif "undecided" in (row.outcome, row.these_outcome):
        certainty = "undecided"
    else:
        certainty = _unproven(row)
    return Lead(certainty, row.these_p is not None, _more_tasks(row, comparisons))


def from_verdict(row: Row, rule: str, comparisons: int) -> Lead:
    """Read a row of `verdicts`, so that the lead never disagrees with the verdict."""
    lead = from_comparison(row, comparisons)
    unproven = lead._replace(certainty=_unproven(row))
    if row.verdict == "WITHHELD":
        return lead._replace(certainty="undecided")
    if rule == "greater" and row.verdict != "NULL":  # so no missing cell can take the lead away
        unproven = lead._replace(certainty="chance" if row.difference else "level")
        lead = unproven if lead.certainty == "undecided" else lead
    if row.sequential:
        tested = rule == "significant" or (row.p_holm < ALPHA and not row.missing)
        return lead._replace(certainty="shown") if tested and row.verdict != "NULL" else unproven
    if rule == "significant" and row.verdict == "NULL":
        only_here = row.these_outcome in DIFFERENT
        return lead._replace(certainty="shown_here") if only_here else unproven
    return lead


def _unproven(row: Row) -> Certainty:
    """Judge a difference that no test shows, and that missing cells may yet turn round."""
    # One cell moves the sum of the tasks' differences by 1 at most.
    if row.missing and abs(row.difference or 0) * row.tasks <= row.missing + 1e-9:
        return "undecided"
    return "chance" if row.difference else "level"


def _more_tasks(row: Row, comparisons: int) -> int | None:
    """Scale the row's estimate, which is for one comparison, to the stricter test of several."""
    if not row.more_tasks:
        return None
    z = NormalDist().inv_cdf
    z_single, z_corrected = (z(1 - ALPHA / (2 * count)) + z(POWER) for count in (1, comparisons))
    return int(ceil((row.tasks + row.more_tasks) * (z_corrected / z_single) ** 2) - row.tasks)
