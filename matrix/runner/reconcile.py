"""Compare a sweep with its own past, when it is resumed or extended.

Scores may stand side by side only if they come from the same tasks, models and clients. Servers
are compared once a model is loaded, in `server_changes.py`.
"""

import logging
import shlex
from collections.abc import Mapping, Sequence
from hashlib import blake2b

import msgspec
from msgspec.structs import replace

from matrix import database
from matrix.evidence.ledger import Began, Extended, Frozen, Rescored, ServerChanged, Superseded
from matrix.evidence.lost_ledger import doubtful_attempts
from matrix.evidence.manifest import Arm, Manifest, PlannedTask
from matrix.evidence.sweep import StoredAttempt, Sweep, why_unreadable
from matrix.plan.arms import is_judge_key
from matrix.runner import judge
from matrix.runner.faults import may_run_again
from matrix.types.protocol import Protocol
from matrix.types.record import SCORED, Cell, TaskFacts
from matrix.util import credentials
from matrix.util.errors import BadInput
from matrix.util.text import plural

log = logging.getLogger(__name__)

MAX_REASONS = 4  # in one message


def update_arms(sweep: Sweep, stored: Sequence[Arm], planned: Sequence[Arm]) -> None:
    """Give stored arms the planned settings that are no part of an id, such as server and judge.

    An arm keeps its judge if the plan names none.
    """
    planned_by_id = {arm.id: arm for arm in planned}
    for arm in stored:
        if not (new := planned_by_id.get(arm.id)):
            continue
        if arm.settings.backend != new.settings.backend:
            log.info("%s goes on at %s", arm.name, new.settings.backend.get("url"))
        roles = arm.settings.roles | new.settings.roles
        if "judge" in new.settings.roles:
            judge.check_replacement(sweep, arm, roles["judge"])
        elif "judge" in roles and roles["judge"].backend == arm.settings.backend:
            roles["judge"] = replace(roles["judge"], backend=new.settings.backend)
        arm.settings = replace(new.settings, roles=roles)
        judge_keys = {key: value for key, value in arm.chosen.items() if is_judge_key(key)}
        arm.chosen = judge_keys | new.chosen


def drop_damaged(sweep: Sweep) -> None:
    """Set aside the scores of attempts whose files are damaged, so their cells run again.

    Every attempt is read, since the database may have measured it before a power cut.
    """
    if not sweep.exists():
        return
    suspects, damaged = set(database.damaged(sweep)), list[str]()
    # Without its latest attempt a cell would fall back on an earlier one, which may be damaged too.
    whole: set[str] = set()
    while unread := {attempt.name for attempt in sweep.standing().values()} - whole:
        lost = doubtful_attempts(sweep)
        whole |= {
            name for name in unread - {*lost} if not why_unreadable(sweep.attempt_folder(name))
        }
        if unreadable := sorted(unread - whole):
            sweep.append(Superseded(unreadable, "the evidence cannot be read"))
            damaged += unreadable
    if damaged:
        log.warning("%s damaged, and set aside", plural(len(damaged), "attempt"))
    # The others were restored since, or only failed to be measured.
    if suspects != set(damaged):
        sweep.append(Rescored())


def require_secrets(sweep: Sweep, manifest: Manifest, arms_to_run: Sequence[Arm]) -> None:
    """Raise BadInput unless every secret that is needed to go on can be had again."""
    judges = [{"roles": {"judge": arm.settings.roles.get("judge")}} for arm in manifest.arms]
    needed = [manifest.launcher, *(arm.settings for arm in arms_to_run), *judges]
    if missing := sorted(set(credentials.missing(needed))):
        raise BadInput(
            f"{'; '.join(missing[:MAX_REASONS])}.\nA secret is never stored. Set the variable to "
            f"the key's value, or repeat the `run` command with sweep={shlex.quote(sweep.name)}"
        )


