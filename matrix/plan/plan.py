"""Plan a whole sweep, before anything runs or is written."""

import logging
import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Any

from matrix import registry
from matrix.evidence import trust
from matrix.evidence.ledger import Frozen
from matrix.evidence.manifest import Arm
from matrix.evidence.sweep import Sweep, find_sweep
from matrix.plan import extension, keys, launcher, network, tasks, validate
from matrix.plan.arms import ArmBuilder, assign_names, counterparts, merge_arms
from matrix.plan.grid import Axis, Grid, Rank, nothing_to_run
from matrix.plan.hydra import MAX_CELLS
from matrix.plan.layers import Declaration, declare
from matrix.plan.settings import folder_name, resolve
from matrix.plan.tasks import SelectedTask
from matrix.stats import protocol as protocols
from matrix.types.protocol import Protocol
from matrix.types.settings import Count
from matrix.types.task import Task
from matrix.util import cache, paths
from matrix.util.errors import BadInput
from matrix.util.text import convert, plural

log = logging.getLogger(__name__)

MAX_ARMS = 20_000
UNIT_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
DURATION_PART = r"(\d+(?:\.\d+)?)([dhms])"


@dataclass(frozen=True)
class Plan:
    """What one command would run."""

    sweep: str | None  # its name, if one was given
    arms: list[Arm]
    tasks: dict[str, SelectedTask]
    protocol: Protocol | None
    launcher: dict[str, Any]  # Hydra's keys for a cluster; none for a run on this machine
    notices: list[str]  # what was left out or has no effect
    stored_arms: Sequence[Arm]  # those that the sweep has already
    variables: dict[str, dict[str, Any]]  # the user's own keys, by the id of each arm
    inherited: Sequence[str] = ()  # the overrides that were taken from the sweep's earlier command
    reuse: str | None = None  # the sweep whose cells it may take
    budget_s: float | None = None

    @property
    def size(self) -> int:
        """Count the cells."""
        return sum(arm.size for arm in self.arms)

    def announce(self, *, preview: bool = False) -> None:
        """Log the notices. A preview also says what is new, and if the sweep is too small."""
        for notice in self.notices:
            log.warning("%s", notice)
        if preview and self.stored_arms:
            log.warning("%s", self._describe_extension())
        # Too small a sweep that stops early would end after one block, and seem to find a tie.
        if preview or (self.protocol and self.protocol.stop_early):
            repeats = max(max(arm.tasks.values()) for arm in self.arms)
            comparisons = len(protocols.pairs(self.protocol, self.arms)) if self.protocol else 0
            size = (len(self.tasks), repeats, len(self.arms))
            if warning := validate.power_warning(*size, self.protocol, comparisons):
                log.warning("%s", warning)

    def _describe_extension(self) -> str:
        all_arms = merge_arms(self.stored_arms, self.arms)
        old_cells = sum(arm.size for arm in self.stored_arms)
        new_cells = sum(arm.size for arm in all_arms) - old_cells
        new_arms = len(all_arms) - len(self.stored_arms)
        added = f"{plural(new_arms, 'arm')} and {plural(new_cells, 'cell')}"
        amends = ", which amends its protocol" if self.protocol else ""
        has = f"sweep {self.sweep} has {plural(old_cells, 'cell')} already"
        return f"{has}; this adds {added + amends if new_cells else 'nothing'}."


