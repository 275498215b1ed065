"""Load sweeps into a database file. Attempts are measured here, each of them once."""

from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b
from pathlib import Path

import duckdb
import msgspec
from duckdb import DuckDBPyConnection
from msgspec import Struct
from msgspec.structs import asdict

from matrix.database import plans, schema, stopping
from matrix.database.schema import identifier, literal
from matrix.database.tables import (
    ATTEMPT_PARTS,
    PLAN_TABLES,
    PROTOCOL_TABLES,
    ListingRow,
    MetricRow,
    Provenance,
    columns,
)
from matrix.evidence import journal, ledger
from matrix.evidence.ledger import superseded
from matrix.evidence.lost_ledger import doubtful_attempts
from matrix.evidence.sweep import Sweep, read_attempt
from matrix.measure import metrics, stored_metrics
from matrix.measure.regrades import amended
from matrix.measure.rows import measure, score
from matrix.util.errors import BadInput
from matrix.util.text import plural

# The file is a draft, which is thrown away after a crash, so it needs no write-ahead log.
OPTIONS = "READ_WRITE, RECOVERY_MODE 'no_wal_writes'"
BATCH_BYTES = 1 << 20


class DamagedRow(Struct):
    """The row of an attempt that cannot be read. It counts in no rate."""

    attempt: str
    cell: str
    number: int
    reason: str
    status: str = "invalid"
    cause: str = "damaged_evidence"


class Loader:
    """Inserts rows in bulk, through a file of JSON lines: one INSERT takes a millisecond."""

    def __init__(self, db: DuckDBPyConnection, scratch: Path) -> None:
        self.db, self.scratch = db, scratch
        self.outside_metrics: dict[str, str] = {}  # what each gives, whether installed or not
        self._batches: dict[str, bytearray] = {}
        self._encoder = msgspec.json.Encoder()

    def add(self, table: str, shared: Mapping[str, object], rows: Iterable[Struct]) -> None:
        """Queue rows that have the `shared` columns in common."""
        batch = self._batches.setdefault(table, bytearray())
        for row in rows:
            fields = asdict(row)
            fields.update(shared)
            self._encoder.encode_into(fields, batch, -1)
            batch += b"\n"
            if len(batch) > BATCH_BYTES:
                self._insert(table, batch)

    def flush(self) -> None:
        """Insert all that is queued."""
        for table, batch in self._batches.items():
            if batch:
                self._insert(table, batch)

    def _insert(self, table: str, batch: bytearray) -> None:
        shape = ", ".join(f"{identifier(name)}: '{kind}'" for name, kind in columns(table).items())
        self.scratch.write_bytes(batch)
        # DuckDB reads a path as a glob pattern.
        pattern = "".join(f"[{char}]" if char in "[*?" else char for char in str(self.scratch))
        self.db.execute(
            f"INSERT INTO store.{table} FROM read_json({literal(pattern)}, columns = {{{shape}}},"
            f" format = 'nd', maximum_object_size = {len(batch) + 1}, hive_partitioning = false)"
        )
        self.scratch.unlink()
        batch.clear()


def ingest(
    draft: Path, sweeps: Sequence[Sweep], renamed: Iterable[tuple[str, str]] = ()
) -> dict[str, list[str]]:
    """Replace what the database `draft` holds of these sweeps. Return what is damaged in each.

    `renamed` has the old and the new name of those whose attempts need not be measured again.
    """
    try:
        with schema.attach(draft, OPTIONS) as db:
            loader = Loader(db, draft.with_name("batch.jsonl"))
            for old, new in renamed:
                _move_attempts(db, old, new)
            damage = {sweep.name: _replace_sweep(loader, sweep) for sweep in sweeps}
            if sweeps:
                _fill_cells(loader, sweeps)
                load_stopping(loader, [sweep.name for sweep in sweeps])
            db.execute("CHECKPOINT")
    except duckdb.IOException as error:
        raise OSError(str(error)) from None
    return damage


