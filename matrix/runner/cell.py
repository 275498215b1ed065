"""Run one attempt at one cell, in four phases: prepare, talk, grade and cleanup.

Each phase gives either its result or a `Fault`. An attempt that reaches a grade has passed or
failed. One that meets a fault first is not scored, so that only the model's own failures count
against it.
"""

import asyncio
import errno
import logging
import platform
import shutil
from collections.abc import Awaitable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec.structs import replace

from matrix import __version__
from matrix.evidence.journal import Journal
from matrix.evidence.ledger import now
from matrix.evidence.sweep import Sweep
from matrix.live import activity
from matrix.parsing.endings import rules_digest
from matrix.parsing.reasoning import without_reasoning
from matrix.runner.faults import FILES_CHANGED, UNEXPLAINED, Fault, fault_in_talk, template_fault
from matrix.runner.models import ArmRuntime
from matrix.runner.suspension import SuspensionMonitor
from matrix.runner.talk import ClientSession, VramMonitor
from matrix.runner.timeout_cause import server_fault_in_timeout
from matrix.types.chat import CONNECTION_BROKE
from matrix.types.customer import CustomerFault
from matrix.types.record import Attempt, Cell, Exchange, Grade, ModelFacts, Talk
from matrix.types.sandbox import WORKSPACE
from matrix.types.settings import Limits
from matrix.types.setup import SetupRefused
from matrix.types.task import Stage, Task, Trial
from matrix.util.fs import in_thread_if_large, remove_tree
from matrix.util.live_files import FilesChanged, unchanged
from matrix.util.network.status import relay_failure
from matrix.util.text import printable

log = logging.getLogger(__name__)

T = TypeVar("T")
Phase = Literal["prepare", "talk", "grade", "cleanup"]

MIN_FREE_BYTES = 2**20  # a disk with less room counts as full


@dataclass(frozen=True)
class AttemptSpec:
    """Which attempt to run, and with what."""

    cell: Cell
    number: int  # counts the attempts at this cell, from 1
    task: Task
    arm: ArmRuntime
    scratch: Path  # a folder for this attempt alone, which does not exist yet
    workspace: str = WORKSPACE  # the name of the agent's folder, unless the task names its own
    fault: Fault | None = None  # why the task cannot run, if that is known


class Slot:
    """An attempt's claim on the model server. This one never waits: see `worker.PipelineSlot`."""

    async def acquire(self) -> None:
        """Wait until the models are loaded and the server is free. May raise StartedTooEarly."""

    def release(self) -> None:
        """Leave the server to the next attempt."""


class StartedTooEarly(Exception):
    """The client was started ahead of its slot, and must be started afresh. It sent no request."""


async def run_attempt(
    spec: AttemptSpec, slot: Slot, sweep: Sweep
) -> tuple[Path, Attempt, list[Exchange]]:
    """Run an attempt and store it. Return its folder, its record and its requests.

    The attempt becomes complete in one rename. If it is interrupted, it counts for nothing.
    """
    record = _new_record(spec)
    folder = sweep.begin(record)
    run = AttemptRun(spec, slot, record, folder)
    try:
        with SuspensionMonitor(min(record.limits.wall_s, record.limits.oracle_s)) as suspension:
            outcome = await _run_on_unchanged_files(run)
    except StartedTooEarly:
        remove_tree(folder)
        raise
    except asyncio.CancelledError:
        sweep.set_aside(folder)  # another server may take the cell up, under the same number
        raise
    record = _with_status(run.record, _unless_suspended(outcome, suspension.suspended_s, run))
    exchanges = sorted(run.journal.exchanges, key=lambda exchange: exchange.n)
    return sweep.complete(folder, record), record, exchanges


