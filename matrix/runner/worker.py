"""Run one batch on one server, and keep that server busy.

An attempt needs the server only from its first request until its client ends, so attempts overlap:

    server   |-- loads --|---- A ----|---- B ----|---- C ----|
    cell A   prepare.....|   talk    |grade
    cell B               |prepare....|   talk    |grade
    cell C                           |prepare....|   talk    |grade

`Pipeline` sets how far they overlap. The next attempt prepares its task and starts its client
ahead, and the gateway holds that client's first request, off the clock, until it has a slot.

The first attempt does so while the models still load, when `ArmRuntime.models` is empty. If the
loaded model then has another window than the client was told, or disqualifies the cell, the attempt
raises `StartedTooEarly`. So does one that has waited long enough for its client to give up. It is
discarded, and run again once it holds a slot.
"""

import asyncio
import logging
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from matrix.live import activity
from matrix.measure.episode import read_episode
from matrix.runner import server_changes
from matrix.runner.batch import CellQueue
from matrix.runner.cell import AttemptSpec, Slot, StartedTooEarly, run_attempt
from matrix.runner.context import RunContext
from matrix.runner.faults import FILES_CHANGED, UNEXPLAINED, describe, log_traceback, warn_on_error
from matrix.runner.models import ArmRuntime, ModelLoader
from matrix.runner.task_images import CELLS_AHEAD
from matrix.types.backend import Model
from matrix.types.chat import Refusal
from matrix.types.plugin import Choice
from matrix.types.record import Attempt, Cell, Exchange
from matrix.util.back_off import BACK_OFF
from matrix.util.concurrency import task_group, usable_cores
from matrix.util.errors import BadInput

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 3  # at one cell, in one run
MAX_UNANSWERED = 6  # attempts in a row without a reply, before the batch is stopped
HEALTH_CHECKS = 8  # a second apart, before a server counts as down
SLOT_TIMEOUT_S = 120  # well within the time that every client waits for its first reply


class BatchStopped(Exception):
    """This server cannot run the batch. The remaining cells stay in the queue."""

    def __init__(self, why: str, *, server_down: bool = False) -> None:
        super().__init__(why)
        self.server_down = server_down  # it can run no other batch either


class Worker:
    """Runs the cells of one queue on one server."""

    def __init__(self, queue: CellQueue, server: Choice, context: RunContext) -> None:
        self._queue, self._server, self._context = queue, server, context
        self._arms = {id: ArmRuntime.build(arm, server) for id, arm in queue.batch.arms.items()}
        self._pipeline = Pipeline()
        self._unanswered: list[str] = []  # the arms of the attempts in a row that got no reply
        self._running: dict[PipelineSlot, tuple[Cell, asyncio.Task[None]]] = {}
        self._stopped: BatchStopped | None = None

    async def run(self) -> None:
        """Load the models and run cells until the queue is empty. Raises BatchStopped."""
        cache, sweep = self._context.model_cache, self._context.sweep
        async with (
            cache.loader_for(self._queue.batch, self._server, sweep) as loader,
            task_group() as group,
        ):
            group.create_task(self._load_models(loader))
            group.create_task(self._start_attempts())

    async def _load_models(self, loader: ModelLoader) -> None:
        """Load the models, and then open the server's slots to the attempts."""
        batch, arms = self._queue.batch, list(self._arms.values())
        try:
            with activity.step(f"loading and checking the model {batch.agent.model}"):
                await loader.load(arms)
        except Exception as error:
            log_traceback(error, f"the load of {batch.agent.model}")
            why = error if isinstance(error, Refusal | BadInput) else describe(error)
            raise BatchStopped(f"cannot load {batch.agent.model}: {why}") from None
        slots = min(batch.parallel, arms[0].facts.slots or batch.parallel)
        if slots < batch.parallel:
            log.info("the server has %d slots, so parallel is %d", slots, slots)
        self._pipeline.add_slots(slots)

    async def _start_attempts(self) -> None:
        """Start each cell as soon as the pipeline has room for it."""
        queue = self._queue
        while queue.cells and not self._stopped:  # one of the last attempts may put its cell back
            async with task_group() as group:
                while True:
                    slot = await self._pipeline.admit()
                    if self._stopped or not queue.cells:
                        slot.finish()
                        break
                    cell = queue.cells.popleft()
                    number = queue.next_number(cell)
                    task = group.create_task(self._run_and_report(cell, number, slot))
                    # A `finally` would not run in a task that is cancelled before it starts.
                    task.add_done_callback(partial(self._cell_ended, cell, number, slot))
                    self._running[slot] = cell, task
        if self._stopped:
            raise self._stopped

    def _stop(self, why: BatchStopped) -> None:
        """Cancel the attempts that still need the server. The others are graded and stored."""
        self._stopped = self._stopped or why
        for slot, (_, task) in self._running.items():
            if not slot.is_released and not task.cancelling():
                task.cancel()

    def _cell_ended(self, cell: Cell, number: int, slot: "PipelineSlot", _: object) -> None:
        del self._running[slot]
        slot.finish()
        if self._queue.next_number(cell) == number:  # it was interrupted: another server may run it
            self._queue.cells.appendleft(cell)

    async def _run_and_report(self, cell: Cell, number: int, slot: "PipelineSlot") -> None:
        """Run one attempt at a cell, report it, and queue the cell again if a retry may help."""
        queue, arm = self._queue, self._arms[cell.arm]
        with activity.attempt(cell):
            folder, attempt, exchanges = await self._run_early_or_in_slot(cell, number, slot)
        queue.attempts[cell.id] += 1
        may_retry = queue.attempts[cell.id] < MAX_ATTEMPTS and not arm.plugin_fault
        retry = may_retry and _is_transient(attempt, exchanges)
        with warn_on_error(f"cell {cell.id} is stored as {attempt.status}, but reporting it"):
            self._context.report(cell, read_episode(folder, attempt, exchanges), not retry)
        if retry:
            queue.cells.appendleft(cell)
        if not (arm.plugin_fault or self._stopped):
            try:
                await self._stop_if_server_failed(arm, attempt, exchanges)
            except BatchStopped as why:
                self._stop(why)

    async def _run_early_or_in_slot(
        self, cell: Cell, number: int, slot: "PipelineSlot"
    ) -> tuple[Path, Attempt, list[Exchange]]:
        """Run an attempt ahead of its slot. If that proves too early, run it again in the slot."""
        context = self._context
        task, scratch = context.tasks[cell.task], context.scratch / f"{cell.id}.{number}"
        workspace = self._queue.batch.workspace or task.name
        arm = self._arms[cell.arm]
        try:
            async with context.images.hold(task, arm.sandbox) as fault:
                context.images.fetch_ahead(
                    (context.tasks[later.task], self._arms[later.arm].sandbox)
                    for later in islice(self._queue.cells, CELLS_AHEAD)
                )
                spec = AttemptSpec(cell, number, task, arm, scratch, workspace, fault)
                with suppress(StartedTooEarly):
                    return await run_attempt(spec, slot, context.sweep)
                await slot.acquire_without_timeout()
                return await run_attempt(spec, slot, context.sweep)
        finally:
            slot.release()

    async def _stop_if_server_failed(
        self, arm: ArmRuntime, attempt: Attempt, exchanges: list[Exchange]
    ) -> None:
        """Stop the batch if its server has changed, is down or never replies."""
        if arm.server_change:
            change = f"{arm.settings.label}: {arm.server_change}"
            raise BatchStopped(server_changes.with_remedy(change, self._context.sweep))
        if attempt.cause not in ("server_error", UNEXPLAINED):
            self._unanswered = []
            return
        for model in set(arm.models.values()):
            if await _stays_down(model):
                why = f"{arm.server or 'the server'} is down: {attempt.reason}"
                raise BatchStopped(why, server_down=True)
        answered = any(exchange.whole for exchange in exchanges)
        self._unanswered = [] if answered else [*self._unanswered, attempt.arm]
        is_lasting = len(self._unanswered) >= max(MAX_UNANSWERED, 2 * len(self._arms))
        if is_lasting and not self._try_another_arm():
            raise BatchStopped(f"{arm.settings.label} answers nothing: {attempt.reason}")

    def _try_another_arm(self) -> bool:
        """Let an arm go next that has not met the fault, and tell whether there is one."""
        if any(cell.arm not in self._unanswered for cell, _ in self._running.values()):
            return True
        cells = self._queue.cells
        if cell := next((cell for cell in cells if cell.arm not in self._unanswered), None):
            cells.remove(cell)
            cells.appendleft(cell)
        return cell is not None


