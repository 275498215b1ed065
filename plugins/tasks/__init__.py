"""The built-in tasks."""

from matrix import TaskSource, hookimpl

from .battery import Battery
from .polyglot import AiderPolyglot


@hookimpl
def register_tasks() -> list[type[TaskSource]]:
    return [Battery, AiderPolyglot]
