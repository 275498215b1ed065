"""Finds plugins: those installed with an entry point, and the files in `./plugins`."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from importlib import import_module
from importlib.metadata import entry_points
from types import ModuleType
from typing import Any, Generic, TypeVar

import pluggy

from matrix import folders, hookspecs
from matrix.errors import unknown
from matrix.text import typed
from matrix.types.backend import Backend
from matrix.types.client import Client
from matrix.types.metric import Metric
from matrix.types.parser import Parser
from matrix.types.plugin import Choice
from matrix.types.sandbox import Sandbox
from matrix.types.task import TaskSource

log = logging.getLogger(__name__)
T = TypeVar("T")

OWN_PACKAGE = "matrix_own_plugins"


class Shelf(Mapping[str, T], Generic[T]):
    """All that one hook registered, by name."""

    def __init__(self, kind: str, hook: str) -> None:
        self.kind, self.hook = kind, hook

    def __getitem__(self, name: str) -> T:
        return _collect(self.kind, self.hook)[name][0]  # type: ignore[no-any-return]

    def __iter__(self) -> Iterator[str]:
        return iter(_collect(self.kind, self.hook))

    def __len__(self) -> int:
        return len(_collect(self.kind, self.hook))

    def named(self, name: str) -> T:
        if name not in self:
            raise unknown(self.kind, name, self)
        return self[name]

    def origin(self, name: str) -> str:
        """The package or file that it comes from."""
        return _collect(self.kind, self.hook)[name][1]


class Catalogue(Shelf[type[T]]):
    """A shelf of plugins that a config chooses from, with options."""

    def build(self, choice: Choice) -> T:
        options = {key: value for key, value in choice.items() if key != "name"}
        return typed(options, self.named(choice["name"]), self.kind)


backends = Catalogue[Backend]("backend", "register_backends")
clients = Catalogue[Client]("client", "register_clients")
tasks = Catalogue[TaskSource]("task", "register_tasks")
sandboxes = Catalogue[Sandbox]("sandbox", "register_sandboxes")
customers = Catalogue[Any]("customer", "register_customers")
parsers = Shelf[Parser]("parser", "register_parsers")
metrics = Shelf[Metric]("metric", "register_metrics")


@cache
def _collect(kind: str, hook: str) -> dict[str, tuple[Any, str]]:
    found: dict[str, tuple[Any, str]] = {}
    for implementation in getattr(_manager().hook, hook).get_hookimpls():
        origin = implementation.plugin_name.partition(": ")[0]
        try:
            things = {thing.name: thing for thing in implementation.function()}
        except Exception as error:
            log.warning("%s: %s failed: %r", implementation.plugin.__file__, hook, error)
            continue
        for name, thing in things.items():
            if name in found:
                file, owner = implementation.plugin.__file__, found[name][1]
                log.warning("%s: the %s name %r is taken by %s; left out", file, kind, name, owner)
            else:
                found[name] = (thing, origin)
    return found


@cache
def _manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager("matrix")
    manager.add_hookspecs(hookspecs)
    for name, load in _sources():
        try:
            manager.register(load(), name)
        except (Exception, SystemExit) as error:
            log.warning("plugin %s failed to load and is left out: %r", name, error)
    return manager


def _sources() -> Iterator[tuple[str, Callable[[], object]]]:
    """Built-ins come first, so that nothing takes their names."""
    points = entry_points(group="matrix")
    for point in sorted(points, key=lambda point: not point.module.startswith("matrix.")):
        built_in = point.module.startswith("matrix.")
        package = "built in" if built_in or not point.dist else point.dist.name
        yield f"{package}: {point.value}", point.load
    if own := folders.own("plugins"):
        # A package of their own lets the user's files import each other relatively.
        sys.modules[OWN_PACKAGE] = ModuleType(OWN_PACKAGE)
        sys.modules[OWN_PACKAGE].__path__ = [str(own)]
        for file in sorted([*own.glob("*.py"), *own.glob("*/*.py")]):
            if not file.name.startswith(("test_", "conftest", "_", ".")):
                parts = file.relative_to(own).with_suffix("").parts
                module = ".".join([OWN_PACKAGE, *parts])
                yield f"./{file.relative_to(own.parent)}", partial(import_module, module)
