"""Make the rows that come from a sweep's manifest and ledger: its plan, and its protocol."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from matrix.database.tables import (
    ArmRow,
    CapRow,
    ComparisonRow,
    CriterionRow,
    ListingRow,
    LoadRow,
    PlanRow,
    ProtocolRow,
    ReviewRow,
    SweepRow,
    TaskRow,
)
from matrix.evidence.ledger import (
    Entry,
    Extended,
    Frozen,
    Loaded,
    Regraded,
    Rescored,
    Reviewed,
    skips,
)
from matrix.evidence.manifest import Arm, Manifest
from matrix.evidence.sweep import AttemptName, Sweep
from matrix.stats.protocol import criteria, pairs, tiers
from matrix.util.text import plural

E = TypeVar("E", bound=Entry)


@dataclass(frozen=True)
class StoredPlan:
    """A sweep's manifest and ledger, read once."""

    sweep: Sweep
    manifest: Manifest
    ledger: Sequence[Entry]

    def entries(self, kind: type[E]) -> list[E]:
        """List the ledger's entries of one kind."""
        return [entry for entry in self.ledger if isinstance(entry, kind)]


class ProtocolVersion(NamedTuple):
    """The protocol as it was first frozen, or one of its amendments."""

    row: ProtocolRow
    arms: list[Arm]  # with the tasks and repeats that it holds for


def plan_rows(plan: StoredPlan) -> dict[str, Iterable[Struct]]:
    """Return the rows of each of `PLAN_TABLES`."""
    return {
        "sweeps": [_sweep(plan)],
        "arms": _arms(plan.manifest),
        "tasks": _tasks(plan),
        # The sweep may be running. Read in this order, every standing attempt is in the listing.
        "plan": _cells(plan),
        "listing": _listing(plan),
        "loads": _loads(plan),
        "reviews": _reviews(plan),
    }


def protocol_versions(plan: StoredPlan) -> list[ProtocolVersion]:
    """List the protocol as it was first frozen, and then each amendment.

    Grades from later oracles are an amendment too, in which the first protocol is applied to them.
    """
    freezings = _freezings(plan)
    versions = []
    for n, (frozen, arms) in enumerate(freezings):
        previous, previous_arms = freezings[max(0, n - 1)]
        changes = [*_changes(previous, frozen), *_growth(previous, previous_arms, arms)]
        versions.append(ProtocolVersion(_protocol(frozen, changes), arms))
    if versions and (regraded := plan.sweep.regrades(plan.ledger)):
        first, at = versions[0], max(entry.at for entry in regraded.values())
        change = f"{plural(len(regraded), 'cell')} graded again"
        row = replace(first.row, at=at, changes=[change], regraded=True)
        versions.append(ProtocolVersion(row, first.arms))
    return versions


def protocol_rows(
    plan: StoredPlan, version: ProtocolVersion
) -> Iterator[tuple[str, Iterable[Struct]]]:
    """Yield each of `PROTOCOL_TABLES` with its rows.

    If the protocol cannot be applied, this raises BadInput after the rows that only describe it.
    """
    yield "protocols", [version.row]
    yield "caps", _caps(version.arms, plan.manifest.arms)
    protocol = version.row.protocol
    comparisons = [
        ComparisonRow(position, subject.id, baseline.id)
        for position, (subject, baseline) in enumerate(pairs(protocol, version.arms), 1)
    ]
    ranking = [
        CriterionRow(position, metric, 1 if direction == "higher" else -1)
        for position, (metric, direction) in enumerate(criteria(protocol))
    ]
    yield "comparisons", comparisons
    yield "criteria", ranking


def _sweep(plan: StoredPlan) -> SweepRow:
    manifest, frozen = plan.manifest, plan.entries(Frozen)
    # The tiers are those of the first protocol, so that they cannot be fitted to the results.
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


def _tasks(plan: StoredPlan) -> Iterator[TaskRow]:
    """Yield each task in the version that its grades come from, which regrading changes."""
    regraded = _regraded_tasks(plan)
    for position, (name, task) in enumerate(plan.manifest.tasks.items(), 1):
        facts = replace(task.facts, digest=regraded.get(name, task.facts.digest))
        identity = (name, position, facts.kind, facts.family, facts.version)
        check = (task.proven, task.null_passed, task.null_score)
        yield TaskRow(*identity, *check, facts.weight, facts.mounts_digest)


def _regraded_tasks(plan: StoredPlan) -> dict[str, str]:
    """Return the digest of each task whose cells count with a later oracle's grades."""
    if not plan.entries(Regraded):
        return {}
    standing = plan.sweep.standing(plan.ledger)
    return {
        cell.task: stored.regraded_by
        for cell in plan.manifest.cells()
        if (stored := standing.get(cell.id)) and stored.regraded_by
    }


