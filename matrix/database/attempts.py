"""The rows that come from a sweep's complete attempts."""

from collections.abc import Iterable, Mapping
from hashlib import blake2b

from msgspec import Struct
from msgspec.structs import asdict

from matrix.database import spooling
from matrix.database.loader import Loader
from matrix.database.plans import Evidence
from matrix.database.records import PARTS, Provenance
from matrix.evidence import journal
from matrix.evidence.ledger import Regraded, Rescored
from matrix.evidence.sweep import Stored, Sweep, read_attempt
from matrix.measure.amendments import amended
from matrix.measure.rows import Rows


class Damaged(Struct):
    """Stands in for the rows of an attempt that cannot be read. It is in no rate."""

    attempt: str
    cell: str
    number: int
    reason: str
    status: str = "invalid"
    cause: str = "damaged_evidence"


def key(sweep: Sweep, attempt: str) -> int:
    digest = blake2b(f"{sweep.name}/{attempt}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def editions(evidence: Evidence) -> dict[str, str]:
    """For each attempt, a mark that changes when it must be measured again."""
    common = f"{evidence.manifest.uid} {len(evidence.entries(Rescored))}"
    marks = {entry.attempt: f"{common} {entry.at}" for entry in evidence.entries(Regraded)}
    return {one.name: marks.get(one.name, common) for one in evidence.stored}


def load(
    loader: Loader, evidence: Evidence, lacking: Iterable[Stored], editions: Mapping[str, str]
) -> list[str]:
    """Take these attempts in. Returns what is damaged."""
    sweep, damage = evidence.sweep, []
    rescored = max((entry.at for entry in evidence.entries(Rescored)), default=None)
    amendments = {one.attempt: one for one in evidence.entries(Regraded) if not one.grade.error}
    for one in lacking:
        own = {"key": key(sweep, one.name)}
        shared = {"sweep": sweep.name, **own}
        try:
            rows, score = _measured(sweep, one.name, rescored, amendments.get(one.name))
        except Exception as error:  # whatever is wrong with one attempt must not hide the rest
            reason = f"{sweep.attempt_folder(one.name)} cannot be read, so it is invalid: {error}"
            shared |= asdict(Provenance("damaged", one.status, None, regraded=False))
            loader.add("attempts", shared, [Damaged(one.name, one.cell, one.number, reason)])
            damage.append(reason)
            continue
        shared |= asdict(Provenance(editions[one.name], one.status, score, one.name in amendments))
        loader.add("attempts", shared | dict.fromkeys(PARTS), [rows])
        for part in PARTS:
            loader.add(part, own, getattr(rows, part))
    return damage


def _measured(
    sweep: Sweep, name: str, rescored: str | None, amendment: Regraded | None
) -> tuple[Rows, float | None]:
    """An attempt's rows, and its score before any amendment."""
    if (rows := spooling.take(sweep.folder.parent, name, rescored)) and not amendment:
        return rows, rows.score
    from matrix.measure.attempt import measure

    folder = sweep.attempt_folder(name)
    attempt, exchanges = read_attempt(folder), journal.read(folder)
    rows = measure(name, folder, attempt, exchanges)
    if not amendment:
        return rows, rows.score
    return measure(name, folder, amended(attempt, amendment), exchanges), rows.score
