"""Read and write the folder that holds a sweep's evidence.

results/NAME/manifest.json            the plan, with a copy in manifest.json.bak
             ledger.jsonl             decisions and annotations
             tasks/DIGEST/            each task as it was run; at least its prompt.md
             running/CELL.N/          an attempt in progress
             cells/CELL.N.STATUS/     a complete attempt, which is never changed again
             interrupted/CELL.N/      an attempt that was never completed
             again/CELL.againN/       a cell that was run again, laid out like a sweep; not counted
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar, get_args

import msgspec
from msgspec.structs import replace

from matrix.evidence import integrity, journal, secrets
from matrix.evidence.ledger import AnyEntry, Entry, Regraded, can_regrade, superseded
from matrix.evidence.ledger import read as read_ledger
from matrix.evidence.manifest import Manifest
from matrix.types.record import FORMAT, SCORED, Attempt, Status
from matrix.types.task import Task
from matrix.util import fs
from matrix.util.errors import BadInput, unknown

E = TypeVar("E", bound=Entry)
T = TypeVar("T")

MANIFESTS = ("manifest.json", "manifest.json.bak")  # no cell can be placed without the plan
TASK_DIGESTS = "digests.json"  # in the copy of a task
ATTEMPT_NAME = re.compile(rf"([^./]+)\.([1-9][0-9]*)(?:\.({'|'.join(get_args(Status))}))?")


class AttemptName(NamedTuple):
    """The name of an attempt's folder: `CELL.N` while it runs, `CELL.N.STATUS` once complete."""

    cell: str
    number: int  # from 1
    status: str | None = None

    @classmethod
    def parse(cls, name: str) -> AttemptName | None:
        """Split a folder's name into its parts. Return None if it is not an attempt's."""
        match = ATTEMPT_NAME.fullmatch(name)
        return cls(match[1], int(match[2]), match[3]) if match else None

    def __str__(self) -> str:
        name = f"{self.cell}.{self.number}"
        return f"{name}.{self.status}" if self.status else name


class StoredAttempt(NamedTuple):
    """A complete attempt, as far as its folder's name and any regrading describe it."""

    cell: str
    number: int
    status: str
    name: str  # of the folder, which keeps the original status
    regraded_by: str | None = None  # the digest of the task whose oracle graded it last


class DamagedFile(BadInput):
    """A stored file is missing, or is not as it was written."""


class Versioned(msgspec.Struct):
    """The format number of a stored file, which is read before the rest of it."""

    format: int


