"""Fetch the images of a run's tasks as their cells come near, and test each task on its image.

A set of tasks may have more images than the store has room for, so the preflight leaves these tasks
out. The first image that a task gets in a sweep is written into the manifest, and no cell of the
sweep runs on another.
"""

import asyncio
import logging
import shlex
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cached_property

from msgspec.structs import replace

from matrix.evidence.manifest import Arm, Manifest, PlannedTask
from matrix.evidence.sweep import Sweep
from matrix.live import activity
from matrix.runner.faults import Fault, refuse_on_error
from matrix.runner.oracle_check import OracleCheck, quick_check
from matrix.types.record import TaskFacts
from matrix.types.sandbox import Sandbox
from matrix.types.task import Task
from matrix.util.errors import BadInput
from matrix.util.network.settings import NetworkSettings
from matrix.util.text import printable

log = logging.getLogger(__name__)

CELLS_AHEAD = 2  # of the last one that has started: their images are fetched in the background


class TaskImages:
    """The images of one run's tasks, with the results of the checks on them."""

    def __init__(self, sweep: Sweep) -> None:
        self.may_pin = True  # false on a cluster's node, since other nodes could pin other images
        self._sweep = sweep
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # by task
        self._unfetched: dict[str, Fault] = {}  # by task
        self._checks: dict[tuple[str, str], Fault | None] = {}  # by task and `Sandbox.cache_key`
        self._background: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def hold(self, task: Task, sandbox: Sandbox) -> AsyncIterator[Fault | None]:
        """Keep a task's image in the store, if it has one. Yield why no cell can run, or None."""
        async with AsyncExitStack() as stack:
            fault = None
            if task.image:
                async with self._locks[task.name]:
                    key = task.name, sandbox.cache_key
                    fault = self._checks.get(key) or await self._fetch(task, sandbox, stack)
                    if not fault and key not in self._checks:
                        fault = self._checks[key] = await self._check(task, sandbox)
            yield fault

    def fetch_ahead(self, upcoming: Iterable[tuple[Task, Sandbox]]) -> None:
        """Start to fetch and check these tasks in turn, unless earlier ones are still under way."""

        async def fetch_each() -> None:
            for task, sandbox in wanted:
                with suppress(OSError):  # a full disk, which the cell itself will report
                    async with self.hold(task, sandbox):
                        pass

        wanted = [(task, sandbox) for task, sandbox in upcoming if task.image]
        if wanted and not self._background:
            self._background.add(running := asyncio.create_task(fetch_each()))
            running.add_done_callback(self._background.discard)

    async def close(self) -> None:
        """Stop fetching ahead."""
        for running in self._background:
            running.cancel()
        await asyncio.gather(*self._background, return_exceptions=True)

    @cached_property
    def _manifest(self) -> Manifest:
        return self._sweep.manifest()

    async def _fetch(self, task: Task, sandbox: Sandbox, stack: AsyncExitStack) -> Fault | None:
        """Hold a task's image until `stack` closes. A failure is not tried again in this run."""
        if task.name not in self._unfetched:
            network = build_network(sandbox, self._manifest.arms)
            try:
                step = f"fetching the image of {task.name}"
                with refuse_on_error(step), activity.step(step):
                    await stack.enter_async_context(task.hold_image(network))
                self._pin(task)
            except BadInput as error:
                self._unfetched[task.name] = warn_of_refusal(task, error)
        return self._unfetched.get(task.name)

    def _pin(self, task: Task) -> None:
        """Make the task's image the sweep's. Raises BadInput if the sweep has another."""
        planned, facts = self._manifest.tasks[task.name], task.facts()
        if planned.facts.image == facts.image:
            return
        if not self.may_pin:
            raise BadInput("this node has not got the image that the sweep was checked on")
        if pinned := planned.facts.image:
            raise BadInput(
                f"its image was {pinned[:12]}, and was fetched anew as {str(facts.image)[:12]}. "
                "Old and new results must not be mixed. To run all its cells on the new one: "
                f"matrix resume {shlex.quote(self._sweep.name)} --rerun-changed"
            )
        self._save(replace(planned, facts=facts))

    async def _check(self, task: Task, sandbox: Sandbox) -> Fault | None:
        """Test the task's oracle, as the preflight does for other tasks, and store the result."""
        try:
            with refuse_on_error(step := f"checking the task {task.name}"), activity.step(step):
                result = await quick_check(task, sandbox, self._manifest.arms)
        except BadInput as error:
            return warn_of_refusal(task, error)
        if not result.proven:
            log.warning("unproven, as no solution shows that it can be passed: %s", task.name)
        self._save(with_check(self._manifest.tasks[task.name], result))
        return None

    def _save(self, planned: PlannedTask) -> None:
        if planned != self._manifest.tasks[planned.facts.name]:
            self._manifest.tasks[planned.facts.name] = planned
            self._sweep.save(self._manifest)


@asynccontextmanager
async def hold_stored_image(task: Task, sandbox: Sandbox, stored: TaskFacts) -> AsyncIterator[None]:
    """Hold the image that stored attempts ran in, if any. Raises BadInput if it cannot be had."""
    if task.image and not task.input_digest:
        raise BadInput(f"a task of the kind {task.kind} keeps no files to grade again or look at")
    async with task.hold_image(sandbox.network_settings):
        if stored.image and task.facts().image != stored.image:
            raise BadInput(f"{task.name} ran in the image {stored.image[:12]}, and has another now")
        yield


def build_network(sandbox: Sandbox, arms: Sequence[Arm]) -> NetworkSettings:
    """Return the user's keys for a build. Arms share it, so `network` counts only if all agree."""
    settings = sandbox.network_settings
    return (
        settings
        if len({arm.settings.network for arm in arms}) == 1
        else replace(settings, mode=None)
    )


def with_check(planned: PlannedTask, result: OracleCheck) -> PlannedTask:
    """Return a planned task with what the check of its oracle found."""
    return replace(
        planned, proven=result.proven, null_passed=result.null_passed, null_score=result.null_score
    )


def warn_of_refusal(task: Task, error: BadInput) -> Fault:
    """Say once why a task cannot run, and return the fault that each of its cells gets."""
    reason = str(error).partition("\n")[0].removeprefix(f"task {task.name} is refused: ")
    log.warning("the cells of %s are invalid: %s", task.name, printable(reason))
    return Fault("oracle_error", reason)
