"""The rows that come from a sweep's complete attempts."""

from hashlib import blake2b

from duckdb import DuckDBPyConnection
from msgspec import Struct
from msgspec.structs import asdict

from matrix.database import spooling
from matrix.database.loader import Loader
from matrix.database.plans import Evidence
from matrix.database.records import PARTS, ListingRow, Provenance
from matrix.database.schema import literal
from matrix.evidence import journal
from matrix.evidence.ledger import Regraded, Rescored, superseded
from matrix.evidence.sweep import Sweep, read_attempt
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


def forget_outdated(db: DuckDBPyConnection, sweep: Sweep) -> None:
    """Those that are gone, or must be measured again."""
    outdated = (
        "SELECT key FROM store.attempts ANTI JOIN store.listing USING (sweep, attempt, edition)"
        f" WHERE sweep = {literal(sweep.name)}"
    )
    if db.execute(f"{outdated} LIMIT 1").fetchall():
        for table in [*PARTS, "attempts"]:
            db.execute(f"DELETE FROM store.{table} WHERE key IN ({outdated})")


def load_lacking(loader: Loader, evidence: Evidence) -> list[str]:
    """Returns what is damaged."""
    sweep, damage = evidence.sweep, []
    rescored = max((entry.at for entry in evidence.entries(Rescored)), default=None)
    amendments, gone = sweep.amendments(evidence.ledger), superseded(evidence.ledger)
    for one in _lacking(loader.db, sweep):
        own, amendment = {"key": _key(sweep, one.attempt)}, amendments.get(one.attempt)
        shared = {"sweep": sweep.name, **own}
        try:
            rows, score = _measured(sweep, one.attempt, rescored, amendment)
        except Exception as error:  # whatever is wrong with one attempt must not hide the rest
            folder = sweep.attempt_folder(one.attempt)
            why = f"{folder} cannot be read, so it is invalid: {error}"
            damage += [] if one.attempt in gone else [why]
            shared |= asdict(Provenance("damaged", one.status, None, regraded=False))
            loader.add("attempts", shared, [Damaged(one.attempt, one.cell, one.number, why)])
            continue
        shared |= asdict(Provenance(one.edition, one.status, score, amendment is not None))
        loader.add("attempts", shared | dict.fromkeys(PARTS), [rows])
        for part in PARTS:
            loader.add(part, own, getattr(rows, part))
    return damage


def _lacking(db: DuckDBPyConnection, sweep: Sweep) -> list[ListingRow]:
    query = (
        "SELECT * EXCLUDE (sweep) FROM store.listing ANTI JOIN store.attempts"
        f" USING (sweep, attempt) WHERE sweep = {literal(sweep.name)}"
    )
    return [ListingRow(*row) for row in db.execute(query).fetchall()]


def _key(sweep: Sweep, attempt: str) -> int:
    digest = blake2b(f"{sweep.name}/{attempt}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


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
