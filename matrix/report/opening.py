"""Write the first lines of a report, and the last of a run.

They say who is ahead on these tasks, whether that is more than chance, and if not, how much more
would settle it. They are plain text, for a reader who knows no statistics.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from matrix.report import leads
from matrix.report.leads import Lead, Row
from matrix.report.number_format import amount, change, p_value, percent
from matrix.util.text import listing, plural

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Rows = Callable[[str], list[Row]]
"""Returns one sweep's rows of a view, given the view's name."""

MOST_PAIRS = 6  # of a protocol, that are put into words
TOO_MANY_TASKS = 1000


class Statement(NamedTuple):
    """A paragraph. Its `headline` is stressed, and follows the `intro` if there is one."""

    headline: str
    detail: str = ""
    intro: str = ""
    counts: tuple[tuple[str, str], ...] = ()  # each count of passes in its text, and whose it is

    def __str__(self) -> str:
        return _sentences(self.intro, self.headline, self.detail)


def read_view(db: "DuckDBPyConnection", sweep: str, view: str) -> list[Row]:
    """Return one sweep's rows of a view."""
    from matrix.database.query import run_query  # DuckDB is slow to import

    result = run_query(db, f"FROM {view} WHERE sweep = $sweep", {"sweep": sweep})
    return [Row(**record) for record in result.records()]


def opening(rows: Rows) -> list[Statement]:
    """Say how a sweep came out: by its protocol's pairs, or else by its best arm's leads."""
    arms, protocols = rows("arms"), rows("protocols")
    verdicts = [row for row in rows("verdicts") if row.amendment == 0] if protocols else []
    if verdicts:
        return [*_declared(verdicts, protocols, rows), *_all_arms(arms)]
    return list(_undeclared(arms, rows))


def pair(
    row: Row,
    names: tuple[str, str],
    metric: str,
    better: str | None,
    lead: Lead,
    tasks: str = "these tasks",
) -> Statement:
    """Say how two arms compare. `better` is the metric's direction, if it has one."""
    if not row.tasks:
        return Statement(f"{listing(names)} have no scored task in common.")
    claim, figures = _who_is_ahead(row, names, metric, better), _figures(row, names, metric, better)
    if lead.certainty == "undecided":
        return Statement(f"{claim} so far.", _sentences(figures, "That is not a result yet."))
    if lead.certainty == "level":
        headline, advice = f"{claim} on {tasks}.", "Other tasks might tell them apart."
    elif lead.certainty == "chance":
        headline = f"{claim} on {tasks}, but that could be chance."
        advice = _how_many_more(lead.more_tasks)
    else:
        headline = f"{claim} on {tasks}, by more than chance."
        advice = _on_other_tasks(lead)
    return Statement(headline, _sentences(figures, advice))


def _who_is_ahead(row: Row, names: tuple[str, str], metric: str, better: str | None) -> str:
    measure = "" if metric == "passed" else f" in {metric}"
    if not row.difference:
        return f"{listing(names)} are level{measure}"
    first, second = names if (row.difference > 0) == (better != "lower") else names[::-1]
    return f"{first} is {'ahead of' if better else 'higher than'} {second}{measure}"


def _figures(row: Row, names: tuple[str, str], metric: str, better: str | None) -> str:
    measure = "pass rate" if metric == "passed" else f"mean {metric}"
    without = f", leaving out {plural(row.missing, 'missing cell')}" if row.missing else ""
    return (
        f"The {measure} of {names[0]} is {amount(row.subject_mean, metric)} against "
        f"{amount(row.baseline_mean, metric)} for {names[1]}, on {plural(row.tasks, 'task')}"
        f"{without}{'; lower is better' if better == 'lower' else ''}."
    )


def _on_other_tasks(lead: Lead) -> str:
    """Say whether a lead that is more than chance would hold on other tasks."""
    if lead.certainty == "shown":
        return "The lead should hold on other tasks like these."
    unknown = "That the lead would hold on other tasks like these is not shown."
    return _sentences(unknown, _how_many_more(lead.more_tasks))


def _how_many_more(tasks: int | None, what: str = "it") -> str:
    if tasks is None:
        return ""
    if tasks > TOO_MANY_TASKS:
        return f"The gap is so small that over {TOO_MANY_TASKS:,} more tasks would be needed."
    return f"If the gap is real, about {plural(tasks, 'more task')} would probably settle {what}."


