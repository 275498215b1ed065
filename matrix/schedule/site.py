"""What the workers of one run share, here or on a cluster's node."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from matrix import registry
from matrix.evidence.manifest import Cell, Manifest
from matrix.evidence.sweep import Sweep
from matrix.locks import holding
from matrix.measure.rows import Rows
from matrix.plan.settings import servers
from matrix.schedule.residents import Residents
from matrix.types.task import Task


@dataclass(frozen=True)
class Site:
    sweep: Sweep
    tasks: Mapping[str, Task]
    scratch: Path
    report: Callable[[Cell, Rows, bool], None]  # an attempt is complete; whether it is the last
    residents: Residents = field(default_factory=Residents)


@asynccontextmanager
async def occupy(
    sweep: Sweep,
    tasks: Mapping[str, Task],
    scratch: Path,
    report: Callable[[Cell, Rows, bool], None],
    *,
    locks: Iterable[str],
    holder: str,
) -> AsyncIterator[Site]:
    """Keep the tasks as evidence, and hold these servers until their models are unloaded."""
    async with AsyncExitStack() as stack:
        for address in locks:
            await stack.enter_async_context(holding(address, holder))
        site = Site(sweep, {name: sweep.keep(one) for name, one in tasks.items()}, scratch, report)
        stack.push_async_callback(site.residents.unload)
        yield site


def addresses(manifest: Manifest, cells: Iterable[Cell]) -> list[str]:
    """Of the cells' servers: in one order for everybody, so that no two sweeps deadlock."""
    busy = {cell.arm for cell in cells}
    arms = [arm.settings for arm in manifest.arms if arm.id in busy]
    found = {
        registry.backends.build(server).address(role.model)
        for settings in arms
        for role in settings.live_roles.values()
        for server in servers(role.backend)
    }
    return sorted(filter(None, found))
