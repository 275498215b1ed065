"""Takes the sweeps that changed into a draft of the database."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import duckdb
import msgspec
from duckdb import DuckDBPyConnection

from matrix import registry
from matrix.database import attempts, plans, protocols, schema
from matrix.database.loader import Loader
from matrix.database.records import PARTS, PLAN, PROTOCOL
from matrix.database.schema import identifier, literal
from matrix.errors import BadInput
from matrix.evidence.sweep import Sweep

# A draft needs no log. A whole row group is in memory while it is written, texts and all.
OPTIONS = "READ_WRITE, RECOVERY_MODE 'no_wal_writes', ROW_GROUP_SIZE 4096"


def ingest(draft: Path, sweeps: Sequence[Sweep]) -> dict[str, list[str]]:
    """Replace what the draft holds of these sweeps. Returns what is damaged in each."""
    try:
        with schema.attach(draft, OPTIONS) as db:
            db.execute("SET threads = 1")
            loader = Loader(db, draft.with_name("batch.jsonl"))
            damage = {sweep.name: _replace(loader, sweep) for sweep in sweeps}
            db.execute("CHECKPOINT")
    except duckdb.IOException as error:
        raise OSError(str(error)) from None
    return damage


def _replace(loader: Loader, sweep: Sweep) -> list[str]:
    db, name = loader.db, literal(sweep.name)
    held: dict[str, str] = {}
    if db.execute(f"FROM store.sweeps WHERE sweep = {name}").fetchall():
        for table in [*PLAN, *PROTOCOL, "cells"]:
            db.execute(f"DELETE FROM store.{table} WHERE sweep = {name}")
        query = f"SELECT attempt, edition FROM store.attempts WHERE sweep = {name}"
        held = dict(db.execute(query).fetchall())
    try:
        evidence = plans.read(sweep)
    except (BadInput, OSError, msgspec.DecodeError) as error:
        _forget(db, sweep, held)
        return [f"the sweep {sweep.name} is left out: {error}"] if sweep.exists() else []
    plans.load(loader, evidence)
    damage = protocols.load(loader, evidence)
    editions = attempts.editions(evidence)
    _forget(db, sweep, [one for one, edition in held.items() if editions.get(one) != edition])
    lacking = [one for one in evidence.stored if held.get(one.name) != editions[one.name]]
    damage += attempts.load(loader, evidence, lacking, editions)
    loader.flush()
    _fill_cells(db, sweep)
    return damage


def _forget(db: DuckDBPyConnection, sweep: Sweep, names: Iterable[str]) -> None:
    if keys := [attempts.key(sweep, name) for name in names]:
        chosen = f"SELECT unnest('{keys}'::BIGINT[])"
        for table in [*PARTS, "attempts"]:
            db.execute(f"DELETE FROM store.{table} WHERE key IN ({chosen})")


def _fill_cells(db: DuckDBPyConnection, sweep: Sweep) -> None:
    """Each metric gets a column, unless a column of ours has its name."""
    measured = db.execute(
        "SELECT DISTINCT unnest(names) FROM (SELECT DISTINCT map_keys(metrics) AS names"
        f" FROM store.attempts WHERE sweep = {literal(sweep.name)}) ORDER BY ALL"
    ).fetchall()
    names = {name.lower(): name for name in [*registry.metrics, *(row[0] for row in measured)]}
    present = db.table("store.cells").columns
    ours = {*present[: present.index("key") + 1]}
    metrics = [name for lower, name in names.items() if lower not in ours]
    values = "".join(f", metrics[{literal(name)}] AS {identifier(name)}" for name in metrics)
    rows = schema.fill_cells(sweep.name, values)
    if {name.lower() for name in present} >= names.keys():
        db.execute(f"INSERT INTO store.cells BY NAME {rows}")
    else:
        db.execute(
            f"CREATE OR REPLACE TABLE store.cells AS FROM store.cells UNION ALL BY NAME {rows};"
            "CREATE OR REPLACE VIEW cells AS SELECT * EXCLUDE (key) FROM store.cells"
        )
