"""Run a sweep: plan it, check it, compare it with what ran before, run its cells, and judge.

`matrix run` enters at `prepare_sweep`, and `matrix resume` at `resume_sweep`. Both lead to
`_run_sweep`, which holds the steps.
"""

import logging
import platform
import shlex
from collections.abc import AsyncIterator, Coroutine, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, nullcontext
from datetime import datetime
from pathlib import Path
from secrets import token_hex

from matrix.clients.pinned_versions import keep_versions
from matrix.evidence import integrity, trust
from matrix.evidence.ledger import Began, Regraded, now, skips
from matrix.evidence.manifest import Arm, Manifest
from matrix.evidence.sweep import Sweep, find_sweep
from matrix.live import activity
from matrix.plan import arms, tasks
from matrix.plan.plan import Plan, check_cells
from matrix.runner import judge, policy, pool, preflight, reconcile, reuse
from matrix.runner.batch import make_batches
from matrix.runner.budget import Budget, time_limit
from matrix.runner.cluster.driver import Cluster, connect_cluster
from matrix.runner.context import open_run, server_addresses
from matrix.runner.faults import may_run_again
from matrix.runner.progress import Progress, RunDisplay, show_run
from matrix.types.protocol import Protocol
from matrix.types.record import Cell
from matrix.types.sandbox import WORKSPACE
from matrix.types.task import Task
from matrix.util import cache, credentials, paths
from matrix.util.concurrency import lock
from matrix.util.fs import temporary_folder
from matrix.util.text import plural

log = logging.getLogger(__name__)


def prepare_sweep(
    plan: Plan, overrides: Sequence[str]
) -> tuple[Sweep, Coroutine[None, None, None]]:
    """Return the plan's sweep, and a coroutine that runs it. An existing sweep is extended."""
    plan.announce()
    name = plan.sweep or f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{token_hex(2)}"
    sweep = Sweep(paths.results() / name)
    command = shlex.join(["matrix", "run", *plan.inherited, *overrides])

    async def run() -> None:
        async with (
            time_limit(plan.budget_s, sweep) as budget,
            hold_sweep(sweep, plan.reuse) as display,
        ):
            manifest = _add_plan(sweep, plan, command)
            async with connect_cluster(sweep, manifest) as cluster:
                await _run_sweep(sweep, manifest, cluster, plan, budget, display, rerun=False)

    return sweep, run()


async def resume_sweep(
    sweep: Sweep, *, rerun: bool, local: bool = False, budget_s: float | None = None
) -> None:
    """Run what a stored sweep has pending.

    `rerun` also runs the cells whose task, model, server or client has changed, which is otherwise
    an error. `local` runs here, even if the sweep has a launcher.
    """

    async def run_pending(budget: Budget | None, display: RunDisplay) -> None:
        cache.clear()
        manifest = sweep.manifest()
        async with connect_cluster(sweep, manifest, local=local) as cluster:
            await _run_sweep(sweep, manifest, cluster, None, budget, display, rerun=rerun)

    async with time_limit(budget_s, sweep) as budget, hold_sweep(sweep) as display:
        start = now()
        await run_pending(budget, display)
        # A changed server shows only at a load, so its arms' cells take a second pass.
        pending = pending_cells(sweep, sweep.manifest()) if rerun else []
        if reconcile.drop_changed_servers(sweep, start, pending):
            log.info("--rerun-changed: the cells of the old set-up run again")
            await run_pending(budget, display)


async def _run_sweep(
    sweep: Sweep,
    manifest: Manifest,
    cluster: Cluster | None,
    plan: Plan | None,
    budget: Budget | None,
    display: RunDisplay,
    *,
    rerun: bool,
) -> None:
    """Take a planned sweep to its end. `plan` is what this command chose; a resume has none."""
    new_tasks = plan.tasks if plan else {}
    with activity.step("checking the stored attempts"):
        reconcile.drop_damaged(sweep)
    keep_versions(manifest, sweep.entries(Began))
    stored_tasks = {name: task for name, task in manifest.tasks.items() if name not in new_tasks}
    with activity.step("loading the tasks"):
        all_tasks = {**tasks.reload_all(stored_tasks), **new_tasks}

    # Preflight: check the servers, clients and oracles, before any model time is spent.
    arms_to_run = (
        manifest.arms if rerun else _arms_to_run(sweep, manifest, extended=bool(new_tasks))
    )
    reconcile.require_secrets(sweep, manifest, arms_to_run)
    tasks_to_check = {
        name: chosen
        for name, chosen in all_tasks.items()
        if arms_to_run or chosen.task.digest != manifest.tasks[name].facts.digest
    }
    check = cluster.preflight if cluster else preflight.check
    with activity.step("checking the servers, clients and oracles before the first cell"):
        versions, checked_tasks = await check(arms_to_run, tasks_to_check, manifest.arms)

    # Compare with what ran before, so that old and new results never mix, and save the plan.
    reconcile.compare_and_save(sweep, manifest, checked_tasks, versions, rerun=rerun)
    protocol = reconcile.freeze_protocol(sweep, manifest, plan.protocol if plan else None)

    # Find the cells that need no model time, and the skipped ones that are needed after all.
    by_name = {name: chosen.task for name, chosen in all_tasks.items()}
    if plan and plan.reuse:
        source = find_sweep(paths.results(), plan.reuse)
        with activity.step(f"copying cells from the sweep {source.name}"):
            await reuse.copy_cells(source, sweep, manifest, by_name, pending_cells(sweep, manifest))
        display.reuses = None
    if policy.skipped_cells(sweep, manifest):
        policy.next_round(sweep, manifest, protocol, _unscored_cells(sweep, manifest))

    # Run the cells.
    if cells := pending_cells(sweep, manifest):
        log.info("sweep %s has %s to run", sweep.name, plural(len(cells), "cell"))
        progress = display.begin_cells(manifest, cells)
        await _run_rounds(sweep, manifest, cluster, by_name, protocol, budget, progress)
    else:
        log.info("sweep %s: no cell is left to run", sweep.name)

    # Judge last, so that no agent's model is unloaded to make room.
    if any("judge" in arm.settings.roles for arm in manifest.arms):
        with activity.step("asking the judge"):
            await judge.review(sweep)