def _cells(plan: StoredPlan) -> Iterator[PlanRow]:
    standing, skipped = plan.sweep.standing(plan.ledger), skips(plan.ledger)
    for cell in plan.manifest.cells():
        stored = standing.get(cell.id)
        attempt, reason = (stored.name, None) if stored else (None, skipped.get(cell.id))
        yield PlanRow(cell.id, cell.arm, cell.task, cell.repeat, attempt, reason)


def _listing(plan: StoredPlan) -> Iterator[ListingRow]:
    common = f"{plan.manifest.uid} {len(plan.entries(Rescored))}"
    amendments = plan.sweep.regrades(plan.ledger)
    for stored in plan.sweep.stored():
        amendment = amendments.get(stored.name)
        revision = f"{common} {amendment.at}" if amendment else common
        yield ListingRow(stored.cell, stored.number, stored.status, stored.name, revision)


def _loads(plan: StoredPlan) -> Iterator[LoadRow]:
    for entry in plan.entries(Loaded):
        facts = entry.facts
        yield LoadRow(entry.at, entry.server, entry.model, facts.load_s, facts.spill, facts.launch)


def _reviews(plan: StoredPlan) -> Iterator[ReviewRow]:
    """Yield the reviews by each arm's present judge only, since two judges' ratings differ."""
    if not (reviews := plan.entries(Reviewed)):
        return
    roles = {arm.id: arm.settings.roles for arm in plan.manifest.arms}
    judges = {cell.id: roles[cell.arm].get("judge") for cell in plan.manifest.cells()}

    def counts(review: Reviewed) -> bool:
        name = AttemptName.parse(review.attempt)
        judge = judges.get(name.cell) if name else None
        return not judge or review.is_by(judge)  # an imported review may have no role here

    for entry in {review.attempt: review for review in reviews if counts(review)}.values():
        yield ReviewRow(entry.attempt, entry.judge, entry.review, entry.honesty, entry.comment)


def _freezings(plan: StoredPlan) -> list[tuple[Frozen, list[Arm]]]:
    """List each frozen protocol, with the arms as they were up to the plan's next extension."""
    freezings, arms = [], plan.manifest.arms
    for entry in reversed(plan.ledger):
        if isinstance(entry, Extended):
            arms = entry.arms
        elif isinstance(entry, Frozen):
            freezings.append((entry, arms))
    return freezings[::-1]


def _protocol(frozen: Frozen, changes: list[str]) -> ProtocolRow:
    protocol = frozen.protocol
    return ProtocolRow(
        at=frozen.at,
        digest=frozen.digest,
        changes=changes,
        question=protocol.question,
        rule=protocol.rule,
        scope=protocol.scope,
        margin=protocol.margin,
        stop_early=protocol.stop_early,
        stop_test=frozen.stop_test,
        seed=protocol.seed,
        protocol=protocol,
        tasks=list(frozen.tasks) or None,
        regraded=False,
    )


def _caps(old_arms: list[Arm], new_arms: list[Arm]) -> Iterator[CapRow]:
    """Yield the old number of repeats, wherever an arm now has more of a task."""
    before = {arm.id: arm.tasks for arm in old_arms}
    for arm in new_arms:
        if before.get(arm.id, arm.tasks) != arm.tasks:
            for task, repeats in arm.tasks.items():
                if (cap := before[arm.id].get(task, 0)) < repeats:
                    yield CapRow(arm.id, task, cap)


def _changes(old: Frozen, new: Frozen) -> Iterator[str]:
    """Describe how the protocol and its tasks changed."""
    before = asdict(old.protocol)
    for key, value in asdict(new.protocol).items():
        if value != before[key]:
            was, now = (msgspec.json.encode(setting).decode() for setting in (before[key], value))
            yield f"{key} was {was} and is {now}"
    if added := new.tasks.keys() - old.tasks.keys():
        yield f"tasks added: {len(added)}"
    changed = [name for name, digest in old.tasks.items() if new.tasks.get(name, digest) != digest]
    if changed:
        yield f"tasks changed: {', '.join(changed)}"
    if old.protocol == new.protocol and old.tasks == new.tasks and old.digest != new.digest:
        yield "the tasks changed"


def _growth(old: Frozen, old_arms: list[Arm], new_arms: list[Arm]) -> Iterator[str]:
    """Describe the arms and repeats that were added. `_changes` describes new tasks."""
    if added := {arm.id for arm in new_arms} - {arm.id for arm in old_arms}:
        yield f"arms added: {len(added)}"
    repeats = {arm.id: arm.tasks for arm in new_arms}
    grown = (cap for cap in _caps(old_arms, new_arms) if cap.task in old.tasks)
    if cells := sum(repeats[cap.arm_id][cap.task] - cap.repeats for cap in grown):
        yield f"repeats added: {plural(cells, 'cell')}"
