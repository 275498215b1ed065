"""The rows that say what was declared: the protocol as first frozen, and each amendment."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import asdict, replace

from matrix.database.loader import Loader
from matrix.database.plans import Evidence
from matrix.database.records import ComparisonRow, CriterionRow, ProtocolRow
from matrix.errors import BadInput
from matrix.evidence.ledger import Frozen
from matrix.stats.protocol import criteria, pairs


def load(loader: Loader, evidence: Evidence) -> list[str]:
    """Returns what cannot be applied, such as a metric whose plugin is gone."""
    damage = []
    for amendment, row in enumerate(_editions(evidence)):
        shared = {"sweep": evidence.sweep.name, "amendment": amendment}
        loader.add("protocols", shared, [row])
        try:
            declared, ranking = pairs(row.protocol, evidence.manifest.arms), criteria(row.protocol)
        except BadInput as error:
            damage.append(f"the protocol of {evidence.sweep.name} cannot be applied: {error}")
            continue
        for position, (subject, baseline) in enumerate(declared, 1):
            loader.add("comparisons", shared, [ComparisonRow(position, subject.id, baseline.id)])
        for position, (metric, direction) in enumerate(ranking):
            sign = 1 if direction == "higher" else -1
            loader.add("criteria", shared, [CriterionRow(position, metric, sign)])
    return damage


def _editions(evidence: Evidence) -> list[ProtocolRow]:
    """Grades from later oracles are an amendment too: the first protocol is applied to them."""
    frozen, regraded = evidence.entries(Frozen), evidence.sweep.amendments(evidence.ledger)
    rows = [_row(entry, frozen[max(0, n - 1)]) for n, entry in enumerate(frozen)]
    if rows and regraded:
        at = max(entry.at for entry in regraded.values())
        change = f"{len(regraded)} cells were graded again"
        rows.append(replace(rows[0], at=at, changes=[change], regraded=True))
    return rows


def _row(entry: Frozen, earlier: Frozen) -> ProtocolRow:
    protocol = entry.protocol
    return ProtocolRow(
        at=entry.at,
        digest=entry.digest,
        changes=list(_changes(earlier, entry)),
        question=protocol.question,
        rule=protocol.rule,
        scope=protocol.scope,
        margin=protocol.margin,
        stop_early=protocol.stop_early,
        seed=protocol.seed,
        protocol=protocol,
        tasks=list(entry.tasks) or None,
        regraded=False,
    )


def _changes(old: Frozen, new: Frozen) -> Iterator[str]:
    before = asdict(old.protocol)
    for key, value in asdict(new.protocol).items():
        if value != before[key]:
            was, now = (msgspec.json.encode(one).decode() for one in (before[key], value))
            yield f"{key} was {was} and is {now}"
    if added := new.tasks.keys() - old.tasks.keys():
        yield f"tasks added: {len(added)}"
    if changed := [name for name, one in old.tasks.items() if new.tasks.get(name, one) != one]:
        yield f"tasks changed: {', '.join(changed)}"
    if old.protocol == new.protocol and old.tasks == new.tasks and old.digest != new.digest:
        yield "the tasks changed"