@dataclass(frozen=True)
class Sweep:
    """One sweep's folder, with the methods that read and write it."""

    folder: Path

    @property
    def name(self) -> str:
        """Return the sweep's name, which is that of its folder."""
        return self.folder.name

    def exists(self) -> bool:
        """Tell whether the sweep has been saved."""
        return (self.folder / "manifest.json").exists()

    def manifest(self) -> Manifest:
        """Read the plan, from its copy if it is damaged."""
        original, copy = (self.folder / name for name in MANIFESTS)
        try:
            manifest = _read_versioned(original, Manifest)
        except DamagedFile:
            if not copy.exists():
                raise
            manifest = _read_versioned(copy, Manifest)
        if manifest.format > 1:
            return manifest
        self._learn_old_secrets(manifest)
        return secrets.clean_manifest(manifest)

    def _learn_old_secrets(self, manifest: Manifest) -> None:
        """Find the secrets that only attempts of format 1 still hold, once the plan is resaved."""
        arms = {arm.id: arm for arm in manifest.arms if "oc.env" in str(arm.chosen)}
        if not arms:
            return
        arm_of = {cell.id: cell.arm for cell in manifest.cells()}
        for stored in self.stored():
            if arm := arms.get(arm_of.get(stored.cell, "")):
                with suppress(DamagedFile):
                    file = self.attempt_folder(stored.name) / "cell.json"
                    if (attempt := _read_versioned(file, Attempt)).format == 1:
                        secrets.learn_variables(arms.pop(arm.id), attempt.settings)

    def save(self, manifest: Manifest) -> None:
        """Write the plan, and create the sweep's folders."""
        for part in ("cells", "running", "tasks"):
            (self.folder / part).mkdir(parents=True, exist_ok=True)
        content = msgspec.json.encode(manifest)
        for path in (self.folder / name for name in MANIFESTS):
            # Rewriting it unchanged would make the database load the whole plan again.
            if not path.exists() or path.read_bytes() != content:
                with fs.atomic_write(path, durable=True) as draft:
                    draft.write_bytes(content)
                fs.sync(self.folder.parent)

    def append(self, entry: AnyEntry) -> None:
        """Add an entry to the ledger."""
        self.append_together([entry])

    def append_together(self, entries: Sequence[AnyEntry]) -> None:
        """Add entries to the ledger and sync it. Whatever interrupts that leaves all or none."""
        if cleaned := list(map(secrets.clean_entry, entries)):
            file = self.folder / "ledger.jsonl"
            fs.append_json_line(file, cleaned if cleaned[1:] else cleaned[0])
            fs.sync_trees([file])

    def ledger(self) -> list[AnyEntry]:
        """Read the whole ledger, except any damaged lines."""
        return list(map(secrets.clean_entry, read_ledger(self.folder / "ledger.jsonl")[0]))

    def entries(self, kind: type[E]) -> list[E]:
        """Read the ledger's entries of one kind."""
        return [entry for entry in self.ledger() if isinstance(entry, kind)]

    def kept(self, task_digest: str) -> Path:
        """Return the folder that holds the sweep's copy of a task."""
        return self.folder / "tasks" / task_digest

    def keep(self, task: Task) -> Task:
        """Copy a task into the sweep. Return a task that reads from the copy, if its kind can.

        An earlier copy is replaced, unless its digests show that it is whole.
        """
        folder = self.kept(task.digest)
        if self.is_kept_whole(task.digest):
            return task.keep(folder)
        fs.remove_tree(folder)
        digest, task = task.digest, task.keep(folder)
        if task.digest != digest:
            fs.remove_tree(folder)
            raise BadInput(f"the task {task.name} has changed since it was read; try again")
        if not (folder / "prompt.md").exists():
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "prompt.md").write_bytes(task.prompt.encode(errors="replace"))
        fs.write_json(folder / TASK_DIGESTS, integrity.digests(folder, besides=TASK_DIGESTS))
        integrity.syncer.add(folder)
        return task

    def is_kept_whole(self, task_digest: str) -> bool | None:
        """Tell whether a task's copy matches its digests. None if it has none, as in format 1."""
        folder = self.kept(task_digest)
        try:
            digests = msgspec.json.decode((folder / TASK_DIGESTS).read_bytes(), type=dict[str, str])
        except FileNotFoundError:
            return None if folder.exists() else False
        except msgspec.DecodeError:
            return False
        return integrity.damaged_file(folder, digests) is None

    def prompt(self, task_digest: str) -> str | None:
        """Read the stored prompt of a task, unless it is missing or was emptied."""
        file = self.kept(task_digest) / "prompt.md"
        content = file.read_bytes().strip(b"\0") if file.is_file() else b""
        return content.decode("utf-8-sig", "replace") or None

    def stored(self) -> list[StoredAttempt]:
        """List every complete attempt, by cell and then by number."""
        return sorted(
            StoredAttempt(name.cell, name.number, name.status, str(name))
            for name in _attempts_in(self.folder / "cells")
            if name.status
        )

    def standing(self, ledger: Sequence[Entry] | None = None) -> dict[str, StoredAttempt]:
        """Return the attempt that counts for each cell, with the status of its latest grade.

        That is the cell's last attempt which is not superseded. `ledger` defaults to the sweep's.
        """
        ledger = self.ledger() if ledger is None else ledger
        excluded, amendments = superseded(ledger), self.regrades(ledger)
        return {
            attempt.cell: _amend(attempt, amendments.get(attempt.name))
            for attempt in self.stored()
            if attempt.name not in excluded
        }

    def regrades(self, ledger: Sequence[Entry] | None = None) -> dict[str, Regraded]:
        """Return the latest valid regrading of each attempt that has one, by attempt name."""
        ledger = self.ledger() if ledger is None else ledger
        return {
            entry.attempt: entry
            for entry in ledger
            if isinstance(entry, Regraded) and not entry.grade.error
            if self._is_amendable(entry.attempt)
        }

    def _is_amendable(self, name: str) -> bool:
        try:
            return name.endswith(SCORED) or can_regrade(read_attempt(self.attempt_folder(name)))
        except BadInput:
            return False

    def attempt_folder(self, name: str) -> Path:
        """Return the folder of a complete attempt."""
        return self.folder / "cells" / name

    def begin(self, attempt: Attempt) -> Path:
        """Create and return the folder of a new attempt, in `running`."""
        folder = self.folder / "running" / str(AttemptName(attempt.cell, attempt.number))
        folder.mkdir()
        (folder / "cell.json").write_bytes(msgspec.json.encode(secrets.clean_attempt(attempt)))
        return folder

    def complete(self, staged: Path, attempt: Attempt) -> Path:
        """Store an attempt's outcome, move its folder into `cells`, and return the new path."""
        secrets.clean_folder(staged)
        files = integrity.digests(staged, besides="cell.json")
        fs.write_json(staged / "cell.json", replace(secrets.clean_attempt(attempt), files=files))
        return self.add(staged, str(AttemptName(attempt.cell, attempt.number, attempt.status)))

    def add(self, folder: Path, name: str) -> Path:
        """Move a complete attempt into `cells`, have it synced, and return its new path."""
        folder = folder.rename(self.attempt_folder(name))
        integrity.syncer.add(folder)
        return folder

    def set_aside(self, staged: Path) -> None:
        """Move an attempt that will never be complete to `interrupted`, where it does not count."""
        folder = self.folder / "interrupted"
        folder.mkdir(exist_ok=True)
        with suppress(OSError):  # a full disk must not keep it in `running`
            secrets.clean_folder(staged)
        earlier = len(list(folder.glob(f"{staged.name}*")))
        staged.rename(folder / (f"{staged.name}-{earlier}" if earlier else staged.name))

    def running(self) -> list[Path]:
        """List the folders of the attempts that are in progress, or were when a run was killed."""
        folder = self.folder / "running"
        return [folder / str(name) for name in _attempts_in(folder)]