async def make_plan(overrides: Sequence[str], config_dir: Path | None = None) -> Plan:
    """Plan the sweep that overrides such as `client=pi,opencode` ask for."""
    declared = _declare(overrides, config_dir)
    sweep = None if declared.sweep is None else sweep_name(declared.sweep)
    typed = [*overrides, *([f"{extension.CONFIG_DIR}={config_dir}"] if config_dir else [])]
    if inherited := extension.inherited(typed, _commands_of(sweep)):
        if secret := next((word for word in inherited if "<secret" in word), None):
            raise BadInput(f"the sweep {sweep} has {secret}, which is not stored; type it again")
        log.warning("as earlier in the sweep %s: %s", sweep, shlex.join(inherited))
        has_protocol = bool(declared.protocol)
        declared = _declare([*inherited, *overrides], config_dir)
        # An inherited experiment's protocol would amend the stored one.
        declared = declared if has_protocol else replace(declared, protocol={})

    selections = [
        (name, grid, tasks.of_grid(grid))
        for name, grids in declared.grids.items()
        for grid in grids
    ]
    _check_size([(grid, len(selected)) for _, grid, selected in selections])
    by_name = tasks.by_name(chosen for _, _, selected in selections for chosen in selected)
    all_tasks = [chosen.task for chosen in by_name.values()]

    stored = StoredSweep.read(sweep, all_tasks)
    # One window for all kinds of task, so that a model is not loaded twice.
    context = max(stored.default_context, *(task.context for task in all_tasks))
    if any("context" not in grid for grid in declared.all_grids):
        stored.check_default_context(context)

    grids: dict[str | None, list[tuple[Grid, list[Task]]]] = {name: [] for name in declared.grids}
    for name, grid, selected in selections:
        own_tasks = [chosen.task for chosen in selected]
        grids[name].append((_with_capable_client(grid, own_tasks, stored), own_tasks))
    notices = set(declared.notices)
    builder = ArmBuilder(context, stored.arms, notices)
    arms = [arm for name in grids for arm in await builder.build(name, grids[name])]
    if not arms:
        raise nothing_to_run(notices)
    assign_names(arms)

    for grid in declared.all_grids:
        validate.check_keys(grid, arms, all_tasks, notices)
        validate.check_user_groups(grid, arms, notices)
    validate.check_windows(arms)
    network.check(arms, by_name, notices)
    validate.check_best_of(arms, by_name, notices)

    used = {name for arm in arms for name in arm.tasks}
    plan = Plan(
        sweep=sweep,
        arms=arms,
        tasks={name: chosen for name, chosen in by_name.items() if name in used},
        protocol=convert(declared.protocol, Protocol, "protocol") if declared.protocol else None,
        launcher=launcher.check_keys(declared.hydra),
        notices=sorted(notices),
        stored_arms=stored.arms,
        variables=builder.variables,
        inherited=inherited,
        reuse=None if declared.reuse is None else str(declared.reuse),
        budget_s=parse_budget(declared.budget),
    )
    check_cells(plan.size)
    if plan.protocol:
        protocols.validate(plan.protocol, arms)
    if (in_force := plan.protocol or stored.protocol) and in_force.find_best:
        protocols.check_race(merge_arms(stored.arms, arms))
    if plan.reuse is not None:
        _check_reuse(plan, find_sweep(paths.results(), plan.reuse))
    return plan


def _declare(words: Sequence[str], config_dir: Path | None) -> Declaration:
    """Read the overrides and their files. The words of a stored command may hold `--config-dir`."""
    cache.clear()
    option = f"{extension.CONFIG_DIR}="
    stored = (Path(word.removeprefix(option)) for word in words if word.startswith(option))
    if config_dir := config_dir or next(stored, None):
        if not config_dir.is_dir():
            raise BadInput(f"--config-dir {config_dir} is not a folder")
        keys.extra_folders().append(config_dir.resolve())
    return declare([word for word in words if not word.startswith(option)])


def _commands_of(name: str | None) -> list[str]:
    """Return the commands that planned the sweep of this name, if it exists."""
    if name is None or not (sweep := Sweep(paths.results() / name)).exists():
        return []
    trust.require(sweep)
    return sweep.manifest().commands


def parse_budget(text: object) -> float | None:
    """Return the seconds of a time such as `8h`, `90m` or `1h30m`, or None if there is none."""
    if text is None:
        return None
    parts = re.findall(DURATION_PART, str(text))
    seconds = sum(float(number) * UNIT_SECONDS[unit] for number, unit in parts)
    if not re.fullmatch(f"(?:{DURATION_PART})+", str(text)) or not 0 < seconds < 1e9:
        raise BadInput(f"budget={text} is no length of time; write 8h, 90m or 1h30m")
    return seconds


def _check_reuse(plan: Plan, source: Sweep) -> None:
    """Refuse a `reuse` that could take no cell, or cannot tell if the set-up is the same."""
    trust.require(source)
    if source.name == plan.sweep:
        raise BadInput(f"reuse={source.name} names this very sweep, whose cells count already")
    if plan.launcher:
        raise BadInput("reuse compares the servers from this machine, so it takes no launcher")
    if not counterparts(plan.arms, source.manifest().arms):
        raise BadInput(
            f"reuse={source.name} has no effect: none of its arms is set up like one of these. "
            f"It was planned by: {source.manifest().commands[0]}"
        )