class Pipeline:
    """Limits how many attempts are at each stage on one server. With N slots on the server:

    semaphore    allows          an attempt holds it
    talking      N               from its first request until its client ends
    started      N + 1           from its start until its client ends
    unfinished   N + 1 + cores   from its start until it is graded and stored

    So one attempt is always ready to take a free slot, and slow oracles cannot pile up. N is 0
    until the models are loaded.
    """

    def __init__(self) -> None:
        self.talking = asyncio.Semaphore(0)
        self.started = asyncio.Semaphore(1)
        self.unfinished = asyncio.Semaphore(1 + usable_cores())

    def add_slots(self, count: int) -> None:
        """Raise N by `count`."""
        for semaphore in (self.talking, self.started, self.unfinished):
            for _ in range(count):
                semaphore.release()

    async def admit(self) -> "PipelineSlot":
        """Wait until one more attempt may start, and return its claim on the server."""
        await self.unfinished.acquire()
        await self.started.acquire()
        return PipelineSlot(self)


class PipelineSlot(Slot):
    """One attempt's hold on the semaphores of a `Pipeline`."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._acquiring = asyncio.Lock()  # a client may send several first requests at once
        self._acquired = self.is_released = False

    async def acquire(self) -> None:
        try:
            async with asyncio.timeout(SLOT_TIMEOUT_S):
                await self.acquire_without_timeout()
        except TimeoutError:
            raise StartedTooEarly from None

    async def acquire_without_timeout(self) -> None:
        """Wait for a slot, however long that takes. Return at once if it is held already."""
        async with self._acquiring:
            if not self._acquired:
                await self._pipeline.talking.acquire()
                self._acquired = True

    def release(self) -> None:
        if not self.is_released:
            self.is_released = True
            self._pipeline.started.release()
            if self._acquired:
                self._pipeline.talking.release()

    def finish(self) -> None:
        """Release all that the attempt still holds. Call it once."""
        self.release()
        self._pipeline.unfinished.release()


def _is_transient(attempt: Attempt, exchanges: list[Exchange]) -> bool:
    """Tell whether a retry may help. A cut prompt or a rejected request would only recur."""
    if attempt.cause == FILES_CHANGED:
        return attempt.talk is not None  # the next attempt finds out whether their content has
    rejected = any(exchange.refusal == "rejected" for exchange in exchanges)
    return attempt.cause in ("server_error", "client_error", "suspended") and not rejected


async def _stays_down(model: Model) -> bool:
    """Tell whether the server fails every health check. A check that raises proves nothing."""
    with warn_on_error("the server's health check"):
        for _ in range(HEALTH_CHECKS):
            if await model.healthy():
                return False
            await asyncio.sleep(BACK_OFF)
        return True
    return False