async def _run_rounds(
    sweep: Sweep,
    manifest: Manifest,
    cluster: Cluster | None,
    tasks: Mapping[str, Task],
    protocol: Protocol | None,
    budget: Budget | None,
    progress: Progress,
) -> None:
    """Run cells in rounds, until the policy wants no more or the budget has no room for them."""
    cells = _unscored_cells(sweep, manifest)
    run_batches = cluster.run if cluster else pool.run
    servers = [] if cluster else server_addresses(manifest, cells)  # a node locks its own

    async with AsyncExitStack() as stack:
        scratch = stack.enter_context(scratch_folder(sweep))
        context = await stack.enter_async_context(
            open_run(sweep, tasks, scratch, progress.finished, servers, f"the sweep {sweep.folder}")
        )
        progress.start_clock()
        while cells:
            run, skip, reason = policy.next_round(sweep, manifest, protocol, cells)
            if skip:
                progress.skipped(skip, reason)
            if budget and run:
                run = budget.trim(run, shuffle=not (protocol and protocol.chosen_policy))
            if not run:
                break
            tried = _attempt_counts(sweep)
            with budget.timing(run) if budget else nullcontext():
                all_ran = await run_batches(make_batches(manifest, run, tried), context)
            done = {cell.id for cell in run}
            stuck = set() if all_ran else _unreached_arms(sweep, run, tried)
            cells = [cell for cell in cells if cell.id not in done and cell.arm not in stuck]


def pending_cells(sweep: Sweep, manifest: Manifest) -> list[Cell]:
    """Return the cells that have no score, are not skipped, and may be tried."""
    ledger = sweep.ledger()
    done = {*skips(ledger)}
    standing = sweep.standing(ledger)
    done |= {cell for cell, stored in standing.items() if not may_run_again(sweep, stored)}
    return [cell for cell in manifest.cells() if cell.id not in done]


def _unscored_cells(sweep: Sweep, manifest: Manifest) -> list[Cell]:
    """Return the cells that a policy decides about: those that are pending or skipped."""
    return [*pending_cells(sweep, manifest), *policy.skipped_cells(sweep, manifest)]


@asynccontextmanager
async def hold_sweep(sweep: Sweep, reuses: str | None = None) -> AsyncIterator[RunDisplay]:
    """Lock the sweep against other runs, and show it as running. Refuse an untrusted one."""
    async with lock(f"the sweep {sweep.folder}", "another run"):
        trust.require(sweep)
        async with show_run(sweep, reuses) as display:
            yield display


def _add_plan(sweep: Sweep, plan: Plan, command: str) -> Manifest:
    """Return the sweep's manifest with the plan's arms added. Nothing is saved yet."""
    manifest = sweep.manifest() if sweep.exists() else _new_manifest()
    manifest.launcher = plan.launcher
    if plan.protocol:
        policy.check_amendment(sweep, plan.protocol)
    reconcile.update_arms(sweep, manifest.arms, plan.arms)
    manifest.arms = arms.merge_arms(manifest.arms, plan.arms)
    check_cells(sum(arm.size for arm in manifest.arms))
    if (command := credentials.scrub_command(command)) not in manifest.commands:
        manifest.commands.append(command)
    return manifest


def _new_manifest() -> Manifest:
    return Manifest(
        uid=token_hex(12),
        created=now(),
        machine=platform.node(),
        commands=[],
        arms=[],
        tasks={},
        workspace=WORKSPACE,
    )


def _arms_to_run(sweep: Sweep, manifest: Manifest, *, extended: bool) -> list[Arm]:
    """Return the arms that may run a cell. Only their servers and clients must be available."""
    busy = {cell.arm for cell in pending_cells(sweep, manifest)}
    if busy or extended or sweep.entries(Regraded):  # new results may reopen skipped cells
        busy |= {cell.arm for cell in policy.skipped_cells(sweep, manifest)}
    return [arm for arm in manifest.arms if arm.id in busy]


def _attempt_counts(sweep: Sweep) -> dict[str, int]:
    """Return the number of each cell's latest complete attempt, by the cell's id."""
    return {attempt.cell: attempt.number for attempt in sweep.stored()}


def _unreached_arms(
    sweep: Sweep, cells: Sequence[Cell], tried_before: Mapping[str, int]
) -> set[str]:
    """Return the arms with a cell that the round never reached, as its model or server failed."""
    tried = _attempt_counts(sweep)
    return {cell.arm for cell in cells if tried.get(cell.id) == tried_before.get(cell.id)}


@contextmanager
def scratch_folder(sweep: Sweep) -> Iterator[Path]:
    """Yield the run's scratch folder. Clean up before as well, in case a run was killed."""

    def clean_up() -> None:
        for unfinished in sweep.running():
            sweep.set_aside(unfinished)

    clean_up()
    try:
        with temporary_folder() as scratch:
            yield scratch
    finally:
        clean_up()
        integrity.syncer.flush()