def load_plan(loader: Loader, plan: plans.StoredPlan) -> list[str]:
    """Insert the rows that come from a sweep's manifest and ledger. Return what is damaged."""
    sweep, damage = plan.sweep.name, []
    for table, rows in plans.plan_rows(plan).items():
        loader.add(table, {"sweep": sweep}, rows)
    for amendment, version in enumerate(plans.protocol_versions(plan)):
        try:
            for table, rows in plans.protocol_rows(plan, version):
                loader.add(table, {"sweep": sweep, "amendment": amendment}, rows)
        except BadInput as error:  # such as a metric whose plugin is gone
            damage.append(f"the protocol of {sweep} cannot be applied: {error}")
    loader.flush()
    return damage


def load_stopping(loader: Loader, sweeps: Sequence[str]) -> None:
    """Insert what these sweeps' stopping rules make of their rows in `store.cells`."""
    for table, key, rows in stopping.derive_rows(loader.db, sweeps):
        loader.add(table, key, rows)
    loader.flush()


def _replace_sweep(loader: Loader, sweep: Sweep) -> list[str]:
    db, name = loader.db, literal(sweep.name)
    if loaded_before := db.execute(f"FROM store.sweeps WHERE sweep = {name}").fetchall():
        for table in [*PLAN_TABLES, *PROTOCOL_TABLES, "cells"]:
            db.execute(f"DELETE FROM store.{table} WHERE sweep = {name}")
    try:
        plan = plans.StoredPlan(sweep, sweep.manifest(), sweep.ledger())
    except (BadInput, OSError) as error:
        _delete_outdated_attempts(db, sweep)
        return [f"the sweep {sweep.name} is left out: {error}"] if sweep.exists() else []
    damage = load_plan(loader, plan)
    if lines := ledger.read(sweep.folder / "ledger.jsonl")[1]:
        damage.append(f"the ledger of {sweep.name} is damaged: {plural(lines, 'line')} left out")
    doubts = doubtful_attempts(sweep)
    if loaded_before:
        if doubts:
            in_doubt = f"sweep = {name} AND attempt IN ({', '.join(map(literal, doubts))})"
            db.execute(f"UPDATE store.attempts SET revision = 'damaged' WHERE {in_doubt}")
        _delete_outdated_attempts(db, sweep)
    return damage + _load_new_attempts(loader, plan, doubts)


def _delete_outdated_attempts(db: DuckDBPyConnection, sweep: Sweep) -> None:
    """Delete the attempts that are gone from the sweep, or that must be measured again."""
    outdated = (
        "SELECT key FROM store.attempts ANTI JOIN store.listing USING (sweep, attempt, revision)"
        f" WHERE sweep = {literal(sweep.name)}"
    )
    if db.execute(f"{outdated} LIMIT 1").fetchall():
        for table in [*ATTEMPT_PARTS, "attempts"]:
            db.execute(f"DELETE FROM store.{table} WHERE key IN ({outdated})")


