"""Copy an earlier sweep's scored cells for `reuse=SWEEP`, where task and set-up are identical.

They are whole copies, so the new sweep does not depend on the old one. Nothing here looks at
whether a cell passed.
"""

import logging
import shutil
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from matrix import registry
from matrix.evidence.ledger import Began
from matrix.evidence.manifest import Arm, Manifest
from matrix.evidence.server_facts import ServerFacts
from matrix.evidence.sweep import StoredAttempt, Sweep, read_attempt, why_unreadable
from matrix.plan.arms import counterparts
from matrix.runner.faults import may_run_again, refuse_on_error
from matrix.runner.models import load_model
from matrix.runner.reconcile import version_changes
from matrix.types.plugin import servers
from matrix.types.record import Cell, ModelFacts
from matrix.types.settings import Role
from matrix.types.task import Task
from matrix.util.fs import remove_tree
from matrix.util.text import plural, printable

log = logging.getLogger(__name__)


async def copy_cells(
    source: Sweep,
    sweep: Sweep,
    manifest: Manifest,
    tasks: Mapping[str, Task],
    cells: Sequence[Cell],
) -> None:
    """Fill those of the cells that were never tried from `source`. Say why any could not be."""
    old_manifest = source.manifest()
    if old_manifest.workspace != manifest.workspace:
        log.warning("nothing is reused: the agents of %s worked in other folders", source.name)
        return
    standing, tried = source.standing(), {attempt.cell for attempt in sweep.stored()}
    # A cell with an unexplained error is copied too: to run it again would be a second chance.
    settled = {
        (cell.arm, cell.unit): standing[cell.id]
        for cell in old_manifest.cells()
        if cell.id in standing and not may_run_again(source, standing[cell.id])
    }
    old_ids = counterparts(manifest.arms, old_manifest.arms)
    offers: dict[str, dict[Cell, StoredAttempt]] = defaultdict(dict)
    for cell in cells:
        if cell.id not in tried and (stored := settled.get((old_ids.get(cell.arm, ""), cell.unit))):
            offers[cell.arm][cell] = stored

    _copy_checks(old_manifest, sweep, manifest)
    loaded: dict[bytes, ModelFacts] = {}
    for arm in (arm for arm in manifest.arms if arm.id in offers):
        if why := _version_change(source, sweep, manifest, arm, old_ids[arm.id]):
            log.warning("nothing is reused for %s", printable(why))
            continue
        roles = arm.settings.live_roles.items()
        facts = {name: await _facts_now(role, sweep, loaded) for name, role in roles}
        outcomes: Counter[str | None] = Counter()
        for cell, stored in offers[arm.id].items():
            outcomes[why := _difference(source, stored, arm, tasks[cell.task], facts)] += 1
            if not why:
                sweep.keep(tasks[cell.task])
                _copy(source, stored, sweep, cell)
        for why, count in outcomes.items():
            if why:
                log.warning("%s: %s not reused: %s", arm.name, plural(count, "cell"), why)
            else:
                log.info("%s: %s reused from %s", arm.name, plural(count, "cell"), source.name)


def _copy_checks(old_manifest: Manifest, sweep: Sweep, manifest: Manifest) -> None:
    """Take over what the check of each task with an image found, if it is the same task.

    Such a task is checked only before its first cell, and there may be none left to run.
    """
    for name, new in manifest.tasks.items():
        old = old_manifest.tasks.get(name)
        if old and new.facts.image and not new.proven and old.facts == new.facts:
            manifest.tasks[name] = replace(old, source=new.source)
    sweep.save(manifest)


def _version_change(
    source: Sweep, sweep: Sweep, manifest: Manifest, arm: Arm, old_id: str
) -> str | None:
    """Describe how an arm's models or client are not known to be those that `source` had."""
    now = {entry.arm: entry for entry in sweep.entries(Began)}[arm.id]
    if None in (now.model_digest, *now.role_digests.values()):
        return f"{arm.name}: its server gives no digest, so the model may have changed"
    then = [replace(entry, arm=arm.id) for entry in source.entries(Began) if entry.arm == old_id]
    return version_changes(manifest, then, [now]).get(arm.id)


async def _facts_now(role: Role, sweep: Sweep, loaded: dict[bytes, ModelFacts]) -> ModelFacts:
    """Return what the server says of a role's model, which takes one load."""
    if role.load_key not in loaded:
        with refuse_on_error(f"loading {role.model}, to compare it with the earlier sweep's"):
            async with load_model(role, f"the sweep {sweep.folder}") as model:
                loaded[role.load_key] = model.facts
    return loaded[role.load_key]


def _difference(
    source: Sweep, stored: StoredAttempt, arm: Arm, task: Task, facts: dict[str, ModelFacts]
) -> str | None:
    """Say why an attempt is not what the arm would run now, or return None if it is."""
    folder = source.attempt_folder(stored.name)
    if why_unreadable(folder):
        return "the evidence is damaged"
    attempt = read_attempt(folder)
    if attempt.task.version != task.facts().version:
        return "the task has changed"
    if attempt.task.mounts_differ(task.mounts_digest):
        return "the files that the task mounts have changed"
    if stored.regraded_by:
        return "another oracle has graded it since"
    backends = map(registry.backends.build, servers(arm.settings.backend))
    if attempt.server not in {backend.address(arm.settings.model) for backend in backends}:
        return "it ran on another server"
    changes = ServerFacts.of(attempt).changes(ServerFacts(facts))
    return printable("; ".join(changes)) or None


def _copy(source: Sweep, stored: StoredAttempt, sweep: Sweep, cell: Cell) -> None:
    """Store a copy of an attempt as the cell's first. It appears whole or not at all."""
    folder = source.attempt_folder(stored.name)
    attempt = read_attempt(folder)
    origin = attempt.reused_from or source.name
    attempt = replace(attempt, cell=cell.id, number=1, arm=cell.arm, reused_from=origin)
    remove_tree(sweep.folder / "running" / f"{cell.id}.1")  # if an earlier run was killed here
    staged = sweep.begin(attempt)
    shutil.copytree(folder, staged, symlinks=True, dirs_exist_ok=True)
    sweep.complete(staged, attempt)
