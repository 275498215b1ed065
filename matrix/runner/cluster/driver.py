"""Submit a cluster's jobs from the driver, and store the evidence that they send back.

It needs no server, client or jail of its own.
"""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from secrets import token_hex
from typing import get_args

from msgspec.structs import replace

from matrix.evidence import journal
from matrix.evidence.ledger import Began
from matrix.evidence.manifest import Arm, Manifest, PlannedTask
from matrix.evidence.sweep import AttemptName, Sweep, read_attempt
from matrix.live import activity
from matrix.measure.episode import read_episode
from matrix.plan import launcher
from matrix.plan.tasks import SelectedTask
from matrix.runner import server_changes
from matrix.runner.batch import Batch
from matrix.runner.cluster import launch, messages
from matrix.runner.cluster.messages import (
    FinishedAttempt,
    JobActivity,
    JobFailed,
    JobSpec,
    LedgerEntry,
    LogLine,
    NodeMessage,
    PreflightPassed,
)
from matrix.runner.cluster.transport import (
    POLL_S,
    QUEUE_PREFIX,
    MessageQueue,
    SharedFolder,
    Transport,
)
from matrix.runner.context import RunContext
from matrix.runner.faults import warn_on_error
from matrix.types.record import Status
from matrix.util import credentials
from matrix.util.errors import BadInput
from matrix.util.fs import remove_tree
from matrix.util.text import printable

log = logging.getLogger(__name__)

STOP_TIMEOUT_S = 20  # how long to wait for jobs that were told to stop


@asynccontextmanager
async def connect_cluster(
    sweep: Sweep, manifest: Manifest, *, local: bool = False
) -> AsyncIterator[Cluster | None]:
    """Yield the sweep's cluster, or None if it runs on this machine."""
    _collect_earlier_jobs(sweep, manifest)
    async with AsyncExitStack() as stack:
        yield Cluster(sweep, manifest, stack) if manifest.launcher and not local else None


