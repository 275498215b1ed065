"""Import an archive as a new sweep, or merge it into the local copy of the same sweep.

The archive is unpacked into a staging folder and fully checked before the results are changed.
"""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple

import duckdb
import msgspec
from msgspec.structs import replace

from matrix.database import schema
from matrix.database.ingest import ingest
from matrix.evidence import integrity, ledger, trust
from matrix.evidence.ledger import AnyEntry, Regraded
from matrix.evidence.manifest import Manifest
from matrix.evidence.server_facts import ServerFacts
from matrix.evidence.sweep import StoredAttempt, Sweep, list_sweeps, read_attempt
from matrix.export import archive
from matrix.measure.regrades import log_file
from matrix.measure.stored_metrics import measurement_file
from matrix.plan import arms
from matrix.plan.plan import check_cells
from matrix.plan.settings import folder_name
from matrix.types.record import SCORED, Attempt, TaskFacts
from matrix.util import fs
from matrix.util.concurrency import lock
from matrix.util.errors import BadInput
from matrix.util.text import printable

CONFLICT_ADVICE = "To look at the archive by itself, set MATRIX_RESULTS to a new folder"


class ImportResult(NamedTuple):
    """What an import did."""

    sweep: Sweep
    attempts: int  # how many were new
    changed: bool


class Additions(NamedTuple):
    """What an imported copy of a sweep adds to the local copy."""

    manifest: Manifest | None  # the merged plan, if it differs from the local one
    entries: list[AnyEntry]
    attempts: list[str]  # folder names


async def import_archive(file: Path, results: Path) -> ImportResult:
    """Add an archive's sweep to the results, or raise BadInput and change nothing."""
    async with lock(f"the imports into {results}", "another import"):
        with _staging_folder(results) as staging:
            with _refuse_on_error(file, staging):
                imported = archive.unpack(file, staging)
                _check_plan(imported)
            local = _destination(imported, results)
            async with lock(f"the sweep {local.folder}", "an import"):
                with _refuse_on_error(file, staging):
                    additions = _find_additions(local, imported) if local.exists() else None
                    if additions is not None and not any(additions):
                        return ImportResult(local, 0, changed=False)
                    _check_rows(imported, staging)
                integrity.syncer.flush()
                fs.sync_trees([imported.folder])
                if additions is None:
                    _add_sweep(local, imported)
                    return ImportResult(local, len(local.stored()), changed=True)
                _merge(local, imported, additions)
                return ImportResult(local, len(additions.attempts), changed=True)


def _staging_folder(results: Path) -> AbstractContextManager[Path]:
    """Make a temporary folder on the results' file system, so that files can move by rename."""
    nearest = next(folder for folder in (results, *results.parents) if folder.exists())
    return fs.temporary_folder(nearest, ".matrix-import-")


@contextmanager
def _refuse_on_error(file: Path, staging: Path) -> Iterator[None]:
    """Turn an error into a refusal that names the archive, and not the staging folder."""
    try:
        yield
    except (BadInput, OSError) as error:
        cause = str(error).replace(f"{staging}/", "")
        raise BadInput(printable(f"cannot import {file}: {cause}. Nothing was changed.")) from None


def _destination(imported: Sweep, results: Path) -> Sweep:
    """Return the local copy of the same sweep, under any name, or else an unused folder."""
    manifest = imported.manifest()
    for sweep in list_sweeps(results):
        with suppress(BadInput):
            if sweep.manifest().uid == manifest.uid:
                return sweep
    machine = re.sub(r"[^\w-]", "-", manifest.machine, flags=re.ASCII)[:20]
    for name in (imported.name, f"{imported.name[:50]}-{machine}"):
        if not (results / name).exists():
            return Sweep(results / name)
    return Sweep(results / f"{imported.name[:50]}-{manifest.uid}")


# Checking the imported sweep by itself


def _check_plan(sweep: Sweep) -> None:
    """Check that each attempt is in the plan, and that no name used as a path leads outside."""
    manifest = sweep.manifest()
    check_cells(sum(max(0, repeats) for arm in manifest.arms for repeats in arm.tasks.values()))
    if ledger.read(sweep.folder / "ledger.jsonl")[1]:
        raise BadInput("its ledger is damaged")
    if not re.fullmatch(r"[0-9a-f]{24}", manifest.uid):
        raise BadInput(f"its id {manifest.uid!r} is not one that matrix gives")
    cells = {cell.id: cell for cell in manifest.cells()}
    if any(cell.task not in manifest.tasks for cell in cells.values()):
        raise BadInput("its plan names a task that it does not have")
    for stored in sweep.stored():
        attempt, cell = _read(sweep, stored), cells.get(stored.cell)
        recorded = (attempt.cell, attempt.number, attempt.status, attempt.arm, attempt.task.name)
        if not cell or recorded != (cell.id, stored.number, stored.status, cell.arm, cell.task):
            raise BadInput(f"the attempt {stored.name} does not belong to its plan")
        if not re.fullmatch(archive.DIGEST, attempt.task.digest):
            raise BadInput(f"the attempt {stored.name} names a task outside the sweep")
        folder_name("tag", attempt.settings.tag)


