"""Check that a task's oracle fails the untouched task and passes the task's own solution.

`quick_check` guards every run, and caches all but the proof of the solution. `full_check` is
`matrix check`, which also repeats the probes and tries cheats, and searches for leaks.
"""

import asyncio
import hashlib
import json
import shlex
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from matrix import __version__
from matrix.evidence.manifest import Arm
from matrix.runner.faults import warn_on_error
from matrix.types.sandbox import JailError, Sandbox
from matrix.types.settings import JAIL, Limits
from matrix.types.task import Probe, Stage, Task
from matrix.util import fs, live_files, paths
from matrix.util.cache import per_run
from matrix.util.concurrency import usable_cores
from matrix.util.errors import BadInput
from matrix.util.text import printable

ORACLE_LIMITS = ("oracle_s", "memory_mb", "processes", "disk_mb", "file_mb", "output_kb")


class OracleCheck(Struct, frozen=True):
    """The result of a quick check that the task passed."""

    proven: bool  # the task has a solution, and the oracle passes it
    null_passed: bool | None  # the grade for doing nothing
    null_score: float | None


class FullCheck(Struct, frozen=True):
    """The result of every probe of one task."""

    task: str
    probes: list[Probe] = []
    error: str | None = None  # why the task could not be probed at all

    @property
    def has_surprise(self) -> bool:
        return bool(self.error) or any(probe.surprise for probe in self.probes)

    @property
    def unproven(self) -> bool:
        return not self.error and all(probe.name != "solution" for probe in self.probes)


class SandboxGroup(NamedTuple):
    """A sandbox with its options, and the arms that use it."""

    sandbox: Sandbox
    arms: list[Arm]


async def quick_check(task: Task, sandbox: Sandbox, arms: Sequence[Arm] = ()) -> OracleCheck:
    """Set a task up and test its oracle. Raise BadInput if the oracle cannot be trusted.

    The oracle gets the widest limits that any of `arms` gives it. The untouched task is tried
    once for each version of the task, each sandbox with its options, and each set of limits. The
    solution is tried every time, since what the oracle needs of the machine may have gone.
    """
    await task.set_up(sandbox)
    limits = _widest_limits(task, arms)
    task = task.within(limits)
    cache_file = _cache_file(task, sandbox, limits)
    if result := _read_cached(cache_file):
        if proof := await task.probe_solution(sandbox):
            _refuse_faults([proof], task, sandbox, limits)
        else:
            await _check_environment(task, sandbox)
        return result

    async with live_files.unchanged(task.live_files):
        probes = {probe.name: probe for probe in await task.probe(sandbox, thorough=False)}
    _refuse_faults(probes.values(), task, sandbox, limits)
    null = probes["untouched"].grade if "untouched" in probes else None
    result = OracleCheck(
        "solution" in probes, null.passed if null else None, null.score if null else None
    )
    cache_file.parent.mkdir(parents=True, exist_ok=True)
    fs.write_json(cache_file, result)
    return result


async def full_check(
    tasks: Sequence[Task], sandbox: Sandbox, limits: Mapping[str, float]
) -> AsyncIterator[FullCheck]:
    """Run every probe of the tasks, one task per core, and yield the results in order.

    `limits` take precedence over each task's own.
    """
    cores = asyncio.Semaphore(usable_cores())

    async def check(task: Task) -> FullCheck:
        async with cores:
            try:
                async with task.hold_image(sandbox.network_settings):
                    await task.set_up(sandbox)
                    limited = task.within(limits)
                    probes = await limited.probe(sandbox, thorough=True)
                    leak = await limited.probe_leak(sandbox)
                return FullCheck(task.name, [*probes, leak] if leak else probes)
            except (BadInput, JailError) as error:
                return FullCheck(task.name, error=str(error))

    for running in [asyncio.create_task(check(task)) for task in tasks]:
        yield await running


