"""Runs what a sweep has pending, round by round, until its policy asks for no more."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path

from matrix import database, registry
from matrix.evidence.changes import remove_tree
from matrix.evidence.ledger import Skipped, skips
from matrix.evidence.manifest import Cell, Manifest
from matrix.evidence.sweep import Sweep
from matrix.locks import holding
from matrix.measure.rows import Rows
from matrix.plan.settings import servers
from matrix.schedule import pool
from matrix.schedule.batch import by_model
from matrix.schedule.cluster.nodes import Nodes
from matrix.schedule.policy import Policy
from matrix.schedule.progress import Progress
from matrix.schedule.worker import Site
from matrix.types.record import SCORED
from matrix.types.task import Task


def pending(sweep: Sweep, manifest: Manifest) -> list[Cell]:
    """The cells that have no score and are not skipped."""
    ledger = sweep.ledger()
    settled = {*skips(ledger)}
    settled |= {cell for cell, one in sweep.standing(ledger).items() if one.status in SCORED}
    return [cell for cell in manifest.cells() if cell.id not in settled]


async def drive(
    sweep: Sweep,
    manifest: Manifest,
    cells: list[Cell],
    tasks: Mapping[str, Task],
    policy: Policy,
    nodes: Nodes | None = None,
) -> None:
    """Here, or on a cluster's nodes, each of which then locks its own servers."""
    async with AsyncExitStack() as stack:
        for address in [] if nodes else addresses(manifest, cells):
            await stack.enter_async_context(holding(address, f"the sweep {sweep.folder}"))
        progress = stack.enter_context(Progress(manifest, cells))

        def report(cell: Cell, rows: Rows, last: bool) -> None:
            database.spool(sweep.folder.parent, rows)
            progress.finished(cell, rows, last)

        kept = {name: sweep.keep(task) for name, task in tasks.items()}
        site = Site(sweep, kept, stack.enter_context(_tidy(sweep, manifest)), report)
        stack.push_async_callback(site.residents.unload)
        while cells:
            standing = sweep.standing()
            decision = policy(manifest, cells, {id: one.status for id, one in standing.items()})
            if decision.skip:
                sweep.note(Skipped([cell.id for cell in decision.skip], decision.reason))
                progress.skipped(decision.skip, decision.reason)
            tried = {one.cell: one.number for one in sweep.stored()}
            lasted = await (nodes or pool).run(by_model(manifest, decision.run, tried), site)
            handled = {cell.id for cell in (*decision.run, *decision.skip)}
            stuck = set() if lasted else _stuck(sweep, decision.run, tried)
            cells = [cell for cell in cells if cell.id not in handled and cell.arm not in stuck]


def _stuck(sweep: Sweep, cells: Sequence[Cell], tried: Mapping[str, int]) -> set[str]:
    """The arms whose model or server gave out. The others go on without them."""
    now = {one.cell: one.number for one in sweep.stored()}
    return {cell.arm for cell in cells if now.get(cell.id) == tried.get(cell.id)}


def addresses(manifest: Manifest, cells: list[Cell]) -> list[str]:
    """In one order for everybody, so that two sweeps never wait for each other."""
    busy = {cell.arm for cell in cells}
    arms = [arm.settings for arm in manifest.arms if arm.id in busy]
    roles = [role for settings in arms for role in settings.live_roles.values()]
    found = {
        registry.backends.build(server).address(role.model)
        for role in roles
        for server in servers(role.backend)
    }
    return sorted(filter(None, found))


@contextmanager
def _tidy(sweep: Sweep, manifest: Manifest) -> Iterator[Path]:
    """The run's scratch folder. What a killed run left behind is put away first."""
    scratch = Path(tempfile.gettempdir(), f"matrix-{manifest.uid}")

    def put_away() -> None:
        remove_tree(scratch)
        for staged in sweep.running():
            sweep.set_aside(staged)

    put_away()
    scratch.mkdir(mode=0o700)
    try:
        yield scratch
    finally:
        put_away()
