"""Which tasks a sweep runs. Keys that select tasks never make an arm."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from os.path import expanduser
from pathlib import Path
from typing import Any

import msgspec

from matrix import registry
from matrix.config import files, keys
from matrix.config.grid import Grid
from matrix.config.layers import declare
from matrix.errors import BadInput, unknown
from matrix.evidence.manifest import PlannedTask
from matrix.plan import points
from matrix.types.plugin import Choice
from matrix.types.task import Task

BATTERY = "battery"


@dataclass(frozen=True)
class Chosen:
    task: Task
    source: Choice


def is_task_key(key: str) -> bool:
    return key.partition(".")[0] == "task"


def select(overrides: Sequence[str]) -> list[Chosen]:
    grids = declare(overrides).grids.values()
    return list({one.task.name: one for grid in grids for one in of_grid(grid)}.values())


def of_grid(grid: Grid) -> list[Chosen]:
    grid = {key: axis for key, axis in grid.items() if is_task_key(key)}
    folders = cache(partial(_folders, grid))
    grid = points.unglob(grid, "task", folders)
    picks = [_source(str(name), folders) for name in grid.pop("task").values]
    # Beside a public set, `task.path` and `task.ids` are the set's.
    public = any(pick["name"] != BATTERY for pick in picks)
    chosen: dict[str, Chosen] = {}
    for pick in picks:
        for point in points.cross(grid):
            options = points.resolve(point).get("task", {})
            if public and pick["name"] == BATTERY:
                options = _taken(options, without=("path", "ids"))
            source = pick | options
            if "path" in source:
                source["path"] = _absolute(source["path"])
            if isinstance(source.get("ids"), str):
                source["ids"] = [source["ids"]]
            for task in _tasks(msgspec.json.encode(source)):
                chosen.setdefault(task.name, Chosen(task, source))
    if not chosen:
        raise BadInput("no task is left to run")
    return list(chosen.values())


def reload(name: str, planned: PlannedTask) -> Task:
    """A planned task, as it is today."""
    tasks = {task.name: task for task in _tasks(msgspec.json.encode(planned.source))}
    if name not in tasks:
        raise BadInput(f"the task {name} is no longer where the sweep found it")
    return tasks[name]


def reload_all(planned: Mapping[str, PlannedTask]) -> dict[str, Chosen]:
    return {name: Chosen(reload(name, one), one.source) for name, one in planned.items()}


def forget() -> None:
    """Read tasks afresh from now on."""
    _tasks.cache_clear()


@cache
def _tasks(source: bytes) -> list[Task]:
    return registry.tasks.build(msgspec.json.decode(source)).tasks()


def _source(name: str, folders: Callable[[], list[str]]) -> Choice:
    """A suite's file, a set's plugin, or one folder of the battery."""
    if name in files.options("task"):
        return {"name": BATTERY, **keys.nest(points.option("task", name)).get("task", {})}
    if name in registry.tasks:
        return {"name": name}
    if name not in folders():
        raise unknown("task", name, [*folders(), *points.choices("task")])
    return {"name": BATTERY, "ids": [name]}


def _folders(grid: Grid) -> list[str]:
    public = any(name != BATTERY and name in grid["task"].values for name in registry.tasks)
    typed = points.resolve(next(points.cross(grid)) | {"task": None}).get("task", {})
    path = {"path": _absolute(typed["path"])} if "path" in typed and not public else {}
    battery: Any = registry.tasks.build({"name": BATTERY, **path})
    return list(battery.names())


def _absolute(path: object) -> str:
    return str(Path(expanduser(str(path))).resolve())  # noqa: PTH111 (Path's raises on ~nobody)


def _taken(options: dict[str, Any], without: tuple[str, ...]) -> dict[str, Any]:
    fields = registry.tasks[BATTERY].__struct_fields__
    return {key: value for key, value in options.items() if key in fields and key not in without}
