"""Rows that a sweep has measured already, left where a refresh will find them."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec

from matrix.measure.rows import Rows

DECODER = msgspec.json.Decoder(Rows)


def folder(results: Path) -> Path:
    return results / ".cache" / "spool"


def spool(results: Path, rows: Rows) -> None:
    """Call it once the attempt is complete. It is only a cache, so it never fails."""
    with suppress(OSError):
        folder(results).mkdir(parents=True, exist_ok=True)
        (folder(results) / rows.attempt).write_bytes(msgspec.json.encode(rows))


def take(results: Path, attempt: str, since: str | None) -> Rows | None:
    """Remove an attempt's rows, and return them if they are whole and no older than `since`."""
    path = folder(results) / attempt
    try:
        written, data = path.stat().st_mtime, path.read_bytes()
        path.unlink()
        if since and written < datetime.fromisoformat(since).timestamp():
            return None
        return DECODER.decode(data)
    except (OSError, msgspec.DecodeError):
        return None
