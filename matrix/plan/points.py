"""Crosses a grid's axes, and expands each point into one nested config."""

from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import product
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from matrix import credentials, registry
from matrix.config import files, keys
from matrix.config.grid import Axis, Grid, Rank
from matrix.config.keys import Flat
from matrix.config.overrides import Pattern
from matrix.errors import BadInput, unknown

Point = dict[str, Any]
"""One value of each axis."""

STARTED = datetime.now()


class LeftOut(Exception):
    """A pair that cannot work together."""


def cross(grid: Grid) -> Iterator[Point]:
    for values in product(*(axis.values for axis in grid.values())):
        yield dict(zip(grid, values, strict=True))


def unglob(grid: Grid, key: str, names: Callable[[], list[str]]) -> Grid:
    """The grid with this key's `glob()` replaced by the names that it matches."""
    values: list[Any] = []
    for value in grid[key].values:
        found = value.matches(names()) if isinstance(value, Pattern) else [value]
        if not found:
            raise unknown(key, f"glob({','.join(value.glob.include)})", names())
        values += found
    return grid | {key: Axis(values, grid[key].rank)}


def choices(key: str) -> list[str]:
    group = keys.split_role(key)[1]
    if group not in keys.GROUPS:
        raise BadInput(f"glob() has nothing to match for {key}")
    return sorted({*files.options(group), *keys.PLUGIN_GROUPS.get(group, ())})


def expand(point: Point, grid: Grid) -> dict[str, Any]:
    """Apply the point's keys from the lowest rank up; within a rank, whole groups go first."""
    steps: list[tuple[Rank, bool, Flat]] = []
    for key, value in point.items():
        role, inner = keys.split_role(key)
        if inner not in keys.GROUPS:
            steps.append((grid[key].rank, True, {key: value}))
        elif value is not None and inner != "model":
            steps.append((grid[key].rank, False, _prefixed(role, _pick(inner, value))))
    unmodelled = _apply(steps)
    for key, value in point.items():
        role, inner = keys.split_role(key)
        if inner == "model" and value is not None:
            backend = unmodelled.get(f"{role}backend.name") or unmodelled.get("backend.name")
            if not backend:
                raise BadInput("backend is not set")
            steps.append((Rank.PRESET, False, _prefixed(role, _model(str(value), backend))))
    return resolve(_apply(steps))


def _apply(steps: list[tuple[Rank, bool, Flat]]) -> Flat:
    flat: Flat = {}
    for _, _, values in sorted(steps, key=lambda step: step[:2]):
        for key, value in values.items():
            flat.pop(key, None)
            flat[key] = value
    return flat


def _prefixed(prefix: str, flat: Flat) -> Flat:
    return {prefix + key: value for key, value in flat.items()}


def _pick(group: str, value: Any) -> Flat:
    """What `group=value` sets: the content of a file, or else a name."""
    if isinstance(value, dict):
        flat = dict(keys.flatten(value, f"{group}."))
        for key in flat:
            keys.check(key)
        return flat
    if value in files.options(group):
        return option(group, value)
    if group in ("decoding", "parser", *keys.PLUGIN_GROUPS) and value not in choices(group):
        raise unknown(group, str(value), choices(group))
    return {f"{group}.name": value}


def option(group: str, name: str) -> Flat:
    flat = dict(keys.flatten(files.compose(f"{group}/{name}")))
    if group not in ("decoding", "task", "model"):
        flat.setdefault(f"{group}.name", name)
    if group != "model":
        _check_file(flat, f"conf/{group}/{name}.yaml")
    return flat


def _model(name: str, backend: str) -> Flat:
    """A preset's name and settings for this backend, or else the name as typed."""
    if name not in files.options("model"):
        return {"model.name": name}
    where = f"conf/model/{name}.yaml"
    preset = {
        keys.in_full(key.removeprefix("model.").removeprefix("picks.")): value
        for key, value in option("model", name).items()
    }
    backends = {key.partition(".")[0] for key in preset} & {*registry.backends}
    if backends and backend not in backends and "name" not in preset:
        raise LeftOut(f"model={name} on backend={backend}: its preset has no `{backend}:`")
    shared: Flat = {"model.name": preset.pop("name", name)}
    own: Flat = {}
    for key, value in preset.items():
        head, _, rest = key.partition(".")
        role, inner = keys.split_role(key)
        if head in ("task", "experiment") or keys.is_of_sweep(key):
            raise BadInput(f"{where}: {key} belongs in an experiment, not in a model's preset")
        if head == backend:
            own["model.name" if rest in ("", "model", "name") else f"backend.{rest}"] = value
        elif head not in backends:
            inner = "model.name" if inner == "model" else inner  # never a further preset
            picked = _pick(inner, value) if inner in keys.GROUPS else {inner: value}
            shared |= _prefixed(role, picked)
    _check_file(shared, where)
    _check_file(own | {"backend.name": backend}, where)
    return shared | own | {"preset": name}


def _check_file(found: Flat, where: str) -> None:
    for key in found:
        if not keys.exists(key):
            raise BadInput(f"{where}: {unknown('key', key, [*keys.known(), *registry.backends])}")
        group, field, *_ = *key.split("."), "name"
        name = str(found.get(f"{group}.name"))
        plugin = keys.PLUGIN_GROUPS[group].get(name) if group in keys.PLUGIN_GROUPS else None
        if plugin and field not in ("name", *plugin.__struct_fields__):
            raise BadInput(f"{where}: {key} is not an option of {group}={name}")


def resolve(flat: Flat) -> dict[str, Any]:
    tree = keys.nest(flat)
    for holder in (tree, *tree.get("roles", {}).values()):
        for key in ("model", "tag", "parser"):
            if isinstance(holder.get(key), dict):
                holder[key] = holder[key].get("name")
    hidden: dict[str, Any] = credentials.hide_all(_interpolated(tree))
    return hidden


def _interpolated(tree: dict[str, Any]) -> object:
    if "${" not in str(tree):
        return tree
    OmegaConf.register_new_resolver("now", STARTED.strftime, replace=True)  # one for all arms
    try:
        return OmegaConf.to_container(OmegaConf.create(tree), resolve=True)
    except OmegaConfBaseException as error:
        raise BadInput(f"{error.full_key}: {str(error).splitlines()[0]}") from None
