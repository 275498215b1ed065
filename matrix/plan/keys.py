"""List the keys and groups of the config. A key is dotted text, such as `decoding.temperature`.

A group is a key whose value names a plugin, or a file in `conf/GROUP/`.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import FieldInfo, fields

from matrix import registry
from matrix.types.protocol import Protocol
from matrix.types.settings import Limits, Role, Settings
from matrix.util import paths
from matrix.util.cache import per_run
from matrix.util.errors import unknown
from matrix.util.text import read_yaml, refuse_yml

FlatConfig = dict[str, Any]
"""Values by dotted key. A scalar stays text until `Settings` gives it a type."""

PLUGIN_GROUPS: dict[str, registry.ClassRegistry[Any]] = {
    "backend": registry.backends,
    "client": registry.clients,
    "task": registry.tasks,
    "customer": registry.customers,
    "sandbox": registry.sandboxes,
}
ARM_PLUGIN_GROUPS = tuple(group for group in PLUGIN_GROUPS if group in Settings.__struct_fields__)
NAME_GROUPS = ("model", "tag", "parser")  # `Settings` holds only the name that was chosen
GROUPS = (*PLUGIN_GROUPS, *NAME_GROUPS, "decoding")
ROLES = ("shim", "customer", "judge")
RUBRIC = "roles.judge.rubric"
TOP_LEVEL = (
    *sorted({*Settings.__struct_encode_fields__} - {"preset", "client_setup"}),
    *("task", "repeats", "sweep", "reuse", "budget", "protocol", "experiment"),
)
SECTIONS: dict[str, type[msgspec.Struct]] = {
    **{
        field.name: field.type
        for field in fields(Settings)
        if isinstance(field.type, type) and issubclass(field.type, msgspec.Struct)
    },
    "limits": Limits,
    "protocol": Protocol,
}
BRANCHES = ("roles", *(name for name in SECTIONS if name not in GROUPS))  # they only hold keys


@cache
def known() -> list[str]:
    """List every key, with the options of every plugin."""
    keys = [*TOP_LEVEL, *(f"{group}.name" for group in (*PLUGIN_GROUPS, *NAME_GROUPS))]
    for section in (*SECTIONS, *PLUGIN_GROUPS):
        names = {name for struct in structs_of(section) for name in struct.__struct_fields__}
        keys += [f"{section}.{name}" for name in sorted(names)]
    role_keys = [key for key in keys if key.split(".")[0] in Role.__struct_fields__]
    return [*keys, *(f"roles.{role}.{key}" for role in ROLES for key in role_keys), RUBRIC]


def exists(key: str) -> bool:
    """Tell whether a key is known. It may reach into an option, as `backend.env.X` does."""
    role_prefix, inner_key = split_role(key)
    return role_prefix + ".".join(inner_key.split(".")[:2]) in known()


def check(key: str) -> None:
    """Raise BadInput if the key is unknown."""
    if not exists(key):
        advice = "The main keys are backend, model, client and task; see docs/reference/config.md"
        raise unknown("key", key, [*known(), *user_groups()], advice)


def structs_of(section: str) -> list[type[msgspec.Struct]]:
    """List the structs that declare the keys under a section. The top level is the section ""."""
    if section in PLUGIN_GROUPS:
        return [*PLUGIN_GROUPS[section].values()]
    if section in SECTIONS:
        return [SECTIONS[section]]
    return [] if section else [Settings]


def types_of(key: str) -> list[Any]:
    """List the types that a key is declared with: one for each plugin that has this option."""
    section, _, name = split_role(key)[1].rpartition(".")
    declared = (field for struct in structs_of(section) for field in fields_of(struct))
    return [field.type for field in declared if field.name == name]


@cache
def fields_of(struct: type[msgspec.Struct]) -> tuple[FieldInfo, ...]:
    """Return a struct's fields. It is cached, since msgspec evaluates annotations at every call."""
    return fields(struct)


def takes_list(key: str) -> bool:
    """Tell whether a list is one value of this key. For other keys, a list in a file is a sweep."""
    return any("list[" in str(type_) or "tuple[" in str(type_) for type_ in types_of(key))


def default_of(field: FieldInfo) -> Any:
    """Return the default of a struct's field, or `msgspec.NODEFAULT`."""
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()


