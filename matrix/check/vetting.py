"""The check that a task must pass, once per content hash, before any model time is spent on it."""

import hashlib
import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from matrix import __version__, folders
from matrix.errors import BadInput
from matrix.evidence import trees
from matrix.evidence.manifest import Arm
from matrix.text import printable
from matrix.types.sandbox import Sandbox
from matrix.types.settings import Limits
from matrix.types.task import Probe, Stage, Task

CAPS = ("oracle_s", "memory_mb", "processes", "file_mb", "output_kb")  # the limits on an oracle

_tried: set[str] = set()  # environments


class Vetting(Struct, frozen=True):
    proven: bool  # its oracle passes its own solution
    null_passed: bool | None  # what doing nothing gets
    null_score: float | None


async def vet(task: Task, sandbox: Sandbox, arms: Sequence[Arm] = ()) -> Vetting:
    """Set a task up and test its oracle. A task that cannot be trusted is bad input."""
    await task.set_up(sandbox)
    caps = _widest_caps(task, arms)
    task = task.within(caps)
    known = folders.cache() / "checks" / f"{_key(task, sandbox, caps)}.json"
    with suppress(OSError, msgspec.DecodeError):
        vetting = msgspec.json.decode(known.read_bytes(), type=Vetting)
        await _try_preparing(task, sandbox)
        return vetting
    probes = {probe.name: probe for probe in await task.probe(sandbox, thorough=False)}
    again = " ".join([task.name, *(f"limits.{key}={value}" for key, value in caps.items())])
    for probe in probes.values():
        if reason := _refusal(probe):
            last = printable(" | ".join(probe.log.strip().splitlines()[-2:]))[:300]
            said = f" ({last})" if last and not probe.grade.passed and not probe.grade.error else ""
            raise BadInput(
                f"task {task.name} is refused: {reason}{said}.\nSee: matrix check {again}"
            )
    null = probes["untouched"].grade if "untouched" in probes else None
    vetting = Vetting(
        "solution" in probes, null.passed if null else None, null.score if null else None
    )
    known.parent.mkdir(parents=True, exist_ok=True)
    draft = known.with_suffix(f".{os.getpid()}")
    draft.write_bytes(msgspec.json.encode(vetting))
    draft.replace(known)
    return vetting


def _widest_caps(task: Task, arms: Sequence[Arm]) -> dict[str, float]:
    """Of each cap that an arm sets, the most that any arm gives this task's oracle."""
    own = Limits(**task.limits)
    given = [arm.settings.limits for arm in arms if task.name in arm.tasks]
    keys = [key for key in CAPS if any(key in limits for limits in given)]
    return {key: max(limits.get(key, getattr(own, key)) for limits in given) for key in keys}


def _refusal(probe: Probe) -> str | None:
    if probe.grade.error:
        return printable(probe.grade.error)
    if not probe.surprise:
        return None
    if probe.name != "untouched":
        return "its oracle fails its own solution"
    if probe.grade.passed:
        return "it passes untouched; if that is meant, say `passes_untouched: true` in task.yaml"
    return None


async def _try_preparing(task: Task, sandbox: Sandbox) -> None:
    """A program or a mount that the task needs may have gone since it was checked."""
    if task.environment in _tried:
        return
    _tried.update(filter(None, [task.environment]))
    scratch = Path(tempfile.mkdtemp(prefix="matrix-"))
    try:
        trial = await task.prepare(Stage(sandbox, scratch, scratch, "check", Limits(**task.limits)))
        await trial.close()
    finally:
        trees.remove_tree(scratch)


def _key(task: Task, sandbox: Sandbox, caps: dict[str, float]) -> str:
    parts = (__version__, sandbox.name, task.name, task.digest, task.solution(), *caps.items())
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:32]