def group_by_sandbox(
    arms: Iterable[Arm], sandbox_of: Callable[[Arm], Sandbox]
) -> list[SandboxGroup]:
    """Group arms by sandbox and options. An oracle that works in one may fail in the next."""
    groups: dict[str, SandboxGroup] = {}
    for arm in arms:
        sandbox = sandbox_of(arm)
        groups.setdefault(sandbox.cache_key, SandboxGroup(sandbox, [])).arms.append(arm)
    return list(groups.values())


def _widest_limits(task: Task, arms: Sequence[Arm]) -> dict[str, float]:
    """Return, for each oracle limit that an arm sets, the most that any arm gives this task."""
    default = Limits(**task.limits)
    by_arm = [arm.settings.limits for arm in arms if task.name in arm.tasks]
    keys = [key for key in ORACLE_LIMITS if any(key in limits for limits in by_arm)]
    return {key: max(limits.get(key, getattr(default, key)) for limits in by_arm) for key in keys}


def _cache_file(task: Task, sandbox: Sandbox, limits: Mapping[str, float]) -> Path:
    version = task.facts().version, task.mounts_digest
    key = (__version__, sandbox.cache_key, task.name, version, task.solution(), *limits.items())
    digest = hashlib.sha256(repr(key).encode(errors="replace")).hexdigest()[:32]
    return paths.cache() / "checks" / f"{digest}.json"


def _read_cached(cache_file: Path) -> OracleCheck | None:
    try:
        return msgspec.json.decode(cache_file.read_bytes(), type=OracleCheck)
    except (OSError, msgspec.DecodeError):
        return None


def _refuse_faults(
    probes: Iterable[Probe], task: Task, sandbox: Sandbox, limits: Mapping[str, float]
) -> None:
    for probe in probes:
        if fault := _describe_fault(probe):
            command = _check_command(task, sandbox, limits)
            raise BadInput(f"task {task.name} is refused: {fault}.\nSee: {command}")


async def _check_environment(task: Task, sandbox: Sandbox) -> None:
    """Prepare the task once, since a program or mount may have gone after its check was cached."""
    if task.environment:
        if (task.environment, sandbox.cache_key) in _checked_environments():
            return
        _checked_environments().add((task.environment, sandbox.cache_key))
    with Stage.temporary(sandbox, Limits(**task.limits)) as stage:
        trial = await task.prepare(stage)
        with warn_on_error(f"cleaning up after the task {task.name}"):
            await trial.close()


@per_run
def _checked_environments() -> set[tuple[str, str]]:
    """Return the environments that this run has prepared, each with its sandbox's key."""
    return set()


def _describe_fault(probe: Probe) -> str | None:
    """Say why a probe's result refuses the task, if it does."""
    if probe.grade.error:
        return printable(probe.grade.error)
    if not probe.surprise:
        return None
    if probe.name != "untouched":
        log_end = printable(" | ".join(probe.log.strip().splitlines()[-2:]))[:300]
        detail = f" ({log_end})" if log_end and not probe.grade.passed else ""
        return f"its oracle fails its own solution{detail}"
    if probe.grade.passed:
        return "it passes untouched; if that is meant, say `passes_untouched: true` in task.yaml"
    return None


def _check_command(task: Task, sandbox: Sandbox, limits: Mapping[str, float]) -> str:
    """Return the `matrix check` command that probes the task in the same sandbox and limits."""
    words = ["matrix", "check", task.name]
    if sandbox.name != JAIL:
        words.append(f"sandbox={sandbox.name}")
    for key, value in msgspec.to_builtins(sandbox).items():
        words.append(f"sandbox.{key}={'null' if value is None else value}")
    network = msgspec.to_builtins(sandbox.network_settings)
    for key in sorted(network.keys() - {"servers"}):
        value = network[key]
        words.append(f"{key}={value if isinstance(value, str) else json.dumps(value)}")
    words += [f"limits.{key}={value}" for key, value in limits.items()]
    return shlex.join(words)