def option_defaults(group: str, name: object) -> dict[str, Any]:
    """Return the defaults of a plugin's options. One that must be given is `???`, as in Hydra."""
    plugin: type | None = PLUGIN_GROUPS[group].get(str(name))
    return {
        field.name: "???" if field.required else msgspec.to_builtins(default_of(field))
        for field in (fields_of(plugin) if plugin else ())
    }


def split_role(key: str) -> tuple[str, str]:
    """Split `roles.judge.backend.url` into `roles.judge.` and `backend.url`."""
    parts = key.split(".", 2)
    if parts[0] == "roles" and len(parts) == 3:
        return f"roles.{parts[1]}.", parts[2]
    return "", key


def plugin_key(key: str) -> str | None:
    """Return the key that chooses the plugin of an option: `backend` for `backend.url`."""
    role_prefix, inner_key = split_role(key)
    group, _, option = inner_key.partition(".")
    is_option = group in ARM_PLUGIN_GROUPS and option not in ("", "name")
    return role_prefix + group if is_option else None


def unabbreviate(key: str) -> str:
    """Spell a key in full: `roles.judge` is short for `roles.judge.model`."""
    return f"{key}.model" if key.startswith("roles.") and key.count(".") == 1 else key


def is_sweep_wide(key: str) -> bool:
    """Tell whether a key holds for the whole sweep, so that no arm or model can have its own."""
    return key in ("sweep", "reuse", "budget") or key.startswith(("protocol.", "hydra.", "hydra/"))


def is_task_key(key: str) -> bool:
    """Tell whether a key selects tasks. Such a key never makes an arm."""
    return key.partition(".")[0] == "task"


def is_variable(key: str) -> bool:
    """Tell whether a key lives under a user's group, where only interpolations read it."""
    head, dot, _ = key.partition(".")
    heads = (group.partition("/")[0] for group in user_groups())
    return bool(dot) and head not in BRANCHES and head in heads


def search_path() -> list[Path]:
    """List the config folders. Where two have a file of one name, the first one's counts."""
    *own, built_in = paths.searched("conf")
    return [*own, *extra_folders(), built_in]


@per_run
def extra_folders() -> list[Path]:
    """Return this run's list of further config folders, to which `--config-dir` adds."""
    return []


@per_run
def file_names(group: str) -> list[str]:
    """List the names for which `conf/GROUP/NAME.yaml` exists."""
    for folder in search_path():
        for file in folder.glob(f"{group}/*.yml"):
            refuse_yml(file)
    return sorted({file.stem for file in files(group) if file.is_file()})


def files(group: str) -> list[Path]:
    """List a group's files in search order, without built-in ones for a plugin that was removed."""
    *own, built_in = (sorted(folder.glob(f"{group}/*.yaml")) for folder in search_path())
    if group in ARM_PLUGIN_GROUPS:
        plugins = PLUGIN_GROUPS[group]
        built_in = [
            file
            for file in built_in
            if file.stem in plugins or read_yaml(file).get("name") in plugins
        ]
    return [*chain.from_iterable(own), *built_in]


@per_run
def user_groups() -> list[str]:
    """List the groups that the user has added, such as `hardware` for `conf/hardware/big.yaml`."""
    taken = {*TOP_LEVEL, "hydra"} - {*BRANCHES}
    relative = (
        file.relative_to(folder)
        for folder in search_path()
        for file in folder.glob("[!.]*/**/*.y*ml")
    )
    return sorted({file.parent.as_posix() for file in relative if file.parts[0] not in taken})


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each dotted key of a nested config with its value."""
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def nest(flat: FlatConfig) -> dict[str, Any]:
    """Build a nested config from dotted keys, in order. A None unsets its key."""
    tree: dict[str, Any] = {}
    for key, value in flat.items():
        *path, last = key.split(".")
        branch = tree
        for part in path:
            if not isinstance(branch.get(part), dict):
                branch[part] = {}
            branch = branch[part]
        # A role's null is kept: it unpins what the role would take over from the agent.
        if value is None and not (path[:1] == ["roles"] and path[2:] == ["decoding"]):
            branch.pop(last, None)
        else:
            branch[last] = value
    return tree
