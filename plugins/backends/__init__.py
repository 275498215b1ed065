"""The built-in backends."""

from matrix import Backend, hookimpl

from .sim import Sim


@hookimpl
def register_backends() -> list[type[Backend]]:
    return [Sim]
