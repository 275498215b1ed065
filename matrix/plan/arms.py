"""Make an arm of each point of a grid, with an id that never changes and a name for reports."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from matrix import registry
from matrix.clients.setup.arm_names import hashed_choice, name_part
from matrix.evidence.manifest import Arm
from matrix.plan import keys, presets, validate
from matrix.plan.grid import Grid, Point, Rank, expand_globs, points
from matrix.plan.hydra import Pattern
from matrix.plan.layers import declare
from matrix.plan.settings import build, expand
from matrix.types.plugin import servers
from matrix.types.settings import Count, Settings
from matrix.types.task import Task
from matrix.util import credentials
from matrix.util.errors import BadInput, unknown
from matrix.util.text import convert

MAIN_AXES = ("backend", "model", "client", "tag")  # in a name they come first, without their key
JUDGE = "roles.judge"

# The keys of the first release are always hashed. Any later key is hashed only when it is set, so
# that adding one changes no id.
FIRST_KEYS = (
    *("backend", "model", "preset", "client", "tag", "context", "min_context", "decoding"),
    *("limits", "parser", "customer", "roles", "nudges", "best_of", "parallel", "sandbox"),
)
FIRST_ROLE_KEYS = ("backend", "model", "context", "decoding")
MACHINE_KEYS = ("parallel", "mirrors", "proxy")
# A server that moved, another value of a machine's key or an added judge continues the same arm. A
# role follows the agent's server, so the order matters.
HASHED_ONLY_IF_SWEPT = (
    *MACHINE_KEYS,
    "roles.shim.backend.url",
    "roles.customer.backend.url",
    "backend.url",
    JUDGE,
    f"{JUDGE}.backend.url",
)


async def settings_for(overrides: Sequence[str]) -> list[Settings]:
    """Return the settings of each arm, for commands that run no task."""
    builder = ArmBuilder()
    return [
        arm.settings
        for declared, grids in declare(overrides).grids.items()
        for arm in await builder.build(declared, [(grid, []) for grid in grids])
    ]


class Candidate(NamedTuple):
    """What one point asks for. Points with equal settings become one arm."""

    settings: Settings
    labels: dict[str, str]  # the point as text, from which the arm is named
    variables: dict[str, Any]  # the user's own keys, which only interpolations read
    tasks: Sequence[Task]
    repeats: int


@dataclass
class ArmBuilder:
    """The builder of one sweep's arms."""

    default_context: int = Task.context
    stored: Sequence[Arm] = ()  # the arms that the sweep has already
    notices: set[str] = field(default_factory=set)
    variables: dict[str, dict[str, Any]] = field(default_factory=dict)  # by the id of each arm

    async def build(
        self, declared: str | None, grids: Sequence[tuple[Grid, Sequence[Task]]]
    ) -> list[Arm]:
        """Return the unnamed arms of one declared arm, given each of its grids with its tasks."""
        grids = [(_arm_axes(grid), tasks) for grid, tasks in grids]
        candidates = [item for grid, tasks in grids async for item in self._candidates(grid, tasks)]
        swept = {key for grid, _ in grids for key, axis in grid.items() if len(axis.values) > 1}
        ids = ArmIds(declared, swept, [candidate.settings for candidate in candidates], self.stored)
        arms: dict[str, Arm] = {}
        for settings, labels, variables, tasks, repeats in candidates:
            id = ids.of(settings)
            if not ids.counts_judge(id, settings):
                labels |= dict.fromkeys(filter(is_judge_key, labels), "")
            simulated = registry.backends[settings.backend["name"]].simulated
            arm = arms.setdefault(id, Arm(id, "", declared, {}, settings, simulated, {}, labels))
            self.variables.setdefault(id, variables)
            for name in self._tasks_taken(settings, tasks):
                arm.tasks[name] = max(repeats, arm.tasks.get(name, 0))
        has_tasks = any(tasks for _, tasks in grids)
        return [arm for arm in arms.values() if arm.tasks or not has_tasks]

    async def _candidates(self, grid: Grid, tasks: Sequence[Task]) -> AsyncIterator[Candidate]:
        async for point in _points_with_models(grid):
            try:
                config = expand(point, grid)
            except presets.BackendNotInPreset as pair:
                self.notices.add(f"left out: {pair}")
                continue
            repeats = convert(config.pop("repeats", 1), Count, "repeats")
            settings = build(config, self.default_context)
            variables = {
                key: config[key] for key in config if key not in Settings.__struct_encode_fields__
            }
            yield Candidate(settings, _labels(point, grid, settings), variables, tasks, repeats)

    def _tasks_taken(self, settings: Settings, tasks: Sequence[Task]) -> list[str]:
        """Name the tasks that an arm's client can do, and add a notice for the others."""
        client = registry.clients[settings.client["name"]]
        left_out = f"left out: client={client.name}"
        if settings.best_of > 1 and not client.samples:
            self.notices.add(f"{left_out} cannot sample, so it takes no best_of")
            return []
        for kind in {task.kind for task in tasks if not client.takes(task)}:
            self.notices.add(f"{left_out} cannot do {kind} tasks")
        return [task.name for task in tasks if client.takes(task)]