@dataclass(frozen=True)
class StoredSweep:
    """The sweep that a plan extends, if any.

    The default window and client follow the tasks. They must stay what they were for this sweep,
    or a further kind of task would split each of its arms in two.
    """

    arms: Sequence[Arm] = ()
    tasks: Sequence[Task] = ()  # one of each kind that it has
    protocol: Protocol | None = None  # the one in force

    @classmethod
    def read(cls, name: str | None, new_tasks: Collection[Task]) -> "StoredSweep":
        """Read the sweep of this name. `new_tasks` spare us loading others of their kinds."""
        if name is None or not (sweep := Sweep(paths.results() / name)).exists():
            return cls()
        trust.require(sweep)
        manifest = sweep.manifest()
        new_by_kind = {task.kind: task for task in new_tasks}
        new_names = {task.name for task in new_tasks}
        name_by_kind = {planned.facts.kind: name for name, planned in manifest.tasks.items()}
        examples = [
            new_by_kind.get(kind) or tasks.reload(name, manifest.tasks[name])
            for kind, name in name_by_kind.items()
            # A task that changed its kind is refused later, as a changed task.
            if kind in new_by_kind or name not in new_names
        ]
        frozen = sweep.entries(Frozen)
        return cls(manifest.arms, examples, frozen[-1].protocol if frozen else None)

    @property
    def default_context(self) -> int:
        """Return the window that its first tasks gave it. Later ones may have arms of their own."""
        defaults = {task.context for task in self.tasks}
        windows = (arm.settings.context for arm in self.arms)
        return next((window for window in windows if window in defaults), max(defaults, default=0))

    def check_default_context(self, context: int) -> None:
        """Refuse new tasks that would raise the default window of its arms."""
        old = self.default_context
        if context > old and any(arm.settings.context == old for arm in self.arms):
            raise BadInput(
                f"this sweep's arms have a window of {old}, and the new tasks need "
                f"{context}. Name another sweep, or add arms of their own with context={context}"
            )


def check_cells(cells: int) -> None:
    """Refuse a sweep with too many cells."""
    if cells > MAX_CELLS:
        raise BadInput(f"this sweep has {cells:,} cells or more; the limit is {MAX_CELLS:,}")


def _check_size(grids: list[tuple[Grid, int]]) -> None:
    """Refuse a huge sweep before it is built, given each grid with its number of tasks."""
    arms = cells = 0
    for grid, task_count in grids:
        arm_keys = (key for key in grid if key != "repeats" and not keys.is_task_key(key))
        count = prod(len(grid[key].values) for key in arm_keys)
        repeats = [value for value in grid["repeats"].values if "${" not in str(value)]
        arms += count
        cells += count * task_count * max(convert(repeats, list[Count], "repeats"), default=1)
    check_cells(cells)
    if arms > MAX_ARMS:
        raise BadInput(f"this sweep has {arms:,} arms; the limit is {MAX_ARMS:,}")


def sweep_name(value: object) -> str:
    """Return the name that `sweep=value` gives, or raise BadInput if no sweep may have it."""
    name = folder_name("sweep", resolve({"sweep": value}).get("sweep"))
    if name.endswith((".duckdb", ".wal")):
        raise BadInput(f"sweep={name} names a folder beside the database, so it needs another name")
    if name.startswith("-"):
        raise BadInput(f"sweep={name} would read as an option in `matrix resume {name}`")
    return name


def _with_capable_client(grid: Grid, own_tasks: Sequence[Task], stored: StoredSweep) -> Grid:
    """Replace the built-in default client if it can do none of the tasks, and another can do all.

    If it was replaced for the stored sweep's tasks, it is replaced for the new ones too.
    """
    axis = grid["client"]
    if axis.rank > Rank.BUILT_IN or len(axis.values) > 1:
        return grid
    default = registry.clients.named(axis.values[0])
    was_replaced = all(arm.settings.client["name"] != default.name for arm in stored.arms)
    beyond_default = [task for task in stored.tasks if was_replaced and not default.takes(task)]
    if any(map(default.takes, own_tasks)) and not beyond_default:
        return grid
    needed = [*own_tasks, *beyond_default]
    capable = [name for name, client in registry.clients.items() if all(map(client.takes, needed))]
    return grid | {"client": Axis(capable[:1] or axis.values, Rank.BUILT_IN)}
