"""The other side of a conversation task."""

from typing import ClassVar

from matrix.types.plugin import Plugin
from matrix.types.settings import RoleName


class Customer(Plugin):
    roles: ClassVar[tuple[RoleName, ...]] = ()  # the models that it calls