def drop_changed_servers(sweep: Sweep, since: str, pending: Sequence[Cell]) -> bool:
    """Set aside the cells of each arm that a changed server has held up since a time.

    Return whether there was such an arm.
    """
    reasons = {
        arm: entry.reason
        for entry in sweep.entries(ServerChanged)
        for arm in {*entry.arms} & {cell.arm for cell in pending}
        if entry.at >= since
    }
    outdated = {
        cell.id: reasons[cell.arm] for cell in sweep.manifest().cells() if cell.arm in reasons
    }
    if outdated:
        _supersede(sweep, outdated, rerun=True)
    return bool(outdated)


def compare_and_save(
    sweep: Sweep,
    manifest: Manifest,
    tasks: Mapping[str, PlannedTask],
    versions: Sequence[Began],
    *,
    rerun: bool,
) -> None:
    """Save the manifest with the tasks and versions that the preflight found.

    If a scored cell ran on other ones, raise BadInput, or with `rerun` make it pending again.
    """
    tasks = _with_pinned_images(sweep, manifest, tasks)
    changed_arms = version_changes(manifest, sweep.entries(Began), versions)
    if outdated := _outdated_cells(sweep, manifest, tasks, changed_arms):
        _supersede(sweep, outdated, rerun=rerun)
    _record_extension(sweep, manifest)
    manifest.tasks |= tasks
    sweep.save(manifest)
    recorded_arms = {entry.arm for entry in sweep.entries(Began)}
    for entry in versions:
        if entry.arm not in recorded_arms or entry.arm in changed_arms:
            sweep.append(entry)


def freeze_protocol(sweep: Sweep, manifest: Manifest, protocol: Protocol | None) -> Protocol | None:
    """Record the protocol with a hash of the tasks, and return the protocol that is in force.

    Without a new one, the stored one holds. A changed protocol, a changed task or an extended
    plan is recorded again, as an amendment.
    """
    history = [entry for entry in sweep.ledger() if isinstance(entry, Frozen | Extended)]
    latest = next((entry for entry in reversed(history) if isinstance(entry, Frozen)), None)
    protocol = protocol or (latest.protocol if latest else None)
    if protocol:
        frozen = latest.tasks if latest else {}
        task_digests = {
            name: _frozen_digest(task.facts, frozen.get(name))
            for name, task in manifest.tasks.items()
        }
        hashed = msgspec.json.encode((protocol, sorted(task_digests.values())))
        digest = blake2b(hashed, digest_size=16).hexdigest()
        if not latest or latest.digest != digest or isinstance(history[-1], Extended):
            sweep.append(Frozen(protocol, digest, task_digests, "group_sequential"))
    return protocol


def _frozen_digest(facts: TaskFacts, earlier: str | None) -> str:
    """Return a task's digest with that of its mounts, unless it was frozen without knowing them."""
    if facts.mounts_digest and earlier != facts.digest:
        return f"{facts.digest}+{facts.mounts_digest}"
    return facts.digest


def version_changes(
    manifest: Manifest, recorded: Sequence[Began], current: Sequence[Began]
) -> dict[str, str]:
    """Describe the change in each arm whose models or client are not as recorded, by its id."""
    latest = {entry.arm: entry for entry in recorded}
    names = {arm.id: arm.name for arm in manifest.arms}
    return {
        entry.arm: f"{names[entry.arm]}: {change}"
        for entry in current
        if entry.arm in latest and (change := _describe_change(latest[entry.arm], entry))
    }


def _describe_change(old: Began, new: Began) -> str | None:
    if old.model_digest != new.model_digest:
        return f"the model's digest was {old.model_digest}, and is {new.model_digest}"
    for role, digest in new.role_digests.items():
        if (old_digest := old.role_digests.get(role)) != digest:
            return f"the {role}'s digest was {old_digest}, and is {digest}"
    if old.client_version != new.client_version:
        return f"the client's version was {old.client_version}, and is {new.client_version}"
    return None