class AttemptRun:
    """An attempt while it runs. Its phases fill in `record` and write their files to `folder`."""

    def __init__(self, spec: AttemptSpec, slot: Slot, record: Attempt, folder: Path) -> None:
        self.spec, self.slot, self.record, self.folder = spec, slot, record, folder
        self.journal = Journal(folder)
        self.resources = AsyncExitStack()  # what `prepare` opens and `cleanup` closes

    async def run_phases(self) -> Grade | Fault:
        """Run the phases in order, and return the grade or else the first fault."""
        if fault := self.spec.fault or self.spec.arm.fault_for(self.spec.task):
            return fault.keep_in(self.folder)
        try:
            trial = await self.run_phase("prepare", self.prepare())
            if isinstance(trial, Fault):
                return trial
            talk = await self.run_phase("talk", self.talk(trial))
            if isinstance(talk, Fault):
                return talk
            return await self.run_phase("grade", self.grade(trial, talk))
        finally:
            if fault := await self.run_phase("cleanup", self.cleanup()):
                log.warning("cell %s: %s", self.spec.cell.id, printable(fault.reason))

    async def prepare(self) -> Trial:
        """Have the task set up its workspace and jail."""
        task, arm, scratch = self.spec.task, self.spec.arm, self.spec.scratch
        scratch.mkdir()
        self.resources.push_async_callback(
            in_thread_if_large, scratch, partial(remove_tree, scratch)
        )
        tag, limits = arm.settings.tag, self.record.limits
        stage = Stage(arm.sandbox, scratch, self.folder, tag, limits, self.spec.workspace)
        trial = await task.prepare(stage)
        self.resources.push_async_callback(trial.close)
        return trial

    async def talk(self, trial: Trial) -> Talk | Fault:
        """Let the client work with the model, until it is done or reaches a limit."""
        arm, exchanges = self.spec.arm, self.journal.exchanges
        self.update(client_context=arm.client.window(arm.window))
        session = ClientSession(arm, self.spec.task, trial, self.record, self.journal)
        with VramMonitor(arm, self.folder) as vram:
            talk = await session.run_client(lambda: self.wait_for_server(session.context))
        server_fault = await server_fault_in_timeout(talk, exchanges, arm.models, self.folder)
        server_fault = server_fault or await arm.fault_if_changed(exchanges, self.folder)
        self.slot.release()
        self.check_disk_space()
        model, workspace = _model_facts(arm, exchanges), trial.jail.workspace.inside
        self.update(talk=talk, model=model, workspace=workspace, peak_vram_mb=vram.peak_mb)
        others = {role: loaded.facts for role, loaded in arm.models.items() if role != "agent"}
        self.update(role_models=others)
        fault = template_fault(talk.template_fault, arm.settings)
        fault = fault or fault_in_talk(talk, exchanges, arm.facts, server_fault)
        return fault or self.network_fault() or talk

    async def grade(self, trial: Trial, talk: Talk) -> Grade | Fault:
        """Run the task's oracle on what the agent left."""
        trial.stopped_by = talk.stopped_by
        grade = await trial.grade(without_reasoning(talk.reply), self.journal.exchanges)
        self.check_disk_space()
        if fault := self.network_fault():
            return fault
        msgspec.json.decode(msgspec.json.encode(grade), type=Grade)  # raises if it cannot be stored
        self.update(grade=grade)
        return Fault(grade.cause or "oracle_error", grade.error) if grade.error else grade

    async def cleanup(self) -> None:
        """Close the trial and remove the scratch folder. A fault here changes no status."""
        await self.resources.aclose()

    async def run_phase(self, phase: Phase, work: Awaitable[T]) -> T | Fault:
        """Await one phase. Turn an error into a fault, and keep its traceback with the attempt."""
        activity.phase(phase)
        try:
            return await work
        except StartedTooEarly:
            raise
        except SetupRefused as error:
            return Fault("setup_refused", error.keep_in(self.folder), "disqualified")
        except CustomerFault as error:
            return Fault("customer_error", str(error))
        except Exception as error:
            self.check_disk_space()
            cause = "client_error" if phase == "talk" else "oracle_error"
            return Fault.from_error(error, phase, cause).keep_in(self.folder)

    async def wait_for_server(self, window: int) -> None:
        """Take the slot for the client's first request.

        The models may have loaded since the client was set up for `window`, so check them again.
        """
        activity.phase("wait")
        await self.slot.acquire()
        if self.spec.arm.window != window or self.spec.arm.fault_for(self.spec.task):
            raise StartedTooEarly

    def network_fault(self) -> Fault | None:
        """Return a fault if a jail lost its network, whether or not the work would pass."""
        reason = relay_failure(self.spec.scratch)
        return Fault("network_error", reason) if reason else None

    def check_disk_space(self) -> None:
        """Stop the sweep on a full disk. The agent's writes fail there, which is not its fault."""
        for folder in (self.spec.scratch.parent, self.folder):
            if shutil.disk_usage(folder).free < MIN_FREE_BYTES:
                raise OSError(errno.ENOSPC, "No space left on device", str(folder))

    def update(self, **fields: object) -> None:
        """Set fields of the record."""
        self.record = replace(self.record, **fields)


