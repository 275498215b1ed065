"""Benchmark coding agents on local models. Plugins import all that they need from here."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from matrix.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """Load the public names on first use, so that `matrix --help` imports nothing."""
        from importlib.util import find_spec

        if name.startswith("_") or (name.islower() and find_spec(f"matrix.{name}")):
            raise AttributeError(name)  # `from matrix import x` then imports the submodule
        return getattr(import_module("matrix.public"), name)
