"""Set up what the workers of one run share, on this machine or on a cluster's node."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from matrix import registry
from matrix.evidence.manifest import Manifest
from matrix.evidence.sweep import Sweep
from matrix.live import activity
from matrix.runner.models import ModelCache
from matrix.runner.task_images import TaskImages
from matrix.types.episode import Episode
from matrix.types.plugin import servers
from matrix.types.record import Cell
from matrix.types.task import Task
from matrix.util.concurrency import lock

OnAttempt = Callable[[Cell, Episode, bool], None]
"""A callback for each complete attempt. The flag is false if the cell will be tried again."""


@dataclass(frozen=True)
class RunContext:
    """The state of one run of a sweep, which outlasts its rounds and batches."""

    sweep: Sweep
    tasks: Mapping[str, Task]  # by name; they read from the sweep's own copies
    scratch: Path  # for the workspaces; removed when the run ends
    report: OnAttempt
    images: TaskImages
    model_cache: ModelCache = field(default_factory=ModelCache)  # models that stay loaded


@asynccontextmanager
async def open_run(
    sweep: Sweep,
    tasks: Mapping[str, Task],
    scratch: Path,
    report: OnAttempt,
    addresses: Iterable[str],
    holder: str,
) -> AsyncIterator[RunContext]:
    """Copy the tasks into the evidence, and lock the servers. On exit, unload the models.

    `holder` names this run to anyone who waits for one of the servers at `addresses`.
    """
    kept_tasks = {name: sweep.keep(task) for name, task in tasks.items()}
    async with AsyncExitStack() as stack:
        for address in addresses:
            with activity.step(f"waiting until the server {address} is free"):
                await stack.enter_async_context(lock(address, holder))
        context = RunContext(sweep, kept_tasks, scratch, report, TaskImages(sweep))
        stack.push_async_callback(context.images.close)
        stack.push_async_callback(context.model_cache.unload)
        yield context


def server_addresses(manifest: Manifest, cells: Iterable[Cell]) -> list[str]:
    """List the servers that the cells use. Sorted, so that two sweeps cannot deadlock on them."""
    arm_ids = {cell.arm for cell in cells}
    addresses = {
        registry.backends.build(server).address(role.model)
        for arm in manifest.arms
        if arm.id in arm_ids
        for role in arm.settings.live_roles.values()
        for server in servers(role.backend)
    }
    return sorted(filter(None, addresses))