def _load_new_attempts(
    loader: Loader, plan: plans.StoredPlan, doubts: Mapping[str, str]
) -> list[str]:
    """Measure and insert the attempts that the database lacks. Return what is damaged."""
    sweep, damage = plan.sweep, []
    amendments, uncounted = sweep.regrades(plan.ledger), superseded(plan.ledger)
    lacking = loader.db.execute(
        "SELECT * EXCLUDE (sweep) FROM store.listing ANTI JOIN store.attempts"
        f" USING (sweep, attempt) WHERE sweep = {literal(sweep.name)}"
    ).fetchall()
    for listed in (ListingRow(*fields) for fields in lacking):
        folder, amendment = sweep.attempt_folder(listed.attempt), amendments.get(listed.attempt)
        key = {"key": _attempt_key(sweep, listed.attempt)}
        shared = {"sweep": sweep.name, **key}
        try:
            if listed.attempt in doubts:
                raise BadInput(doubts[listed.attempt])
            stored = read_attempt(folder)
            attempt = amended(stored, amendment) if amendment else stored
            row = measure(folder, attempt, journal.read(folder))
        except Exception as error:  # whatever is wrong with one attempt must not hide the rest
            # Reports show the reason, and are shared, so it holds no path of this machine.
            problem = str(error).replace(f"{folder}/", "")
            reason = f"{sweep.name}/cells/{folder.name} cannot be read: {problem}"
            if listed.attempt not in uncounted:
                damage.append(reason)
            shared |= asdict(Provenance("damaged", listed.status, None, regraded=False))
            damaged = DamagedRow(listed.attempt, listed.cell, listed.number, reason)
            loader.add("attempts", shared, [damaged])
            continue
        row, outside_metrics = stored_metrics.complete(sweep, row, stored.settings.client["name"])
        loader.outside_metrics |= outside_metrics
        regraded = amendment is not None
        shared |= asdict(Provenance(listed.revision, listed.status, score(stored), regraded))
        loader.add("attempts", shared | dict.fromkeys(ATTEMPT_PARTS), [row])
        for part in ATTEMPT_PARTS:
            loader.add(part, key, getattr(row, part))
    loader.flush()
    return damage


def _move_attempts(db: DuckDBPyConnection, old: str, new: str) -> None:
    """Give a sweep's attempts the name and the keys that they would have in the sweep `new`."""
    new_key, in_old = f"key = xor(key, {_hash(old) ^ _hash(new)})", f"sweep = {literal(old)}"
    for table in ATTEMPT_PARTS:
        old_keys = f"SELECT key FROM store.attempts WHERE {in_old}"
        db.execute(f"UPDATE store.{table} SET {new_key} WHERE key IN ({old_keys})")
    db.execute(f"UPDATE store.attempts SET {new_key}, sweep = {literal(new)} WHERE {in_old}")


def _attempt_key(sweep: Sweep, attempt: str) -> int:
    return _hash(sweep.name) ^ _hash(attempt)


def _hash(name: str) -> int:
    return int.from_bytes(blake2b(name.encode(), digest_size=8).digest(), signed=True)


def _fill_cells(loader: Loader, sweeps: Sequence[Sweep]) -> None:
    """Add these sweeps to `store.cells`. If the metrics have changed, make all of it anew."""
    db = loader.db
    before = dict(db.execute("SELECT name, gives FROM store.metrics ORDER BY position").fetchall())
    now = _metric_columns(db, before | loader.outside_metrics | before)
    if now == before:
        names = ", ".join(literal(sweep.name) for sweep in sweeps)
        db.execute(f"INSERT INTO store.cells {schema.cells_query(now)} WHERE sweep IN ({names})")
        return
    db.execute(f"TRUNCATE store.metrics; {schema.metric_script(now)}")
    loader.add("metrics", {}, (MetricRow(n, *column) for n, column in enumerate(now.items())))
    loader.flush()


def _metric_columns(db: DuckDBPyConnection, before: dict[str, str]) -> dict[str, str]:
    """Return the metrics that get a column, each with what it gives.

    A metric keeps its column when its plugin is gone. It gets none if the name is one of ours.
    """
    cell_columns = db.table("store.cells").columns
    taken_in_cells = cell_columns[: cell_columns.index("key") + 1]
    taken_in_calls = ["cell", *columns("tool_calls")]
    installed = [(metric.name, metric.gives) for metric in metrics.installed()]
    # SQL ignores case, so of two names that differ only in case the later one gets the column.
    distinct = {name.lower(): (name, gives) for name, gives in [*before.items(), *installed]}
    return {
        name: gives
        for name, gives in distinct.values()
        if name.lower() not in (taken_in_calls if gives == "call_labels" else taken_in_cells)
    }