def _new_record(spec: AttemptSpec) -> Attempt:
    """Return the record of an attempt that is about to start."""
    arm = spec.arm
    network = arm.sandbox.network_settings.describe(spec.task.networks)
    return Attempt(
        cell=spec.cell.id,
        number=spec.number,
        arm=spec.cell.arm,
        repeat=spec.cell.repeat,
        task=spec.task.facts(),
        settings=arm.settings,
        limits=Limits(**{**spec.task.limits, **arm.settings.limits}),
        model=arm.facts,
        network=network if arm.sandbox.confines else "host",
        time_multiplier=spec.task.time_multiplier,
        client_version=arm.installed.version,
        matrix_version=__version__,
        ending_rules=rules_digest(),
        machine=platform.node(),
        server=arm.server,
        started=now(),
    )


async def _run_on_unchanged_files(run: AttemptRun) -> Grade | Fault:
    """Run the phases. Return a fault if the task's or client's files changed before their end.

    An unexplained error stays, since another try could be a second chance.
    """
    outcome: Grade | Fault | None = None
    try:
        async with unchanged([*run.spec.task.live_files, *run.spec.arm.live_files]):
            outcome = await run.run_phases()
    except FilesChanged as error:
        if not (isinstance(outcome, Fault) and outcome.cause == UNEXPLAINED):
            return Fault(FILES_CHANGED, str(error))
    return outcome


def _unless_suspended(outcome: Grade | Fault, suspended_s: float, run: AttemptRun) -> Grade | Fault:
    """Return the outcome, or a fault if matrix was suspended while its limits and clients ran on.

    A pass goes too: keeping only the passes would raise the rate. An unexplained error stays, since
    another try could be a second chance, unless it is a broken connection, which sleep explains.
    """
    is_unexplained = any(
        exchange.refusal == "unexplained" and not exchange.error.endswith(CONNECTION_BROKE)
        for exchange in run.journal.exchanges
    )
    is_disqualified = isinstance(outcome, Fault) and outcome.status == "disqualified"
    if not suspended_s or is_unexplained or is_disqualified:
        return outcome
    return Fault("suspended", f"matrix was suspended for {suspended_s:.0f} s during the attempt")


def _with_status(record: Attempt, outcome: Grade | Fault) -> Attempt:
    """Return the record with its final status."""
    if isinstance(outcome, Fault):
        return replace(record, status=outcome.status, cause=outcome.cause, reason=outcome.reason)
    return replace(record, status="passed" if outcome.passed else "failed")


def _model_facts(arm: ArmRuntime, exchanges: Sequence[Exchange]) -> ModelFacts:
    """Return the model's facts. Watching token counts proves nothing if the server gave none."""
    replies = (exchange.whole for exchange in exchanges if exchange.finish != "looped")
    counted = all(reply.usage.prompt_tokens for reply in replies if reply)
    if arm.facts.truncation_check == "heuristic" and not counted:
        return replace(arm.facts, truncation_check="impossible")
    return arm.facts
