"""Stacks all that the user said into one ranked set of axes for each declared arm."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from matrix import credentials, folders
from matrix.config import files, keys, overrides
from matrix.errors import BadInput, unknown


class Rank(IntEnum):
    """Where a value came from. The higher one wins."""

    BUILT_IN = 0
    OWN_CONFIG = 1
    EXPERIMENT = 2
    PRESET = 3
    AXES = 4
    ARM = 5
    COMMAND_LINE = 6


@dataclass(frozen=True)
class Axis:
    values: list[Any]
    rank: Rank


Grid = dict[str, Axis]


@dataclass(frozen=True)
class Declaration:
    """A sweep as it was declared: a grid for each named arm, or one unnamed grid."""

    grids: dict[str | None, Grid]
    sweep: str | None
    protocol: dict[str, Any]
    hydra: dict[str, Any]  # Hydra's own keys, which choose and set up a launcher


def declare(lines: Sequence[str]) -> Declaration:
    typed = _typed(lines)
    common, arms = _from_files(_single(typed, "experiment"))
    for key in [key for key in typed if key.startswith("arms.") and key.count(".") > 1]:
        _, name, inner = key.split(".", 2)
        arms.setdefault(name, {})[inner] = Axis(typed.pop(key).values, Rank.COMMAND_LINE)

    grids: dict[str | None, Grid] = {name: common | arm | typed for name, arm in arms.items()}
    # An axis that every arm replaces would never run, unless the plain grid runs too.
    axes = [key for key, axis in common.items() if axis.rank == Rank.AXES and key not in typed]
    if not arms or any(all(key in arm for arm in arms.values()) for key in axes):
        grids = {None: common | typed, **grids}

    whole = common | typed
    of_sweep = [key for key in whole if key.startswith(("protocol.", "hydra.", "hydra/"))]
    settled = {key: _single(whole, key) for key in [*of_sweep, "sweep"]}
    for grid in grids.values():
        for key in settled:
            grid.pop(key, None)
        _check_keys(grid)
    _check_keys({key: Axis([], Rank.AXES) for key in settled if key.startswith("protocol.")})
    hydra = {key: value for key, value in settled.items() if key.startswith("hydra")}
    return Declaration(grids, settled["sweep"], keys.nest(settled).get("protocol", {}), hydra)


def _typed(lines: Sequence[str]) -> Grid:
    grid: Grid = {}
    for line in lines:
        key, values = overrides.parse(line)
        if len(values) == 1 and isinstance(values[0], dict):
            for inner, value in keys.flatten(values[0], f"{key}."):
                grid |= _axis(inner, [value], Rank.COMMAND_LINE)
        else:
            grid |= _axis(key, _spread(key, values), Rank.COMMAND_LINE)
    return grid


def _from_files(experiment: str | None) -> tuple[Grid, dict[str, Grid]]:
    trees = [(files.compose("config", (folders.built_in("conf"),)), Rank.BUILT_IN)]
    if (own := folders.own("conf")) and (own / "config.yaml").exists():
        trees.append((files.compose("config"), Rank.OWN_CONFIG))
    if experiment:
        if experiment not in files.options("experiment"):
            raise unknown("experiment", experiment, files.options("experiment"))
        trees.append((files.compose(f"experiment/{experiment}"), Rank.EXPERIMENT))

    common: Grid = {}
    arms: dict[str, Grid] = {}
    for tree, rank in trees:
        plain = dict(tree)
        picks, axes, named = (_mapping(plain, key) for key in ("picks", "axes", "arms"))
        hydra = _mapping(plain, "hydra")
        params = _mapping(_mapping(hydra, "sweeper"), "params")
        common |= _grid(picks, rank) | _grid({**plain, "hydra": hydra}, rank)
        common |= _grid(axes, Rank.AXES)
        for key, text in keys.flatten(params):
            key, values = overrides.parse(f"{key}={text}")
            common |= _axis(key, values, Rank.AXES)
        arms |= {name: _grid(_mapping(named, name), Rank.ARM) for name in list(named)}
    return common, arms


def _mapping(tree: dict[str, Any], key: str) -> dict[str, Any]:
    value = tree.pop(key, None) or {}
    if not isinstance(value, dict):
        raise BadInput(f"`{key}` must hold lines of `key: value`, not {value!r}")
    return dict(value)


def _grid(tree: Mapping[str, Any], rank: Rank) -> Grid:
    grid: Grid = {}
    for key, value in keys.flatten(tree):
        if isinstance(value, str) and value.startswith(("glob(", "range(")):
            grid |= _axis(key, overrides.parse(f"{key}={value}")[1], rank)
        else:
            grid |= _axis(key, _spread(key, [value]), rank)
    return grid


def _spread(key: str, values: list[Any]) -> list[Any]:
    """A list is a sweep, unless the key takes a list. Then a list of lists is."""
    if len(values) != 1 or not isinstance(values[0], list):
        return values
    items = values[0]
    if key.startswith(("protocol.", "hydra")) or key.endswith(".url") or keys.takes_list(key):
        nested = items and all(isinstance(item, list) for item in items)
        return items if nested and not key.startswith("protocol.") else values
    if not items:
        raise BadInput(f"{key} has no values")
    return items


def _axis(key: str, values: list[Any], rank: Rank) -> Grid:
    if key.startswith("roles.") and key.count(".") == 1:
        key += ".model"
    if key.endswith(".url"):
        values = [credentials.hide_all(value) for value in values]
    return {key: Axis(values, rank)}


def _single(grid: Grid, key: str) -> Any:
    """Take out a key that holds for the whole sweep."""
    axis = grid.pop(key, None)
    if axis and (len(axis.values) > 1 or isinstance(axis.values[0], overrides.Pattern)):
        raise BadInput(f"{key} holds for the whole sweep, so it takes one value")
    return axis.values[0] if axis else None


def _check_keys(grid: Grid) -> None:
    known = keys.known()
    texts = (value for axis in grid.values() for value in axis.values[:100])
    quoted = "".join(str(text) for text in texts if "${" in str(text))
    for key in grid:
        # A key of the user's own is fine where an interpolation reads it.
        if not keys.exists(key) and f"${{{key}}}" not in quoted:
            raise unknown("key", key, known)
        if key in ("limits", "roles", "protocol") and grid[key].values != [None]:
            raise unknown("key", key, [one for one in known if one.startswith(f"{key}.")])
