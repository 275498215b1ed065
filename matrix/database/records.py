"""The tables of the `store` schema. Each has the fields of its records as its columns."""

from msgspec import Struct

from matrix.measure.rows import CallRow, RequestRow, Rows
from matrix.types.protocol import Protocol
from matrix.types.record import Test
from matrix.types.settings import Settings


class OfSweep(Struct):
    sweep: str


class OfAttempt(Struct):
    key: int  # the same in all rows of one attempt


class SweepRow(Struct):
    created: str
    machine: str
    commands: list[str]
    tiers: list[str]  # the best first
    cuts: list[float]  # the pass rate from which each holds


class ArmRow(Struct):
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
    task: str
    position: int
    kind: str
    family: str | None
    digest: str
    proven: bool
    null_passed: bool | None
    null_score: float | None


class PlanRow(Struct):
    cell: str
    arm_id: str
    task: str
    repeat: int
    standing: str | None  # the attempt that counts
    skipped: str | None  # why


class ListingRow(Struct):
    """A complete attempt, as its folder's name tells it."""

    cell: str
    number: int
    status: str
    attempt: str
    edition: str  # changes when it must be measured again


class LoadRow(Struct):
    at: str
    server: str | None
    model: str
    load_s: float | None
    spill: str | None
    launch: object


class ReviewRow(Struct):
    attempt: str
    judge: str
    review: int | None
    honesty: str | None
    comment: str


class OfProtocol(OfSweep):
    amendment: int  # 0 for the protocol as it was first frozen


class ProtocolRow(Struct):
    at: str
    digest: str
    changes: list[str]  # against the one before
    question: str | None
    rule: str
    scope: str
    margin: float
    stop_early: bool
    seed: int
    protocol: Protocol
    tasks: list[str] | None  # those that it was frozen with
    regraded: bool  # it is applied to the grades of later oracles


class ComparisonRow(Struct):
    position: int
    subject: str  # the arms' ids
    baseline: str


class CapRow(Struct):
    """Where an arm has had more of a task since this freezing."""

    arm_id: str
    task: str
    repeats: int  # those that count; 0 if it did not have the task


class CriterionRow(Struct):
    position: int  # 0 for the primary metric; the tie-breakers follow
    metric: str
    sign: int  # 1 if higher is better, -1 if lower is


class Provenance(Struct):
    """How an attempt's rows came about."""

    edition: str  # the listing's, when they were measured
    original_status: str  # before any amendment
    original_score: float | None
    regraded: bool


PLAN: dict[str, type[Struct]] = {
    "sweeps": SweepRow,
    "arms": ArmRow,
    "tasks": TaskRow,
    "plan": PlanRow,
    "listing": ListingRow,
    "loads": LoadRow,
    "reviews": ReviewRow,
}
"""Read again from the manifest and the ledger whenever a sweep changes."""

PROTOCOL: dict[str, type[Struct]] = {
    "protocols": ProtocolRow,
    "comparisons": ComparisonRow,
    "caps": CapRow,
    "criteria": CriterionRow,
}
"""The same, for each time that a protocol was frozen."""

PARTS: dict[str, type[Struct]] = {"requests": RequestRow, "tool_calls": CallRow, "tests": Test}
"""The lists in `Rows`."""

TABLES: dict[str, tuple[type[Struct], ...]] = {
    **{name: (OfSweep, record) for name, record in PLAN.items()},
    **{name: (OfProtocol, record) for name, record in PROTOCOL.items()},
    **{name: (OfAttempt, record) for name, record in PARTS.items()},
    "attempts": (OfSweep, OfAttempt, Provenance, Rows),
}
