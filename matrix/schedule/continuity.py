"""A sweep that goes on must go on with the same tasks, models and clients."""

import shlex
from collections.abc import Mapping, Sequence
from hashlib import blake2b

import msgspec

from matrix.errors import BadInput
from matrix.evidence.ledger import Began, Frozen, Regraded, Superseded
from matrix.evidence.manifest import Manifest, PlannedTask
from matrix.evidence.sweep import Sweep
from matrix.types.protocol import Protocol
from matrix.types.record import SCORED


def reconcile(
    sweep: Sweep,
    manifest: Manifest,
    tasks: Mapping[str, PlannedTask],
    began: Sequence[Began],
    *,
    rerun: bool,
) -> None:
    """Bring the manifest up to date, or refuse if finished cells ran on something else."""
    changed_tasks = {
        name: f"the task {name} has changed"
        for name, task in tasks.items()
        if name in manifest.tasks and manifest.tasks[name].facts.digest != task.facts.digest
    }
    before = {entry.arm: entry for entry in sweep.entries(Began)}
    names = {arm.id: arm.name for arm in manifest.arms}
    changed_arms = {
        now.arm: f"{names[now.arm]}: {what}"
        for now in began
        if now.arm in before and (what := change(before[now.arm], now))
    }
    if changed_tasks or changed_arms:
        mended = _regraded(sweep, manifest, tasks)
        why = {
            cell.id: changed_arms.get(cell.arm) or changed_tasks.get(cell.task)
            for cell in manifest.cells()
            if cell.arm in changed_arms or cell.id not in mended
        }
        _supersede(sweep, why, rerun=rerun)
    manifest.tasks |= tasks
    sweep.save(manifest)
    for entry in began:
        if entry.arm not in before or entry.arm in changed_arms:
            sweep.note(entry)


def freeze(sweep: Sweep, manifest: Manifest, protocol: Protocol | None) -> Protocol | None:
    """Hash the protocol with the prompts and oracles. Any later difference is an amendment."""
    latest = next(reversed(sweep.entries(Frozen)), None)
    protocol = protocol or (latest.protocol if latest else None)
    if protocol:
        digests = sorted(task.facts.digest for task in manifest.tasks.values())
        digest = blake2b(msgspec.json.encode((protocol, digests)), digest_size=16).hexdigest()
        if not latest or latest.digest != digest:
            tasks = {name: task.facts.digest for name, task in manifest.tasks.items()}
            sweep.note(Frozen(protocol, digest, tasks))
    return protocol


def change(before: Began, now: Began) -> str | None:
    if before.model_digest != now.model_digest:
        return f"the model's digest was {before.model_digest}, and is {now.model_digest}"
    for role, digest in now.role_digests.items():
        if (earlier := before.role_digests.get(role)) != digest:
            return f"the {role}'s digest was {earlier}, and is {digest}"
    if before.client_version != now.client_version:
        return f"the client's version was {before.client_version}, and is {now.client_version}"
    return None


def _regraded(sweep: Sweep, manifest: Manifest, tasks: Mapping[str, PlannedTask]) -> set[str]:
    """The cells that today's oracle has graded, on a task that is otherwise as it was."""
    digests = {
        task.facts.digest
        for name, task in tasks.items()
        if name in manifest.tasks and task.facts.given == (manifest.tasks[name].facts.given or "")
    }
    graded = {entry.attempt: entry.task_digest for entry in sweep.entries(Regraded)}
    return {cell for cell, one in sweep.standing().items() if graded.get(one.name) in digests}


def _supersede(sweep: Sweep, why: Mapping[str, str | None], *, rerun: bool) -> None:
    scored = [one for one in sweep.standing().values() if one.status in SCORED]
    if not (stale := {one.cell for one in scored if why.get(one.cell)}):
        return
    reasons = sorted({str(why[cell]) for cell in stale})
    reason = "; ".join(reasons[:4]) + (f"; and {len(reasons) - 4} more" if reasons[4:] else "")
    if not rerun:
        raise BadInput(
            f"{reason}. Old and new results must not be mixed.\nTo run those {len(stale)} cells "
            f"again: matrix resume {shlex.quote(sweep.name)} --rerun-changed. "
            "If only an oracle has changed, grade them again instead: matrix rescore --oracles"
        )
    sweep.note(Superseded([one.name for one in sweep.stored() if one.cell in stale], reason))