def read_attempt(folder: Path) -> Attempt:
    """Read an attempt's `cell.json`. Raise BadInput if it or another of its files is damaged."""
    attempt = _read_versioned(folder / "cell.json", Attempt)
    if name := integrity.damaged_file(folder, attempt.files):
        raise DamagedFile(f"{folder / name} is damaged: it does not match its digest")
    if attempt.format > 1:
        return attempt
    # Format 1 has no digests. But no file of JSON lines is made before it has a line.
    for name in (name for name in fs.plain_files(folder) if name.endswith(".jsonl")):
        if attempt.status != "running" and not (folder / name).read_bytes().endswith(b"\n"):
            raise DamagedFile(f"{folder / name} is damaged: it is cut short")
    return secrets.clean_attempt(attempt)


def why_unreadable(attempt: Path) -> str | None:
    """Return what is wrong with an attempt's files, or None if they are whole."""
    try:
        read_attempt(attempt)
        journal.read(attempt)
    except BadInput as error:
        return str(error)
    return None


def list_sweeps(results: Path) -> list[Sweep]:
    """List the sweeps in a results folder, by name."""
    return [Sweep(manifest.parent) for manifest in sorted(results.glob("[!.]*/manifest.json"))]


def find_sweep(results: Path, name: str | None) -> Sweep:
    """Return the sweep with this name or folder, or the latest if `name` is None."""
    known = {sweep.name: sweep for sweep in list_sweeps(results)}
    if not known:
        raise BadInput(no_sweep_message(results))
    if name is None:
        return max(known.values(), key=_created)
    folder = Path(name)  # a shell completes a name to `results/NAME/`
    if folder.name in known and (folder.parent == Path() or folder.parent.resolve() == results):
        return known[folder.name]
    raise unknown("sweep", name, known)


def no_sweep_message(results: Path) -> str:
    """Say that a results folder is empty, and what to do about it."""
    return (
        f"There is no sweep in {results}. Go to the folder where you ran one, or try: "
        "matrix run experiment=demo"
    )


def _created(sweep: Sweep) -> str:
    """Return when a sweep was planned. One whose plan is lost counts as the oldest."""
    try:
        return sweep.manifest().created
    except DamagedFile:
        return ""


def _amend(attempt: StoredAttempt, amendment: Regraded | None) -> StoredAttempt:
    if amendment is None:
        return attempt
    return attempt._replace(status=amendment.status, regraded_by=amendment.task_digest)


def _attempts_in(folder: Path) -> list[AttemptName]:
    """List the attempts in a folder, ignoring any other file that was put there."""
    names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208 (ten times faster)
    return [name for name in map(AttemptName.parse, names) if name]


def _read_versioned(path: Path, shape: type[T]) -> T:
    """Decode a stored JSON file, refusing a format that is newer than this version's."""
    try:
        data = path.read_bytes()
        if (version := msgspec.json.decode(data, type=Versioned).format) > FORMAT:
            raise BadInput(f"{path} has format {version}; this matrix reads up to {FORMAT}")
        return msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, FileNotFoundError) as error:
        raise DamagedFile(f"{path} is damaged: {error}") from None
