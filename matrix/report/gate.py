"""Decide whether `matrix report --check` passes. Each check returns its reasons to fail."""

from collections.abc import Collection, Iterator, Sequence
from types import SimpleNamespace
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from matrix.database.query import run_query
from matrix.evidence.sweep import list_sweeps
from matrix.report import pairing
from matrix.report.leads import ALPHA
from matrix.report.number_format import amount, change, percent
from matrix.report.pairing import Pairing
from matrix.report.scope import Scope, is_readable
from matrix.stats import protocol
from matrix.stats.protocol import Criterion
from matrix.util.errors import BadInput
from matrix.util.text import listing, plural

# Amending the protocol cannot rescue a verdict, but a mended oracle can overturn one.
VERDICTS = """
SELECT subject, baseline, verdict, regraded
FROM verdicts JOIN protocols USING (sweep, amendment)
WHERE sweep = ? AND (amendment = 0 OR regraded) ORDER BY amendment
"""
# Whether a race has a winner, and whether that is within the gap that was first declared.
RACE = """
SELECT standing = 'best', within <= coalesce((protocol->>'within')::DOUBLE, 0.05)
FROM races JOIN protocols USING (sweep)
WHERE sweep = ? AND amendment = 0 AND standing IN ('best', 'leading')
"""
LOWEST_RATES = """
SELECT arm, avg(passes / planned), sum(planned - cells)::BIGINT
FROM task_results WHERE sweep = ? GROUP BY arm ORDER BY arm
"""
# `at_worst` is the difference if the baseline would have passed its cells that have no verdict.
COMPARISON = """
WITH asked AS (
    SELECT *, $comparisons AS comparisons
    FROM store.named_pair($subject, $baseline, $metric, $sweep, $baseline_sweep)
)
SELECT *, (SELECT avg(d) FROM store.task_differences(asked) WHERE fill = $against) AS at_worst
FROM store.compared(asked)
"""
UNSCORED = """
SELECT arm, count(*) FROM cells
WHERE sweep = ? AND status IN ('pending', 'invalid', 'disqualified') GROUP BY arm ORDER BY arm
"""
# The tasks on which the baseline has a result, and the subject has none in the same version.
UNCOMPARED = """
WITH scored AS (
    FROM task_results JOIN store.task_versions([$sweep, $baseline_sweep]) USING (sweep, task)
    WHERE cells > 0
)
SELECT task FROM (FROM scored WHERE sweep = $baseline_sweep AND arm = $baseline)
ANTI JOIN (FROM scored WHERE sweep = $sweep AND arm = $subject) USING (version) ORDER BY task
"""
ARMS = "SELECT arm, simulated FROM store.arms WHERE sweep = ? ORDER BY position"
COMPARE_COMMAND = "matrix report compare OLD --sweep NEW --check"
RATE_METRICS = ("passed", "score", "weighted_score")
# A few tasks can never show more than chance, so a large drop must fail without that proof.
DEFAULT_MAX_DROP = 0.1
ROUNDING = 1e-9


class Options(NamedTuple):
    """The options of `matrix report` that shape a check, as they were typed."""

    check: bool
    min_rate: str | None
    max_drop: str | None
    metric: str | None


def check(db: DuckDBPyConnection, scope: Scope, options: Options) -> list[str] | None:
    """Return the reasons why the check fails, or None if none was asked for."""
    if options.max_drop is not None and scope.kind != "comparison":
        raise BadInput(f"--max-drop is for a comparison, as in: {COMPARE_COMMAND}")
    min_rate = _parse_rate("--min-rate", options.min_rate)
    max_drop = _parse_rate("--max-drop", options.max_drop)
    if not options.check and min_rate is None and max_drop is None:
        return None
    failures = [
        f"the damaged sweep {sweep.name} may be the latest; name one with --sweep"
        for sweep in list_sweeps(scope.sweep.folder.parent)
        if scope.assumes_latest and not is_readable(db, sweep.name)
    ]
    sweeps, arms = [sweep.name for sweep in scope.sweeps], None
    if scope.kind == "comparison":
        pairs = pairing.pairs(db, scope.sweep, scope.names)
        _require_clear_baseline(scope, pairs[0])
        sweeps, arms = [pairs[0].sweep], _subjects(pairs)
        criterion = protocol.criterion(options.metric or "passed")
        failures += _check_regression(db, pairs, criterion, max_drop)
    elif options.check:
        for sweep in sweeps:
            if min_rate is None or _has_protocol(db, sweep):
                failures += _check_protocol(db, sweep)
    if min_rate is not None:
        for sweep in sweeps:
            failures += _check_rates(db, sweep, min_rate, arms)
    return failures


def _parse_rate(option: str, text: str | None) -> float | None:
    return None if text is None else protocol.parse_rate(option, text)


def _require_clear_baseline(scope: Scope, pair: Pairing) -> None:
    """Refuse two sweeps unless the baseline is both named and earlier: CI may run it last."""
    if scope.names[1:] and {*scope.names} == {pair.sweep, pair.baseline_sweep}:
        raise BadInput(f"say which is the baseline: {COMPARE_COMMAND}")
    if scope.names == [pair.sweep]:
        raise BadInput(
            f"{pair.sweep} is later than {scope.sweep.name}, so it cannot be the baseline. "
            "To choose the direction, name the subject and the baseline as ARM@SWEEP"
        )


