"""Keep the database's two files up to date with the evidence, and open them.

DuckDB locks a file even against readers, so no file is ever changed in place. A refresh works on a
copy and renames it. Our commands read `.cache/index.duckdb`; `matrix.duckdb` is for other tools.
"""

from __future__ import annotations

import fcntl
import logging
import os
import shutil
import zlib
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from matrix.database import schema
from matrix.evidence.sweep import Sweep, list_sweeps
from matrix.util import fs
from matrix.util.errors import BadInput

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

log = logging.getLogger(__name__)

INDEX = ".cache/index.duckdb"
STATE = ".cache/state.json"
PUBLISHED = "matrix.duckdb"


class IndexState(Struct):
    """What the index was built from. A stamp is a string that changes whenever its files do."""

    schema: str = ""  # its digest
    index: str = ""  # the stamps of the two files, as they were written
    published: str = ""
    sweeps: dict[str, str] = {}  # the stamp of each sweep, as it was read
    damage: dict[str, list[str]] = {}  # what could not be read, by sweep


def connect(results: Path, *, threads: int | None = None) -> DuckDBPyConnection:
    """Refresh the database, and open a connection that can change nothing and reach no file."""
    import duckdb

    refresh(results)
    if not results.is_dir():
        return open_read_only(schema.blank(), threads)
    try:
        return open_read_only(results / INDEX, threads)
    except duckdb.Error:  # the index is corrupt, so build it again
        (results / STATE).unlink(missing_ok=True)
        refresh(results)
        return open_read_only(results / INDEX, threads)


def refresh(results: Path) -> None:
    """Bring both files up to date with the evidence. This is nearly free when they are."""
    if not results.is_dir():
        return
    if not is_up_to_date(results):
        try:
            (results / INDEX).parent.mkdir(exist_ok=True)
            with (results / ".cache" / "lock").open("ab") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                _update(results, _read_state(results))
        except OSError as error:
            raise BadInput(f"cannot update the database in {results}: {error}") from None
    for messages in _read_state(results).damage.values():
        for message in messages[:3]:
            log.warning("%s", message)
        if messages[3:]:
            log.warning("%d more attempts of that sweep are damaged", len(messages) - 3)


def is_up_to_date(results: Path) -> bool:
    """Tell whether both files hold the evidence as it is now."""
    state = _read_state(results)
    return (
        _index_is_usable(results, state)
        and state.published == _file_stamp(results / PUBLISHED)
        and state.sweeps == _sweep_stamps(results)
    )


def damaged(sweep: Sweep) -> list[str]:
    """List the attempts that would count, but cannot be read."""
    results = sweep.folder.parent
    refresh(results)
    if not _read_state(results).damage.get(sweep.name):
        return []
    query = "SELECT attempt FROM cells WHERE sweep = ? AND cause = 'damaged_evidence'"
    with open_read_only(results / INDEX, 1) as db:
        return [name for (name,) in db.execute(query, [sweep.name]).fetchall()]


def open_read_only(path: Path, threads: int | None) -> DuckDBPyConnection:
    """Open a database file so that no query can change it or reach another file."""
    db = schema.attach(path, "READ_ONLY", threads)
    db.execute(
        "SET temp_directory = ''; SET enable_external_access = false; SET lock_configuration = true"
    )
    return db


def _update(results: Path, state: IndexState) -> None:
    index, published = results / INDEX, results / PUBLISHED
    for file in (index, published):  # a refresh that was killed leaves its large copy behind
        for leftover in file.parent.glob(f".{file.name}.*"):
            fs.remove_tree(leftover)
    if not _index_is_usable(results, state):
        state = IndexState(schema.digest())
    # Stamped before they are read, so that what arrives meanwhile is left for the next refresh.
    stamps = _sweep_stamps(results)
    if not state.index or stamps != state.sweeps:
        from matrix.database.ingest import ingest

        changed = {name for name, _ in stamps.items() ^ state.sweeps.items()}
        damage = {name: messages for name, messages in state.damage.items() if name not in changed}
        with fs.atomic_write(index, durable=True) as draft:
            shutil.copyfile(index if state.index else schema.blank(), draft)
            sweeps = [Sweep(results / name) for name in sorted(changed)]
            damage |= ingest(draft, sweeps, _renamed(state, stamps))
        state = IndexState(state.schema, _file_stamp(index), "", stamps, damage)
    if not state.published or state.published != _file_stamp(published):
        with fs.atomic_write(published, durable=True) as draft:
            shutil.copyfile(index, draft)
            # The log of another tool's writes must not be replayed on the new file.
            published.with_name(f"{PUBLISHED}.wal").unlink(missing_ok=True)
        state.published = _file_stamp(published)
    fs.write_json(results / STATE, state)


def _renamed(state: IndexState, stamps: dict[str, str]) -> list[tuple[str, str]]:
    """Pair each undamaged sweep that is gone with a new one that has the very same files."""
    gone = [name for name in state.sweeps.keys() - stamps.keys() if not state.damage.get(name)]
    old_names = {state.sweeps[name]: name for name in gone}
    new_names = {stamps[name]: name for name in stamps.keys() - state.sweeps.keys()}
    return [(old_names[stamp], name) for stamp, name in new_names.items() if stamp in old_names]


def _read_state(results: Path) -> IndexState:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((results / STATE).read_bytes(), type=IndexState)
    return IndexState()


def _index_is_usable(results: Path, state: IndexState) -> bool:
    """Tell whether the index has today's schema, and nothing else has changed it."""
    return state.schema == schema.digest() and state.index == _file_stamp(results / INDEX)


def _sweep_stamps(results: Path) -> dict[str, str]:
    return {sweep.name: _sweep_stamp(sweep.folder) for sweep in list_sweeps(results)}


def _sweep_stamp(folder: Path) -> str:
    # A folder's own time is too coarse to tell two attempts in quick succession apart.
    names = os.listdir(folder / "cells") if (folder / "cells").is_dir() else []  # noqa: PTH208
    attempts = f"{len(names)}:{zlib.crc32(os.fsencode(''.join(names)))}"
    manifest, ledger = _file_stamp(folder / "manifest.json"), _file_stamp(folder / "ledger.jsonl")
    return f"{manifest} {ledger} {attempts}"


def _file_stamp(path: Path) -> str:
    try:
        status = path.stat()
    except FileNotFoundError:
        return "absent"
    return f"{status.st_size}:{status.st_mtime_ns}"