def _declared(verdicts: list[Row], protocols: list[Row], rows: Rows) -> Iterator[Statement]:
    """Yield, for each pair of the protocol as it was first frozen, its lead and its verdict."""
    protocol, count = protocols[0], len(verdicts)
    has_tiebreaks = protocol.protocol.get("tiebreak") and any(v.verdict == "NULL" for v in verdicts)
    tiebreaks = rows("tiebreaks") if has_tiebreaks else []
    if count > 1:
        tally = sorted(Counter(row.verdict for row in verdicts).items())
        parts = listing([f"{n} {'is' if n == 1 else 'are'} {verdict}" for verdict, n in tally])
        rest = f"The first {MOST_PAIRS} follow; the view verdicts has all." * (count > MOST_PAIRS)
        yield Statement(f"Of the {count} declared comparisons, {parts}.", rest)
    stopped = {arm.arm for arm in rows("arms") if arm.skipped}
    for row in verdicts[:MOST_PAIRS]:
        names, lead = (row.subject, row.baseline), leads.from_verdict(row, protocol.rule, count)
        tasks = "these tasks"
        if row.verdict == "NULL" and stopped.intersection(names):  # the rest may go otherwise
            tasks = "the tasks that both ran"
        if protocol.margin and row.tasks and lead.certainty != "undecided":
            # The test is of the margin, and says nothing of whether the lead itself is chance.
            claim = _who_is_ahead(row, names, row.metric, row.direction)
            figures = _figures(row, names, row.metric, row.direction)
            statement = Statement(f"{claim} {'so far' if row.missing else f'on {tasks}'}.", figures)
        else:
            statement = pair(row, names, row.metric, row.direction, lead, tasks)
        yield statement._replace(intro="Before any amendment:" if protocols[1:] else "")
        own = [t for t in tiebreaks if (t.amendment, t.subject, t.baseline) == (0, *names)]
        detail = _sentences(_meaning(row, protocol, lead, count), _tie_break(row, own))
        yield Statement(f"{row.verdict}.", detail, intro="The protocol's verdict is")


def _meaning(row: Row, protocol: Row, lead: Lead, comparisons: int) -> str:
    """Explain a verdict by what the protocol asked."""
    if row.verdict == "WITHHELD":
        return "It depends on how the missing cells would have gone." if row.missing else ""
    unit = " points" if row.metric == "passed" else ""
    margin = f"{change(abs(protocol.margin), row.metric)}{unit}".removeprefix("+")
    ahead = "ahead" if protocol.rule == "greater" else "better"
    if row.verdict == "REFUTED":
        claim = "behind" if protocol.rule == "greater" else "worse"
        claim += f" by more than {margin}" if protocol.margin else ""
    elif protocol.margin < 0:
        claim = f"at most {margin} behind"
    else:
        claim = f"{ahead} by more than {margin}" if protocol.margin else ahead
    if protocol.rule == "greater":
        state = "is not" if row.verdict == "NULL" else "is"
        meaning = f"That means only that {row.subject} {state} {claim}: this rule ignores chance."
    else:
        these = protocol.scope == "these_tasks" and lead.repeated
        state = "is not shown" if row.verdict == "NULL" else "is shown"
        allowing = f", allowing for {comparisons} comparisons" if comparisons > 1 else ""
        p = f"{'= ' * (row.p_holm >= 0.001)}{p_value(row.p_holm)}"
        meaning = (
            f"That means that {row.subject} {state} to be {claim} on "
            f"{'these very tasks' if these else 'tasks like these'} (p {p}{allowing})."
        )
    unsettled = protocol.rule == "significant" and row.verdict == "NULL"
    return _sentences(
        meaning,
        "Nor is it shown to be as good: it may be worse."
        if unsettled and row.sequential and not protocol.margin
        else "",
        _how_many_more(lead.more_tasks) if unsettled and protocol.margin else "",
        f"This holds however the {plural(row.missing, 'missing cell')} would have gone."
        if row.missing
        else "",
    )


def _tie_break(verdict: Row, tiebreaks: list[Row]) -> str:
    """Give the advice of the first tie-breaker on which the arms differ."""
    row = next((row for row in tiebreaks if row.prefers), None)
    if verdict.verdict != "NULL" or row is None:
        return ""
    if not row.recommends:
        return "No tie-breaker applies, because this is not a tie."
    means = [amount(mean, row.metric) for mean in (row.subject_mean, row.baseline_mean)]
    own, other = means if row.recommends == row.subject else means[::-1]
    return (
        f"The tie-breaker {row.metric} recommends {row.recommends} ({own} against {other}), "
        "which does not change the verdict."
    )


