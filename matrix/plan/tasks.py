"""Load the tasks of a sweep, as the keys under `task` select them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from os.path import expanduser
from pathlib import Path
from typing import Any

import msgspec

from matrix import registry
from matrix.evidence.manifest import PlannedTask
from matrix.plan import keys, presets
from matrix.plan.grid import Grid, Rank, expand_globs, points
from matrix.plan.layers import declare
from matrix.plan.settings import resolve
from matrix.types.plugin import Choice
from matrix.types.task import Task
from matrix.util import credentials
from matrix.util.cache import per_run
from matrix.util.errors import BadInput, unknown

DEFAULT_SOURCE = "battery"  # for a task that is named alone, and for a suite that names no source


@dataclass(frozen=True)
class SelectedTask:
    """A selected task."""

    task: Task
    source: Choice  # the config of its task source, with which it can be found again


def select(overrides: Sequence[str]) -> list[SelectedTask]:
    """Return the tasks that a run with these overrides would have."""
    grids = declare(overrides).all_grids
    return list(by_name(chosen for grid in grids for chosen in of_grid(grid)).values())


def of_grid(grid: Grid) -> list[SelectedTask]:
    """Return the tasks that one grid selects."""
    grid = {key: axis for key, axis in grid.items() if keys.is_task_key(key)}
    single_names = cache(partial(_names_in_default_source, grid))
    options = expand_globs(grid, "task", single_names)
    names = [str(name) for name in options.pop("task").values]
    sources = [_source_of(name, single_names) for name in names]
    _check_options(options, names, sources)
    has_other_source = any(source["name"] != DEFAULT_SOURCE for source in sources)
    selected: list[SelectedTask] = []
    for source in sources:
        for point in points(options):
            values = resolve(point).get("task", {})
            if has_other_source and source["name"] == DEFAULT_SOURCE:
                values = _for_default_source(values)
            choice = _normalise(source | values)
            selected += [SelectedTask(task, choice) for task in _load(msgspec.json.encode(choice))]
    if not selected:
        raise BadInput("no task is left to run")
    return list(by_name(selected).values())


def by_name(selected: Iterable[SelectedTask]) -> dict[str, SelectedTask]:
    """Index tasks by name. Results know a task by its name, so two versions of one are refused."""
    index: dict[str, SelectedTask] = {}
    for chosen in selected:
        first = index.setdefault(chosen.task.name, chosen)
        if first.task is not chosen.task and first.task.digest != chosen.task.digest:
            raise BadInput(
                f"the task {chosen.task.name} is chosen in two versions, with "
                f"{_difference(first.source, chosen.source)} and with "
                f"{_difference(chosen.source, first.source)}. "
                "Give each a sweep of its own, or a folder with a name of its own"
            )
    return index


def reload(name: str, planned: PlannedTask) -> Task:
    """Load a task of a stored sweep as it is today."""
    if missing := credentials.missing({"task": planned.source}):
        raise BadInput(f"{missing[0]}. A secret is never stored, so set it to the earlier value")
    tasks = {task.name: task for task in _load(msgspec.json.encode(planned.source))}
    if name not in tasks:
        raise BadInput(f"the task {name} is no longer where the sweep found it")
    return tasks[name]


def reload_all(planned: Mapping[str, PlannedTask]) -> dict[str, SelectedTask]:
    """Load the tasks of a stored sweep as they are today."""
    return {name: SelectedTask(reload(name, task), task.source) for name, task in planned.items()}


@per_run
def _load(source_json: bytes) -> list[Task]:
    return registry.tasks.build(msgspec.json.decode(source_json)).tasks()


def _source_of(name: str, single_names: Callable[[], list[str]]) -> Choice:
    """Return the source that `task=name` means: a suite's file, a plugin, or a single task."""
    if name in keys.file_names("task"):
        return _read_suite(name)
    if name in registry.tasks:
        return {"name": name}
    if name not in single_names():
        advice = "`matrix list tasks` shows them. For those in another folder, add task.path=DIR"
        raise unknown("task", name, [*single_names(), *presets.choices("task")], advice)
    return {"name": DEFAULT_SOURCE, "ids": [name]}


def _read_suite(name: str) -> Choice:
    """Return the source that a suite's file declares. An empty one would choose every task."""
    written = presets.read_file("task", name)
    suite = resolve(written).get("task", {})
    is_empty = not suite or ("task.ids" in written and not suite.get("ids"))
    if is_empty and not suite.keys() & {"name", "path"}:
        raise BadInput(
            f"conf/task/{name}.yaml lists no task; write them as `ids: [fix_bug, rename]`"
        )
    return {"name": DEFAULT_SOURCE, **suite}


def _names_in_default_source(grid: Grid) -> list[str]:
    """List the tasks that can be named alone, and that a `glob()` matches."""
    other_sources = (name for name in registry.tasks if name != DEFAULT_SOURCE)
    has_other_source = any(name in grid["task"].values for name in other_sources)
    values = resolve(next(points(grid)) | {"task": None}).get("task", {})
    path = {"path": values["path"]} if "path" in values and not has_other_source else {}
    return list(registry.tasks.build(_normalise({"name": DEFAULT_SOURCE, **path})).names())


def _for_default_source(values: dict[str, Any]) -> dict[str, Any]:
    """Keep the default source's share of the options. `path` and `ids` are the other source's."""
    options = {*registry.tasks[DEFAULT_SOURCE].__struct_fields__} - {"path", "ids"}
    return {key: value for key, value in values.items() if key in options}


def _normalise(source: Choice) -> Choice:
    """Make a source's path absolute, and a lone id a list."""
    source = dict(source)
    if "path" in source:
        path = expanduser(str(source["path"]))  # noqa: PTH111 (Path's raises on ~nobody)
        source["path"] = str(Path(path).resolve())
    if isinstance(source.get("ids"), str):
        source["ids"] = [source["ids"]]
    return source


def _check_options(options: Grid, names: list[str], sources: list[Choice]) -> None:
    """Refuse an option from the command line or an arm that none of the sources takes."""
    plugins = [registry.tasks.named(source["name"]) for source in sources]
    taken = {option for plugin in plugins for option in plugin.__struct_fields__}
    for key, axis in options.items():
        is_deliberate = axis.rank >= Rank.ARM and axis.values != [None]
        if is_deliberate and key.split(".")[1] not in ("name", *taken):
            raise BadInput(f"{key} is not an option of task={','.join(names[:5])}")


def _difference(source: Choice, other: Choice) -> str:
    """Spell the options in which a source differs from another."""
    differing = sorted(key for key in {*source, *other} if source.get(key) != other.get(key))
    return " ".join(f"task.{key}={source.get(key, 'null')}" for key in differing if key != "ids")