def _arm_axes(grid: Grid) -> Grid:
    """Return the axes that make arms, with each `glob()` but the model's expanded."""
    grid = {key: axis for key, axis in grid.items() if not keys.is_task_key(key)}
    for key in grid.keys() - {"model"}:
        grid = expand_globs(grid, key, partial(presets.choices, key))
    return grid


async def _points_with_models(grid: Grid) -> AsyncIterator[Point]:
    """Yield the grid's points. A model's `glob()` matches the list of the point's own server."""
    for point in points(grid):
        model = point.get("model")
        if model and not isinstance(model, Pattern):
            yield point
            continue
        config = expand(point | {"model": "any"}, {"model": grid["backend"]} | grid)
        served = await registry.backends.build(servers(config["backend"])[0]).models() or []
        if not model:
            examples = ", ".join(served[:12] or keys.file_names("model"))
            raise BadInput(f"name a model with model=NAME, such as: {examples}")
        if not (names := model.matches(served)):
            raise unknown("model", model.text, served)
        for name in names:
            yield point | {"model": name}


def _labels(point: Point, grid: Grid, settings: Settings) -> dict[str, str]:
    """Spell each value of a point. It is empty if it has no effect, or another value implies it."""
    labels = {"context": str(settings.context)}
    for key, value in point.items():
        text = credentials.scrub(f"{key}={_spell(value)}").partition("=")[2]
        labels[key] = text if value is None or validate.applies(key, settings) else ""
    if "context" not in point and settings.preset:
        del labels["context"]
    labels["tag"] = settings.tag
    for key, axis in grid.items():
        is_fixed_by_file = axis.rank < Rank.AXES and len(axis.values) == 1
        if is_fixed_by_file and (axis.rank == Rank.USER_GROUP or keys.is_variable(key)):
            labels[key] = ""
    labels.pop("repeats", None)
    return labels


def _spell(value: Any) -> str:
    """Write a value as it is given on the command line."""
    if isinstance(value, dict):
        return f"{{{','.join(f'{key}:{_spell(item)}' for key, item in value.items())}}}"
    if isinstance(value, list):
        return f"[{','.join(map(_spell, value))}]"
    return "null" if value is None else str(value)


def assign_names(arms: Sequence[Arm]) -> None:
    """Name each arm by its declared name, and the values that tell it from the others."""
    by_declared = defaultdict(list)
    for arm in arms:
        by_declared[arm.declared].append(arm)
    for declared, siblings in by_declared.items():
        all_keys = dict.fromkeys([*MAIN_AXES, *(key for arm in siblings for key in arm.chosen)])
        values = {key: {arm.chosen.get(key) for arm in siblings} - {""} for key in all_keys}
        varying = [key for key in values if len(values[key]) > 1]
        for arm in siblings:
            arm.params = {key: arm.chosen[key] for key in varying if arm.chosen.get(key)}
            parts = [
                text if key in MAIN_AXES else name_part(key, text, values[key])
                for key, text in arm.params.items()
            ]
            arm.name = "/".join(filter(None, [declared, *parts])) or arm.settings.label
    uses = Counter(arm.name for arm in arms)
    for arm in arms:
        if uses[arm.name] > 1:
            arm.name += f"/{arm.id[:4]}"


def merge_arms(stored: Sequence[Arm], added: Sequence[Arm]) -> list[Arm]:
    """Merge the arms of two plans for one sweep. An arm that is in both gets the cells of both."""
    arms = {arm.id: replace(arm) for arm in stored}
    for new in added:
        arm = arms.setdefault(new.id, replace(new))
        repeats = {task: max(count, arm.tasks.get(task, 0)) for task, count in new.tasks.items()}
        arm.tasks = arm.tasks | repeats
    if len(arms) > len(stored):
        assign_names(list(arms.values()))
    return list(arms.values())


def counterparts(planned: Sequence[Arm], earlier: Sequence[Arm]) -> dict[str, str]:
    """Return the id of the arm in another sweep that is set up like each planned one, by its id.

    An id depends on the arm's API keys. They may differ here, unless they alone tell arms apart.
    """
    alike: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, arms in enumerate((planned, earlier)):
        for arm in arms:
            alike[_hash(arm.declared, arm.settings, set(), True)][side].append(arm.id)
    rekeyed = {new[0]: old[0] for new, old in alike.values() if len(new) == len(old) == 1}
    return rekeyed | {id: id for id in {arm.id for arm in planned} & {arm.id for arm in earlier}}