def _all_arms(arms: list[Row]) -> Iterator[Statement]:
    """Name the top of the table, which need not be an arm that the protocol compares."""
    ranked = [arm for arm in arms if arm.rank]
    top = [arm for arm in ranked if arm.rank == 1 and arm.passes]
    if len(ranked) > 2 and top and all(arm.kinds == top[0].kinds for arm in ranked):
        names = listing([arm.arm for arm in top])
        among = f"all {len(arms)} arms" if ranked == arms else "the arms that have every task"
        so_far = " so far, but cells are missing" if any(map(_missing, ranked)) else ""
        yield Statement(
            "",
            f"Of {among}, {names} passed the most ({percent(top[0].rate)}){so_far}. "
            "Only the protocol's pairs are tested for chance.",
        )


def _undeclared(arms: list[Row], rows: Rows) -> Iterator[Statement]:
    protocol = protocols[-1].protocol if (protocols := rows("protocols")) else {}
    if not any(arm.cells for arm in arms):
        yield Statement("No verdict yet.", "No cell has been scored.")
    elif len(arms) == 1:
        yield _single(arms[0])
    elif protocol.get("find_best") and (race := rows("races")):
        yield _race(race, protocol.get("primary", "passed"))
    elif protocol.get("find_best"):
        yield Statement("No verdict.", "The race is shown only with all of its arms.")
    elif protocol.get("policy") and any(arm.skipped for arm in arms):
        yield Statement("No verdict.", "A policy skipped cells, so the arms are not ranked.")
    elif any(arm.skipped for arm in arms):
        tiered = sorted((arm for arm in arms if arm.tier), key=lambda arm: -arm.rate)
        for tier, alike in groupby(tiered, lambda arm: arm.tier):
            yield Statement(f"Tier {tier}:", f"{listing([arm.arm for arm in alike])}.")
        if untiered := [arm.arm for arm in arms if not arm.tier]:
            yield Statement("No tier:", f"{listing(untiered)}, for lack of cells.")
        yield Statement("", "An arm stops once its tier is settled, so the arms are not ranked.")
    elif not any(arm.rank for arm in arms):
        unranked = "No arm has a result on every task, so none is ranked."
        yield Statement("No verdict.", _sentences(unranked, _top_so_far(arms)))
    elif not any(arm.passes for arm in arms):
        yield Statement("No arm is ahead.", "None passed any task.")
    elif not (compared := rows("leads")):
        yield Statement("No comparison.", "No two arms took the same kinds of task.")
    else:
        by_name = {arm.arm: arm for arm in arms}
        for leader, rivals in groupby(compared, lambda row: row.leader):
            yield from _leader(by_name[leader], list(rivals), by_name)


def _top_so_far(arms: list[Row]) -> str:
    """Name who has passed the most, if the arms have run equally far, as under a budget."""
    if len({(arm.cells, arm.pending, _missing(arm)) for arm in arms}) > 1:
        return ""
    if not arms[0].pending or not (most := max(arm.passes for arm in arms)):
        return ""
    names = listing([arm.arm for arm in arms if arm.passes == most])
    each = plural(arms[0].cells, "cell")
    return f"After {each} each, {names} passed the most ({most:,}). That is not a result yet."


def _race(arms: list[Row], metric: str) -> Statement:
    """Say where the race of `find_best` stands, given the rows of `races`."""
    first = arms[0]
    if first.standing != "best":
        # The leader is not named: it led at the last look, which may be before its first cell.
        left = listing([arm.arm for arm in arms if arm.standing != "cleared"])
        return Statement(
            "The best arm is not known yet.",
            f"{left} are still in the race, which needs cells that are missing.",
        )
    measure = "" if metric == "passed" else f" in {metric}"
    unit = " points" if metric == "passed" else ""
    gap = str(change(first.within, metric)).removeprefix("+")
    near = f", or within {gap}{unit} of it" if first.within else ""
    return Statement(
        f"{first.arm} is the best arm{measure} on these tasks{near}.",
        "That is what running every cell would show; such a claim is wrong at most 1 time in 20. "
        "Another arm may be as good, or show a higher rate on the cells that it ran. The race does "
        "not test whether a lead is more than chance, or would hold on other tasks.",
    )


