"""Rows go into DuckDB in bulk, through files of JSON lines: an INSERT a row costs a millisecond."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec
from duckdb import DuckDBPyConnection
from msgspec import Struct
from msgspec.structs import asdict

from matrix.database.schema import columns, identifier, literal

BATCH_BYTES = 1 << 20
HELD_BYTES = 6 << 20  # DuckDB keeps what it is given in memory until it is told otherwise


class Loader:
    def __init__(self, db: DuckDBPyConnection, scratch: Path) -> None:
        self.db, self.scratch = db, scratch
        self._batches: dict[str, bytearray] = {}
        self._held = 0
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
        for table, batch in self._batches.items():
            if batch:
                self._insert(table, batch)

    def _insert(self, table: str, batch: bytearray) -> None:
        shape = ", ".join(f"{identifier(name)}: '{kind}'" for name, kind in columns(table).items())
        self.scratch.write_bytes(batch)
        # DuckDB takes a path for a pattern.
        pattern = "".join(f"[{c}]" if c in "[*?" else c for c in str(self.scratch))
        self.db.execute(
            f"INSERT INTO store.{table} FROM read_json({literal(pattern)}, columns = {{{shape}}},"
            f" format = 'nd', maximum_object_size = {len(batch) + 1}, hive_partitioning = false)"
        )
        self.scratch.unlink()
        self._held += len(batch)
        batch.clear()
        if self._held > HELD_BYTES:
            self.release()

    def release(self) -> None:
        """Write out and evict. A lasting memory limit would instead fail on long texts."""
        self.db.execute("SET max_vacuum_tasks = 0")  # merging row groups holds them all at once
        self.db.execute("CHECKPOINT; SET memory_limit = '8MB'; RESET memory_limit")
        self._held = 0
