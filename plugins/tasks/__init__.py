"""The built-in tasks."""

from matrix import TaskSource, hookimpl

from .battery import Battery


@hookimpl
def register_tasks() -> list[type[TaskSource]]:
    return [Battery]