class ArmIds:
    """The ids of the arms of one declared arm, in a sweep that holds the `stored` ones already.

    An id is a hash of the settings. It must never change, or a stored sweep would run again.
    """

    def __init__(
        self,
        declared: str | None,
        swept: set[str],
        all_settings: Sequence[Settings],
        stored: Sequence[Arm],
    ) -> None:
        self._declared = declared
        self._swept = _add_indirectly_swept(swept, all_settings)
        self._stored_ids = {arm.id for arm in stored}
        self._keyless_ids = defaultdict(set)  # by the hash without secrets: ids, stored or planned
        for arm in stored:
            self._keyless_ids[_hash(arm.declared, arm.settings, self._swept, True)].add(arm.id)
        self._planned_ids = set()
        for settings in all_settings if stored else ():
            self._planned_ids.add(id := _hash(declared, settings, self._swept))
            self._keyless_ids[_hash(declared, settings, self._swept, True)].add(id)
        self._judged_ids = defaultdict(list)  # by the id that they would have here
        for arm in stored:
            if "judge" in arm.settings.roles:
                self._judged_ids[_hash(arm.declared, arm.settings, self._swept)].append(arm.id)

    def of(self, settings: Settings) -> str:
        """Return an arm's id. If a stored arm differs only in a key or a judge, use its."""
        id = _hash(self._declared, settings, self._swept)
        if self._stored_ids and id not in self._stored_ids:
            # With more than one other, the keys themselves are being compared.
            others = self._keyless_ids[_hash(self._declared, settings, self._swept, True)] - {id}
            if len(others) == 1 and others <= self._stored_ids - self._planned_ids:
                return others.pop()
        if "judge" in settings.roles:
            id_with_judge = self._hash_with_judge(settings)
            return id_with_judge if id_with_judge in self._stored_ids else id
        judged_ids = self._judged_ids.get(id, [])
        return judged_ids[0] if len(judged_ids) == 1 and id not in self._stored_ids else id

    def counts_judge(self, id: str, settings: Settings) -> bool:
        """Tell whether the id depends on the arm's judge, if it has one."""
        return "judge" not in settings.roles or id == self._hash_with_judge(settings)

    def _hash_with_judge(self, settings: Settings) -> str:
        return _hash(self._declared, settings, self._swept | {JUDGE})


def is_judge_key(key: str) -> bool:
    """Tell whether a key sets up the judge."""
    return key.startswith(JUDGE)


def _add_indirectly_swept(swept: set[str], all_settings: Sequence[Settings]) -> set[str]:
    """Add the keys that tell arms apart through an interpolation or a group's files."""

    def count_ids(swept: set[str]) -> int:
        return len({_hash(None, settings, swept) for settings in all_settings})

    count = count_ids(swept)
    for key in HASHED_ONLY_IF_SWEPT:
        if count < len(all_settings) and (with_key := count_ids(swept | {key})) > count:
            swept, count = swept | {key}, with_key
    return swept


def _hash(declared: str | None, settings: Settings, swept: set[str], keyless: bool = False) -> str:
    hashed = _hashed_values(settings, FIRST_KEYS)
    hashed["client"] = hashed_choice(settings)
    hashed["roles"] = {
        name: _hashed_values(role, FIRST_ROLE_KEYS) for name, role in settings.roles.items()
    }
    for key in set(MACHINE_KEYS) - swept:
        hashed.pop(key, None)
    if not any(map(is_judge_key, swept)):
        hashed["roles"].pop("judge", None)
    for name, role in {"agent": hashed, **hashed["roles"]}.items():
        swept_in_role = {key.removeprefix(f"roles.{name}.") for key in swept}
        if not swept_in_role & {"backend", "backend.url"}:
            role["backend"] = {key: value for key, value in role["backend"].items() if key != "url"}
    values = credentials.without_keys(hashed) if keyless else credentials.reveal(hashed)
    text = msgspec.json.encode([declared, values], order="sorted")
    return blake2b(text, digest_size=6).hexdigest()


def _hashed_values(config: msgspec.Struct, always: Sequence[str]) -> dict[str, Any]:
    """Return the values of the keys in `always`, and of any other that differs from its default."""
    values = msgspec.to_builtins(config)
    return {
        field.encode_name: values[field.encode_name]
        for field in keys.fields_of(type(config))
        if field.name in always or getattr(config, field.name) != keys.default_of(field)
    }