def _check_protocol(db: DuckDBPyConnection, sweep: str) -> Iterator[str]:
    """Check that every verdict of the protocol is SUPPORTED, or that the race is won."""
    if race := db.execute(RACE, [sweep]).fetchone():
        is_won, is_as_declared = race
        if not is_won:
            yield "the best arm is not known yet"
        elif not is_as_declared:
            yield "an amendment has widened protocol.within"
        return
    verdicts = db.execute(VERDICTS, [sweep]).fetchall()
    if not verdicts:
        yield (
            f"{sweep} has no verdict. Give --min-rate, or declare protocol.subject and "
            "protocol.baseline"
        )
    for subject, baseline, verdict, regraded in verdicts:
        if verdict != "SUPPORTED":
            yield f"{subject} against {baseline} is {verdict}{' after regrading' * regraded}"


def _has_protocol(db: DuckDBPyConnection, sweep: str) -> bool:
    """Tell whether the sweep declares a comparison or a race."""
    query = "SELECT sweep FROM store.comparisons UNION SELECT sweep FROM store.races"
    return (sweep,) in db.execute(query).fetchall()


def _check_rates(
    db: DuckDBPyConnection, sweep: str, min_rate: float, arms: Collection[str] | None
) -> Iterator[str]:
    """Check that these arms, or all, reach the pass rate even if cells without a verdict fail."""
    if not is_readable(db, sweep):
        yield f"the sweep {sweep} is damaged"
    for arm, rate, unscored in db.execute(LOWEST_RATES, [sweep]).fetchall():
        if rate >= min_rate - ROUNDING or (arms is not None and arm not in arms):
            continue
        if unscored:
            yield (
                f"{arm} is not known to reach {percent(min_rate)}: it has {percent(rate)} so far, "
                f"and {plural(unscored, 'cell')} without a verdict"
            )
        else:
            yield f"{arm} passed {percent(rate)}, which is under {percent(min_rate)}"


def _subjects(pairs: Sequence[Pairing]) -> set[str] | None:
    """Return the arms that a comparison judges, or None if it judges their whole sweep."""
    return {pair.subject for pair in pairs} if pairs[0].basis == "named" else None


def _check_regression(
    db: DuckDBPyConnection, pairs: Sequence[Pairing], criterion: Criterion, max_drop: float | None
) -> Iterator[str]:
    """Check that no subject is worse than its baseline by more than chance, or by `max_drop`."""
    metric, better = criterion
    if better is None:
        raise BadInput(f"--check needs to know which is better: --metric '{metric} lower'")
    if max_drop is not None and metric not in RATE_METRICS:
        raise BadInput(f"--max-drop is for pass rates and scores, not {metric}")
    allowed = DEFAULT_MAX_DROP if max_drop is None else max_drop
    yield from _check_arms(db, pairs)
    for pair in pairs:
        yield from _check_pair(db, pair, pair.choices or len(pairs), criterion, allowed)


def _check_arms(db: DuckDBPyConnection, pairs: Sequence[Pairing]) -> Iterator[str]:
    """Check that the new arms are complete, and are those that the baseline has."""
    new, old, judged = pairs[0].sweep, pairs[0].baseline_sweep, _subjects(pairs)
    for arm, unscored in db.execute(UNSCORED, [new]).fetchall():
        if judged is None or arm in judged:
            yield f"{arm}@{new} has {plural(unscored, 'cell')} without a verdict"
    simulated = {sweep: dict(db.execute(ARMS, [sweep]).fetchall()) for sweep in (new, old)}
    paired = {pair.baseline for pair in pairs}
    if pairs[0].basis == "shared" and (gone := [a for a in simulated[old] if a not in paired]):
        yield f"{new} lacks arms that {old} has: {listing(gone)}. To check the others, give --arms"
    for pair in pairs:
        if simulated[new][pair.subject] != simulated[old][pair.baseline]:
            yield f"only one of {listing(pair.labels())} is a real model; the other is simulated"


def _check_pair(
    db: DuckDBPyConnection, pair: Pairing, comparisons: int, criterion: Criterion, allowed: float
) -> Iterator[str]:
    """Check that the subject has all of the baseline's tasks, and is no worse on them."""
    metric, sign = criterion.metric, 1 if criterion.direction == "higher" else -1
    values = pair._asdict() | {"metric": metric, "comparisons": comparisons, "against": -sign}
    records = list(run_query(db, COMPARISON, values).records())
    subject, baseline = pair.labels()
    if not records or not records[0]["tasks"]:
        yield f"{subject} and {baseline} have no scored task in common"
        return
    if lacking := [task for (task,) in run_query(db, UNCOMPARED, values).rows]:
        yield (
            f"{subject} has no result on {plural(len(lacking), 'task')} of {baseline} "
            f"({listing(lacking, 4)}). If the tasks have changed, run the baseline again"
        )
    row = SimpleNamespace(**records[0])
    means = f"{amount(row.subject_mean, metric)} against {amount(row.baseline_mean, metric)}"
    behind = f"{subject} is worse than {baseline} ({means})"
    limit = f"{change(allowed, metric)}{' points' * (metric == 'passed')}".removeprefix("+")
    allowed = allowed + ROUNDING if metric in RATE_METRICS else float("inf")
    # The outcomes are `undecided` when cells are missing, so the cells that did run decide here.
    is_shown = any(p is not None and p * comparisons < ALPHA for p in (row.p, row.these_p))
    if is_shown and sign * row.difference < 0:
        yield f"{behind}, by more than chance"
    elif -sign * row.difference > allowed:
        yield f"{behind}, by more than --max-drop allows ({limit})"
    elif row.at_worst is not None and -sign * row.at_worst > allowed:
        yield (
            f"the {plural(row.missing, 'cell')} without a verdict could hide a drop from "
            f"{baseline} to {subject} of more than --max-drop allows ({limit})"
        )