def _single(arm: Row) -> Statement:
    """Say how a sweep's only arm did. An interval would take no account of unscored cells."""
    if unscored := _missing(arm) + arm.skipped:
        planned = arm.cells + unscored
        count = f"{arm.passes:,} of {plural(planned, 'cell')}"
        low, high = (percent(passes / planned) for passes in (arm.passes, arm.passes + unscored))
        return Statement(
            f"{arm.arm} passed {count}, with no verdict on {unscored:,} of them.",
            _sentences(
                f"Over all of them, its rate could be anything from {low} to {high}.",
                f"Either way its tier is {arm.tier}." if arm.tier else "",
            ),
            counts=((count, arm.arm),),
        )
    here = f"{percent(arm.these_low)} to {percent(arm.these_high)}"
    elsewhere = f"{percent(arm.low)} to {percent(arm.high)}"
    if arm.cells > arm.tasks:
        likely = f"{here} on these tasks, and {elsewhere} on other tasks like them"
    else:
        likely = f"{elsewhere} on tasks like these"
    headline, detail = f"{arm.arm} passed {_passes(arm)}.", f"Its true rate is probably {likely}."
    return Statement(headline, detail, counts=((_count(arm), arm.arm),))


def _leader(best: Row, rivals: list[Row], arms: dict[str, Row]) -> Iterator[Statement]:
    """Yield how the best arm stands against all others, and then whether that would hold."""
    # Only an arm that lacks tasks, and so has no rank, can have passed more than the best.
    partial = [row.arm for row in rivals if (row.difference or 0) < 0]
    judged = {
        row.arm: leads.from_comparison(row, row.comparisons)
        for row in rivals
        if row.arm not in partial
    }
    shown, here, chance, level, undecided = (
        [name for name, lead in judged.items() if lead.certainty == certainty]
        for certainty in ("shown", "shown_here", "chance", "level", "undecided")
    )
    beaten = [name for name in judged if name in shown + here]

    if partial:
        headline = f"{best.arm} is ahead only among the arms with a result on every task."
    elif any((arms[name].rate or 0) > best.rate for name in undecided):
        headline = "Who is ahead is not known yet, because cells are missing."
    elif undecided:
        headline = f"No arm is ahead of {best.arm} so far, but cells are missing."
    elif level:
        headline = f"{listing([best.arm, *level])} are level at the top on these tasks."
    elif chance:
        lead = f"its lead over {listing(chance)}" if beaten else "that"
        headline = f"{best.arm} is ahead on these tasks, but {lead} could be chance."
    else:
        headline = f"{best.arm} is ahead on these tasks, by more than chance."

    behind = [arms[name] for name in judged if arms[name].cells and arms[name].rate < best.rate]
    details = [f"{best.arm} passed {_passes(best)}."]
    if second := [arm.arm for arm in behind if arm.rate == behind[0].rate]:
        verb, result = (
            ("are", percent(behind[0].rate)) if second[1:] else ("is", _passes(behind[0]))
        )
        details.append(f"Next {verb} {listing(second)}, with {result}.")
    if level and (partial or undecided):
        details.append(f"{best.arm} is level with {listing(level)}.")
    if partial:
        lack = "lack" if partial[1:] else "lacks"
        details.append(f"{listing(partial)} passed more where both ran, but {lack} some tasks.")
    if undecided:
        details.append(f"Against {listing(undecided)}, nothing is settled without those cells.")
    if beaten and len(beaten) < len(rivals):
        details.append(f"The lead over {listing(beaten)} is more than chance.")
    if chance and (partial or level or undecided):
        details.append(f"The lead over {listing(chance)} could be chance.")
    details.append(_to_settle(chance, judged))
    counts = tuple((_count(arm), arm.arm) for arm in [best, *behind[: len(second) == 1]])
    yield Statement(headline, _sentences(*details), counts=counts)

    elsewhere = []
    if shown:
        over = f" over {listing(shown)}" if len(shown) < len(rivals) else ""
        elsewhere.append(f"The lead{over} should hold on other tasks like these.")
    if here:
        over = f" over {listing(here)}" if len(here) < len(rivals) else ""
        elsewhere.append(f"That the lead{over} would hold on other tasks like these is not shown.")
        elsewhere.append(_to_settle(here, judged))
    if elsewhere:
        yield Statement("", _sentences(*elsewhere))


def _to_settle(names: list[str], judged: dict[str, Lead]) -> str:
    """Say how many more tasks the closest of these leads needs."""
    needs = {name: more for name in names if (more := judged[name].more_tasks)}
    if not needs:
        return ""
    closest = max(needs, key=needs.__getitem__)
    return _how_many_more(needs[closest], f"the lead over {closest}" if names[1:] else "it")


def _passes(arm: Row) -> str:
    left_out = f", leaving out {plural(_missing(arm), 'missing cell')}" if _missing(arm) else ""
    return f"{_count(arm)} ({percent(arm.rate)}{left_out})"


def _count(arm: Row) -> str:
    return f"{arm.passes:,} of {plural(arm.cells, 'cell')}"


def _missing(arm: Row) -> int:
    return int(arm.pending + arm.invalid + arm.disqualified)


def _sentences(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
