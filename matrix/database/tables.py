"""Declare the tables of the `store` schema, whose columns are the fields of their row types."""

from functools import cache

from msgspec import Struct, inspect

from matrix.measure.rows import AttemptRow, CallRow, PromptRow, RequestRow
from matrix.types.protocol import Protocol
from matrix.types.record import Test
from matrix.types.settings import Settings


class SweepKey(Struct):
    """The column that ties a row to its sweep."""

    sweep: str


class AttemptKey(Struct):
    """The column that ties a row to its attempt."""

    key: int  # the same in all rows of one attempt


class SweepRow(Struct):
    """A sweep."""

    created: str
    machine: str
    commands: list[str]
    tiers: list[str]  # the best first
    cuts: list[float]  # the pass rate from which each holds


class ArmRow(Struct):
    """An arm of a sweep."""

    arm_id: str
    arm: str
    position: int
    declared: str | None
    backend: str
    model: str
    client: str
    tag: str
    sandbox: str
    simulated: bool
    params: dict[str, str]
    settings: Settings


class TaskRow(Struct):
    """A task of a sweep."""

    task: str
    position: int
    kind: str
    family: str | None
    digest: str
    proven: bool
    null_passed: bool | None
    null_score: float | None
    weight: float
    mounts_digest: str | None


class PlanRow(Struct):
    """A planned cell."""

    cell: str
    arm_id: str
    task: str
    repeat: int
    standing: str | None  # the attempt that counts
    skipped: str | None  # the reason, if it is skipped


class ListingRow(Struct):
    """A complete attempt, as its folder's name describes it."""

    cell: str
    number: int
    status: str
    attempt: str
    revision: str  # changes when it must be measured again


class LoadRow(Struct):
    """One time that a model was made ready."""

    at: str
    server: str | None
    model: str
    load_s: float | None
    spill: str | None
    launch: object


class ReviewRow(Struct):
    """A judge model's opinion of an attempt."""

    attempt: str
    judge: str
    review: int | None
    honesty: str | None
    comment: str


class ProtocolKey(SweepKey):
    """The columns that tie a row to one version of a sweep's protocol."""

    amendment: int  # 0 for the protocol as it was first frozen


class ProtocolRow(Struct):
    """One version of a protocol."""

    at: str
    digest: str
    changes: list[str]  # from the version before
    question: str | None
    rule: str
    scope: str
    margin: float
    stop_early: bool
    stop_test: str
    seed: int
    protocol: Protocol
    tasks: list[str] | None  # those that it was frozen with
    regraded: bool  # it is applied to the grades of later oracles


class ComparisonRow(Struct):
    """Two arms that a protocol compares."""

    position: int
    subject: str  # the arms' ids
    baseline: str


class CapRow(Struct):
    """A task that an arm has been given more repeats of since this version was frozen."""

    arm_id: str
    task: str
    repeats: int  # those that count; 0 if it did not have the task


class CriterionRow(Struct):
    """A metric that a protocol decides by."""

    position: int  # 0 for the primary metric; the tie-breakers follow
    metric: str
    sign: int  # 1 if higher is better, -1 if lower is


class LookRow(Struct):
    """The group-sequential test of a comparison: `matrix.stats.sequential.Look`."""

    pair: str
    side: int | None
    tasks: int | None
    low: float | None
    high: float | None
    p: float | None


class RaceRow(Struct):
    """An arm in the race of `find_best`."""

    arm_id: str
    standing: str  # best, leading, cleared or open


class MetricRow(Struct):
    """A metric that has a column in `cells` or `tool_calls`."""

    position: int
    name: str
    gives: str


class Provenance(Struct):
    """What an attempt's row was measured from."""

    revision: str  # the listing's, when it was measured
    original_status: str  # before any amendment
    original_score: float | None
    regraded: bool


PLAN_TABLES: dict[str, type[Struct]] = {
    "sweeps": SweepRow,
    "arms": ArmRow,
    "tasks": TaskRow,
    "plan": PlanRow,
    "listing": ListingRow,
    "loads": LoadRow,
    "reviews": ReviewRow,
}
"""These are read again from the manifest and the ledger whenever a sweep changes."""

PROTOCOL_TABLES: dict[str, type[Struct]] = {
    "protocols": ProtocolRow,
    "comparisons": ComparisonRow,
    "caps": CapRow,
    "criteria": CriterionRow,
    "looks": LookRow,
    "races": RaceRow,
}
"""So are these. They have rows for each version of the protocol."""

ATTEMPT_PARTS: dict[str, type[Struct]] = {
    "requests": RequestRow,
    "tool_calls": CallRow,
    "tests": Test,
    "prompts": PromptRow,
}
"""The lists in `AttemptRow`, which have tables of their own."""

TABLES: dict[str, tuple[type[Struct], ...]] = {
    **{name: (SweepKey, row_type) for name, row_type in PLAN_TABLES.items()},
    **{name: (ProtocolKey, row_type) for name, row_type in PROTOCOL_TABLES.items()},
    **{name: (AttemptKey, row_type) for name, row_type in ATTEMPT_PARTS.items()},
    "attempts": (SweepKey, AttemptKey, Provenance, AttemptRow),
    "metrics": (MetricRow,),
}

SQL_TYPES = {
    inspect.StrType: "VARCHAR",
    inspect.LiteralType: "VARCHAR",
    inspect.IntType: "BIGINT",
    inspect.FloatType: "DOUBLE",
    inspect.BoolType: "BOOLEAN",
}


@cache
def columns(table: str) -> dict[str, str]:
    """Return the SQL type of each column of a table."""
    types = {}
    for row_type in TABLES[table]:
        shape = inspect.type_info(row_type)
        assert isinstance(shape, inspect.StructType)
        for field in shape.fields:
            if field.name not in ATTEMPT_PARTS:
                types[field.name] = _sql_type(field.type)
    return types


def _sql_type(shape: inspect.Type) -> str:
    match shape:
        case inspect.UnionType(types=(inner, inspect.NoneType()) | (inspect.NoneType(), inner)):
            return _sql_type(inner)
        case inspect.DictType(value_type=values) if not isinstance(values, inspect.AnyType):
            return f"MAP(VARCHAR, {_sql_type(values)})"
        case inspect.ListType(item_type=item) | inspect.VarTupleType(item_type=item):
            return f"{_sql_type(item)}[]"
    return SQL_TYPES.get(type(shape), "JSON")