class Cluster:
    """The stand-in for `preflight.check` and `pool.run` that does their work in jobs."""

    def __init__(self, sweep: Sweep, manifest: Manifest, stack: AsyncExitStack) -> None:
        self._sweep, self._manifest, self._stack = sweep, manifest, stack
        self._config = launcher.compose(manifest.launcher)
        self._name = f"{launcher.GROUP}={manifest.launcher[launcher.GROUP]}"
        self._transport: Transport  # opened by `preflight`, if there is anything to do

    async def preflight(
        self, arms_to_run: Sequence[Arm], tasks: Mapping[str, SelectedTask], all_arms: Sequence[Arm]
    ) -> tuple[list[Began], dict[str, PlannedTask]]:
        """Run the preflight on one node. Every later job must find the same versions."""
        if not arms_to_run and not tasks:
            return [], {}
        planned = {
            name: PlannedTask(chosen.task.facts(), chosen.source) for name, chosen in tasks.items()
        }
        manifest = replace(self._manifest, arms=list(all_arms), tasks=planned)
        log.info("%s: waiting for a node, to check its server, clients and tasks", self._name)
        await self._open_transport(manifest)
        replies: list[NodeMessage] = []
        job = JobSpec(self._sweep.name, manifest, [arm.id for arm in arms_to_run])
        [failure] = await self._run_jobs([job], replies.append)
        match replies:
            case [*_, PreflightPassed(versions, checked)]:
                for name, task in checked.items():
                    task.source = planned[name].source  # with the driver's path, not the node's
                return versions, checked
            case [*_, JobFailed(why)]:
                raise BadInput(why)
        raise BadInput(f"{self._name}: the check did not run: {failure}{self._log_hint()}")

    async def run(self, batches: Sequence[Batch], context: RunContext) -> bool:
        """Run each batch as a job. Return whether every cell was run."""
        waiting = {cell.id: cell for batch in batches for cell in batch.cells}

        def handle(message: NodeMessage) -> None:
            match message:
                case JobFailed(why):
                    log.error("%s", why)
                case LedgerEntry(entry):
                    self._sweep.append(entry)
                # A node that counted as lost may yet send a cell that its successor has run too.
                case FinishedAttempt(name=name) if name.cell in waiting:
                    if folder := _store_attempt(self._sweep, message):
                        cell = waiting.pop(name.cell) if message.last else waiting[name.cell]
                        with warn_on_error(f"cell {cell.id} is stored, but reporting it"):
                            attempt, exchanges = read_attempt(folder), journal.read(folder)
                            episode = read_episode(folder, attempt, exchanges)
                            context.report(cell, episode, message.last)

        versions = {entry.arm: entry for entry in self._sweep.entries(Began)}
        failures = await self._run_jobs([self._job(batch, versions) for batch in batches], handle)
        for batch, failure in zip(batches, failures, strict=True):
            if failure and (left := sum(cell.id in waiting for cell in batch.cells)):
                job, why = f"the job of {batch.agent.model}", failure + self._log_hint()
                log.error("%s was lost with %d cells to go: %s", job, left, why)
        return not waiting

    async def _open_transport(self, manifest: Manifest) -> None:
        folder = _jobs_folder(self._sweep) / f"{QUEUE_PREFIX}{manifest.uid}-{token_hex(4)}"
        if launcher.engine(self._config) == "submitit":  # its jobs inherit the environment
            self._stack.enter_context(credentials.exported([manifest.arms, manifest.tasks]))
        try:
            opening = launch.enter_in_thread(launch.open_transport(self._config, manifest, folder))
            self._transport = await self._stack.enter_async_context(opening)
        except Exception as error:  # Ray's errors share no base class
            raise BadInput(f"{self._name}: {_one_line(error)}") from None

    def _job(self, batch: Batch, versions: Mapping[str, Began]) -> JobSpec:
        arms = [arm for arm in self._manifest.arms if arm.id in batch.arms]
        manifest = replace(self._manifest, arms=arms, tasks=batch.tasks)
        expected = [versions[arm_id] for arm_id in batch.arms]
        setups = server_changes.EarlierFacts(self._sweep).setups
        return JobSpec(self._sweep.name, manifest, list(batch.arms), expected, batch, setups)

    async def _run_jobs(
        self, jobs: Sequence[JobSpec], handle: Callable[[NodeMessage], None]
    ) -> list[str | None]:
        """Run the jobs, and handle their messages as they come. Return why each failed, if so."""
        at_once = asyncio.Semaphore(self._config.hydra.launcher.get("array_parallelism", 256))

        async def submit(job: JobSpec) -> str | None:
            async with at_once:
                try:
                    status = await launch.launch(self._config, job, self._transport)
                except Exception as error:  # the launchers' errors share no base class
                    return _one_line(error)
                return f"it ended with status {status}" if status else None

        def poll() -> None:
            for message in map(messages.DECODER.decode, self._transport.receive()):
                if isinstance(message, LogLine):
                    log.log(message.level, "%s", message.text)
                elif isinstance(message, JobActivity):
                    activity.from_node(message.job, message.snapshot)
                else:
                    handle(message)

        running = asyncio.gather(*map(submit, jobs))
        try:
            while not running.done():
                poll()
                await asyncio.wait([running], timeout=POLL_S)
        except BaseException:
            self._transport.stop_jobs()
            await asyncio.wait([running], timeout=STOP_TIMEOUT_S)
            raise
        finally:
            poll()
        return running.result()

    def _log_hint(self) -> str:
        folder = _jobs_folder(self._sweep)
        return f". Its log is under {folder}" if folder.exists() else ""


def _collect_earlier_jobs(sweep: Sweep, manifest: Manifest) -> None:
    """Stop the jobs that outlived a killed driver, and store what they have finished."""
    for folder in _jobs_folder(sweep).glob(f"{QUEUE_PREFIX}{manifest.uid}-*"):
        transport = SharedFolder(MessageQueue(folder), Path())
        transport.stop_jobs()
        for message in map(messages.DECODER.decode, transport.receive()):
            if isinstance(message, LedgerEntry):
                sweep.append(message.entry)
            elif isinstance(message, FinishedAttempt):
                _store_attempt(sweep, message)
        remove_tree(folder)


def _store_attempt(sweep: Sweep, message: FinishedAttempt) -> Path | None:
    """Add a node's attempt to the sweep and return its folder, unless its number is taken."""
    cell, number, _ = message.name
    same_number = (AttemptName(cell, number, status) for status in get_args(Status))
    if any(sweep.attempt_folder(str(name)).exists() for name in same_number):
        return None
    unpacked = sweep.folder / "running" / str(AttemptName(cell, number))
    remove_tree(unpacked)
    messages.unpack(message.files, unpacked)
    return sweep.add(unpacked, message.attempt)


def _jobs_folder(sweep: Sweep) -> Path:
    """Return the folder for logs and messages. The first job runs before the sweep's own exists."""
    return sweep.folder.parent / ".jobs" / sweep.name


def _one_line(error: Exception) -> str:
    return printable(" ".join(str(error).split()))[:400].rstrip(".") or type(error).__name__
