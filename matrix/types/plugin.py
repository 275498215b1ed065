"""What all plugins have in common."""

from typing import Any, ClassVar

from msgspec import Struct

Choice = dict[str, Any]
"""A plugin as a config names it: `name`, and any of its options."""


class Plugin(Struct, dict=True):
    """Its fields are its config keys, and the first line of its docstring is its description."""

    name: ClassVar[str]
