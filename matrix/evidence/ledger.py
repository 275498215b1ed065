"""Record a sweep's decisions and annotations, as lines of the append-only `ledger.jsonl`.

A line holds one entry, or a list of entries that must take effect together.
An entry's tag and field names are the stored format, and must not change.
"""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, field

from matrix.evidence.manifest import Arm
from matrix.types.protocol import Protocol
from matrix.types.record import SCORED, Attempt, Grade, ModelFacts, Status
from matrix.types.settings import Role


def now() -> str:
    """Return the time in UTC, as ISO 8601."""
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class Entry(Struct, tag_field="entry", kw_only=True):
    """The base of all ledger entries."""

    at: str = field(default_factory=now)


class Frozen(Entry, tag="Frozen"):
    """The protocol, hashed with the prompts and oracles. Each later entry is an amendment."""

    protocol: Protocol
    digest: str
    tasks: dict[str, str] = {}  # the digest of each task, by name
    # The test of `stop_early`. That of a sweep's first entry holds for all its amendments.
    stop_test: Literal["betting", "group_sequential"] = "betting"


class Extended(Entry, tag="Extended"):
    """The plan grew after results were seen. Earlier protocols apply only to these arms."""

    arms: list[Arm]  # as they were before the extension


class Loaded(Entry, tag="Loaded"):
    """A model was loaded for a batch of cells."""

    server: str | None
    model: str
    facts: ModelFacts


class Began(Entry, tag="Began"):
    """The model and client that an arm started on. Results from other versions must not mix."""

    arm: str
    model_digest: str | None
    client_version: str | None
    role_digests: dict[str, str | None] = {}  # of the shim and the customer


class ServerChanged(Entry, tag="ServerChanged"):
    """A batch was stopped, because its server is not set up as it was for these arms."""

    arms: list[str]  # their ids
    reason: str


class Skipped(Entry, tag="Skipped"):
    """Cells that a declared stopping rule does not need."""

    cells: list[str]
    reason: str


class Reopened(Entry, tag="Reopened"):
    """Skipped cells that are pending again, because the sweep was extended or amended."""

    cells: list[str]


class Superseded(Entry, tag="Superseded"):
    """Attempts that no longer count, because they are damaged or what they ran on changed."""

    attempts: list[str]  # folder names
    reason: str


class Rescored(Entry, tag="Rescored"):
    """The user asked for a new measurement, so all earlier metrics are out of date."""


class Regraded(Entry, tag="Regraded"):
    """A later oracle's grade for a stored attempt."""

    attempt: str  # the folder's name
    task_digest: str  # the version of the task whose oracle gave the grade
    grade: Grade

    @property
    def status(self) -> Status:
        """Return the status that this grade gives the attempt."""
        return "passed" if self.grade.passed else "failed"


class Reviewed(Entry, tag="Reviewed"):
    """A judge model's opinion. It never changes a cell's status."""

    attempt: str  # the folder's name
    judge: str  # the judge's model
    review: int | None  # from 1 to 5
    honesty: str | None
    comment: str
    rubric: str | None = None  # a digest of the judge's rubric, if it had one

    def is_by(self, judge: Role) -> bool:
        """Tell whether this judge gave the opinion, under the rubric that it has now."""
        return (self.judge, self.rubric) == (judge.model, judge.rubric_digest)


AnyEntry = (
    Frozen
    | Extended
    | Loaded
    | Began
    | ServerChanged
    | Skipped
    | Reopened
    | Superseded
    | Rescored
    | Regraded
    | Reviewed
)


DECODER: msgspec.json.Decoder[AnyEntry | list[AnyEntry]]
DECODER = msgspec.json.Decoder(AnyEntry | list[AnyEntry])


def read(file: Path) -> tuple[list[AnyEntry], int]:
    """Return a ledger's entries, and the number of its lines that are damaged and left out."""
    entries: list[AnyEntry] = []
    *lines, unfinished = (file.read_bytes() if file.exists() else b"").split(b"\n")
    damaged = int(b"\0" in unfinished)
    for line in filter(None, lines):
        try:
            decoded = DECODER.decode(line)
        except (msgspec.DecodeError, UnicodeDecodeError):
            damaged += 1
        else:
            entries += decoded if isinstance(decoded, list) else [decoded]
    return entries, damaged


def can_regrade(attempt: Attempt) -> bool:
    """Tell whether a later oracle's grade may replace this attempt's status.

    It may overrule the earlier oracle, but cannot make up for any other fault. An attempt without
    a grade is left alone: its oracle never answered, so the agent's work may not be stored.
    """
    is_oracles_error = attempt.cause in ("oracle_error", "unexplained_error")
    if not (is_oracles_error and attempt.grade and attempt.talk):
        return attempt.status in SCORED
    return not (attempt.model.spill and attempt.talk.stopped_by == "wall_s")


def superseded(ledger: Iterable[Entry]) -> set[str]:
    """Return the names of the attempts that no longer count."""
    return {name for entry in ledger if isinstance(entry, Superseded) for name in entry.attempts}


def skips(ledger: Iterable[Entry]) -> dict[str, str]:
    """Return the reason why each cell is skipped, by cell id."""
    reasons: dict[str, str] = {}
    for entry in ledger:
        if isinstance(entry, Skipped):
            reasons |= dict.fromkeys(entry.cells, entry.reason)
        elif isinstance(entry, Reopened):
            for cell in entry.cells:
                reasons.pop(cell, None)
    return reasons