def _check_rows(sweep: Sweep, staging: Path) -> None:
    """Load the sweep into a scratch database, since one bad value would break every query."""
    scratch = shutil.copyfile(schema.blank(), staging / ".scratch.duckdb")
    try:
        ingest(scratch, [sweep])
        with schema.attach(scratch, "READ_ONLY") as db:
            db.execute("FROM sweeps; FROM loads; FROM protocols; FROM attempts").fetchall()
            damaged = db.execute("FROM attempts SELECT reason WHERE cause = 'damaged_evidence'")
            if row := damaged.fetchone():
                raise BadInput(row[0])
    except duckdb.Error as error:
        raise BadInput(f"it is damaged: {str(error).splitlines()[0]}") from None


# Comparing it with the local copy


def _find_additions(local: Sweep, imported: Sweep) -> Additions:
    """Work out what the imported copy adds. Raise BadInput if the two copies conflict."""
    local_attempts = {(stored.cell, stored.number): stored for stored in local.stored()}
    new_attempts = []
    for stored in imported.stored():
        twin = local_attempts.get((stored.cell, stored.number))
        if twin is None:
            new_attempts.append(stored.name)
        elif _read(local, twin) != _read(imported, stored):
            raise BadInput(
                f"the cell {stored.cell} was run in both copies of the sweep, and choosing between "
                f"the results would bias them. {CONFLICT_ADVICE}"
            )
    known = {msgspec.json.encode(entry) for entry in local.ledger()}
    new_entries = [entry for entry in imported.ledger() if msgspec.json.encode(entry) not in known]
    digests = _scored_task_digests([local, imported], [*local.ledger(), *new_entries])
    manifest = _merge_manifests(local.manifest(), imported.manifest(), digests)
    return Additions(manifest if manifest != local.manifest() else None, new_entries, new_attempts)


def _scored_task_digests(copies: list[Sweep], entries: list[AnyEntry]) -> set[str]:
    """Return the digests of the tasks that the scores of both copies come from.

    Raise BadInput if the scores mix two versions of a task, or of an arm's model, server or client.
    """
    task_versions: dict[str, set[object]] = defaultdict(set)
    arm_versions: dict[str, set[object]] = defaultdict(set)
    setups: dict[str, ServerFacts] = {}  # the first of each arm
    for copy in copies:
        own_setups = {}
        for stored in copy.standing(entries).values():
            if stored.status in SCORED:
                attempt = _read(copy, stored)
                task = f"the task {attempt.task.name}"
                digest = stored.regraded_by or attempt.task.digest
                task_versions[task].add(replace(attempt.task, digest=digest).version)
                if mounts_digest := attempt.task.mounts_digest:
                    task_versions[f"what {task} mounts"].add(mounts_digest)
                arm = f"the model or client of the arm {attempt.settings.label}/{attempt.arm[:4]}"
                arm_versions[arm].add((attempt.model.digest, attempt.client_version))
                own_setups[attempt.arm] = ServerFacts.of(attempt)
        for arm_id, setup in own_setups.items():
            if changes := setups.setdefault(arm_id, setup).changes(setup):
                raise BadInput(
                    f"the model's server differs between the two copies of the sweep "
                    f"({changes[0]}), and results must not mix. {CONFLICT_ADVICE}"
                )
    for label, versions in (task_versions | arm_versions).items():
        if len(versions) > 1:
            raise BadInput(
                f"{label} differs between the two copies of the sweep, and results must not mix. "
                f"{CONFLICT_ADVICE}"
            )
    return {str(digest) for digests in task_versions.values() for digest in digests}


def _merge_manifests(local: Manifest, imported: Manifest, scored: set[str]) -> Manifest:
    """Combine two plans. Of two versions of a task, keep the one whose digest is in `scored`."""

    def agreement(facts: TaskFacts) -> tuple[bool, bool]:
        return facts.version in scored, facts.mounts_digest in scored

    merged = deepcopy(local)
    merged.commands += [command for command in imported.commands if command not in local.commands]
    for name, task in imported.tasks.items():
        local_task = local.tasks.get(name)
        if not local_task or agreement(task.facts) > agreement(local_task.facts):
            merged.tasks[name] = task
    merged.arms = arms.merge_arms(local.arms, imported.arms)
    return merged


def _read(sweep: Sweep, stored: StoredAttempt) -> Attempt:
    return read_attempt(sweep.attempt_folder(stored.name))


# Changing the results


def _add_sweep(local: Sweep, imported: Sweep) -> None:
    """Move a new sweep into the results, without the launcher for the sender's cluster."""
    imported.save(replace(imported.manifest(), launcher={}))
    trust.mark_untrusted(imported)
    local.folder.parent.mkdir(parents=True, exist_ok=True)
    imported.folder.rename(local.folder)
    fs.sync(local.folder.parent)


def _merge(local: Sweep, imported: Sweep, additions: Additions) -> None:
    """Move the additions into the local copy.

    In this order the sweep is valid after each step, so a later import can finish a killed one.
    """
    trust.mark_untrusted(local)
    local.save(additions.manifest or local.manifest())
    for task in imported.folder.glob("tasks/*"):
        if not local.kept(task.name).exists():
            task.rename(local.kept(task.name))
    fs.sync(local.folder / "tasks")
    local.append_together(additions.entries)
    regraded = {entry.attempt for entry in additions.entries if isinstance(entry, Regraded)}
    for log in imported.folder.glob("regraded/*.log"):
        if log.stem in regraded:
            log_file(local, log.stem).parent.mkdir(exist_ok=True)
            log.replace(log_file(local, log.stem))
    for name in additions.attempts:
        if (measured := measurement_file(imported, name)).exists():
            measurement_file(local, name).parent.mkdir(exist_ok=True)
            measured.replace(measurement_file(local, name))
        local.add(imported.attempt_folder(name), name)
