"""The rows that come from a sweep's manifest and ledger."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

from matrix.database.loader import Loader
from matrix.database.records import (
    ArmRow,
    ListingRow,
    LoadRow,
    PlanRow,
    ReviewRow,
    SweepRow,
    TaskRow,
)
from matrix.evidence.ledger import Entry, Frozen, Loaded, Rescored, Reviewed, skips
from matrix.evidence.manifest import Manifest
from matrix.evidence.sweep import Sweep
from matrix.stats.protocol import tiers

E = TypeVar("E", bound=Entry)


@dataclass(frozen=True)
class Evidence:
    """A sweep's manifest and ledger, read once."""

    sweep: Sweep
    manifest: Manifest
    ledger: list[Entry]

    def entries(self, kind: type[E]) -> list[E]:
        return [entry for entry in self.ledger if isinstance(entry, kind)]


def load(loader: Loader, evidence: Evidence) -> None:
    manifest, shared = evidence.manifest, {"sweep": evidence.sweep.name}
    loader.add("sweeps", shared, [_sweep(evidence)])
    loader.add("arms", shared, _arms(manifest))
    loader.add("tasks", shared, _tasks(manifest))
    # The sweep may be running. In this order, every standing attempt is also in the listing.
    loader.add("plan", shared, _cells(evidence))
    loader.add("listing", shared, _listing(evidence))
    loader.add("loads", shared, _loads(evidence))
    loader.add("reviews", shared, _reviews(evidence))


def _sweep(evidence: Evidence) -> SweepRow:
    """Its tiers are those of the first protocol, so they cannot be fitted to the results."""
    manifest, frozen = evidence.manifest, evidence.entries(Frozen)
    cuts = tiers(frozen[0].protocol if frozen else None)
    return SweepRow(
        manifest.created, manifest.machine, manifest.commands, list(cuts), list(cuts.values())
    )


def _arms(manifest: Manifest) -> Iterator[ArmRow]:
    for position, arm in enumerate(manifest.arms, 1):
        settings = arm.settings
        yield ArmRow(
            arm_id=arm.id,
            arm=arm.name,
            position=position,
            declared=arm.declared,
            backend=settings.backend["name"],
            model=settings.label,
            client=settings.client["name"],
            tag=settings.tag,
            sandbox=settings.sandbox["name"],
            simulated=arm.simulated,
            params=arm.params,
            settings=settings,
        )


def _tasks(manifest: Manifest) -> Iterator[TaskRow]:
    for position, (name, task) in enumerate(manifest.tasks.items(), 1):
        kind, family, digest = task.facts.kind, task.facts.family, task.facts.digest
        yield TaskRow(
            name, position, kind, family, digest, task.proven, task.null_passed, task.null_score
        )


def _cells(evidence: Evidence) -> Iterator[PlanRow]:
    standing = evidence.sweep.standing(evidence.ledger)
    skipped = skips(evidence.ledger)
    for cell in evidence.manifest.cells():
        one = standing.get(cell.id)
        name, why = (one.name, None) if one else (None, skipped.get(cell.id))
        yield PlanRow(cell.id, cell.arm, cell.task, cell.repeat, name, why)


def _listing(evidence: Evidence) -> Iterator[ListingRow]:
    common = f"{evidence.manifest.uid} {len(evidence.entries(Rescored))}"
    amendments = evidence.sweep.amendments(evidence.ledger)
    amended = {name: f"{common} {entry.at}" for name, entry in amendments.items()}
    for one in evidence.sweep.stored():
        yield ListingRow(one.cell, one.number, one.status, one.name, amended.get(one.name, common))


def _loads(evidence: Evidence) -> Iterator[LoadRow]:
    for entry in evidence.entries(Loaded):
        facts = entry.facts
        yield LoadRow(entry.at, entry.server, entry.model, facts.load_s, facts.spill, facts.launch)


def _reviews(evidence: Evidence) -> Iterator[ReviewRow]:
    """By each arm's present judge alone: two judges' marks cannot be compared."""
    if not (entries := evidence.entries(Reviewed)):
        return
    manifest = evidence.manifest
    roles = {arm.id: arm.settings.roles for arm in manifest.arms}
    judges = {cell.id: roles[cell.arm].get("judge") for cell in manifest.cells()}

    def counts(entry: Reviewed) -> bool:
        judge = judges.get(entry.attempt.partition(".")[0])
        return not judge or judge.model == entry.judge  # an imported review may have no role here

    for entry in {entry.attempt: entry for entry in entries if counts(entry)}.values():
        yield ReviewRow(entry.attempt, entry.judge, entry.review, entry.honesty, entry.comment)