def _with_pinned_images(
    sweep: Sweep, manifest: Manifest, tasks: Mapping[str, PlannedTask]
) -> dict[str, PlannedTask]:
    """Keep the image that a task was tried on, and its check, until a fetch gives another."""
    kept = dict(tasks)
    pinned = {name: task for name, task in manifest.tasks.items() if task.facts.image}
    standing = sweep.standing() if pinned else {}
    tried = {cell.task for cell in manifest.cells() if cell.id in standing} if pinned else set()
    for name in tasks.keys() & pinned.keys() & tried:
        old, new = pinned[name], tasks[name]
        facts = replace(new.facts, image=new.facts.image or old.facts.image)
        if facts.version == old.facts.version:
            kept[name] = replace(new if new.proven else old, facts=facts, source=new.source)
    return kept


def _outdated_cells(
    sweep: Sweep,
    manifest: Manifest,
    tasks: Mapping[str, PlannedTask],
    changed_arms: Mapping[str, str],
) -> dict[str, str]:
    """Return why each outdated score must not stand beside new ones, by the cell's id."""
    old = {name: task.facts for name, task in manifest.tasks.items()}
    new = old | {name: task.facts for name, task in tasks.items()}
    a_task_changed = any(facts.version != new[name].version for name, facts in old.items())
    remounted = {name for name in old if old[name].mounts_differ(new[name].mounts_digest)}
    if not (changed_arms or a_task_changed or remounted or (tasks and sweep.regrades())):
        return {}
    attempts, reasons = sweep.standing(), {}
    for cell in manifest.cells():
        if (attempt := attempts.get(cell.id)) and not may_run_again(sweep, attempt):
            if cell.arm in changed_arms:
                reasons[cell.id] = changed_arms[cell.arm]
            elif cell.task in tasks and not _grade_holds(attempt, old[cell.task], new[cell.task]):
                reasons[cell.id] = f"the task {cell.task} has changed"
            elif old[cell.task].image != new[cell.task].image:
                reasons[cell.id] = f"the image of the task {cell.task} has changed"
            elif cell.task in remounted:
                reasons[cell.id] = f"the files that the task {cell.task} mounts have changed"
    return reasons


def _grade_holds(attempt: StoredAttempt, old: TaskFacts, new: TaskFacts) -> bool:
    """Check that the agent was given what it would be now, and that the current oracle graded."""
    same_input = old.digest == new.digest or (
        new.input_digest is not None and old.input_digest == new.input_digest
    )
    is_current = (attempt.regraded_by or old.digest) == new.digest
    return same_input and (is_current or attempt.status not in SCORED)


def _supersede(sweep: Sweep, outdated: Mapping[str, str], *, rerun: bool) -> None:
    """Record that the cells' attempts no longer count. Without `rerun`, raise BadInput instead."""
    reasons = sorted({*outdated.values()})
    reason = "; ".join(reasons[:MAX_REASONS])
    if more := reasons[MAX_REASONS:]:
        reason += f"; and {len(more)} more"
    if not rerun:
        name, cells = shlex.quote(sweep.name), plural(len(outdated), "cell")
        rescore = f"matrix rescore --oracles --sweep {name}"
        may_be_oracle = any(why.startswith("the task ") for why in reasons)
        raise BadInput(
            f"{reason}. Old and new results must not be mixed.\n"
            f"To run {cells} again: matrix resume {name} --rerun-changed"
            + (f"\nIf only an oracle has changed, this will do: {rescore}" if may_be_oracle else "")
        )
    attempts = [attempt.name for attempt in sweep.stored() if attempt.cell in outdated]
    sweep.append(Superseded(attempts, reason))


def _record_extension(sweep: Sweep, manifest: Manifest) -> None:
    """Record that the plan grew after results were seen.

    This must come before the new plan is saved. Otherwise a kill between the two would let the
    frozen protocol cover cells that were added after it.
    """
    if sweep.entries(Frozen):
        old_arms = sweep.manifest().arms
        grew = sum(arm.size for arm in old_arms) < sum(arm.size for arm in manifest.arms)
        if grew and sweep.stored():
            sweep.append(Extended(old_arms))
