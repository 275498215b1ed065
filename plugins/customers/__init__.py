"""The built-in customers."""

from matrix import hookimpl
from matrix.types.customer import Customer


class Nudge(Customer):
    """Gives the whole instruction first, then a fixed line that adds nothing."""

    name = "nudge"


@hookimpl
def register_customers() -> list[type[Customer]]:
    return [Nudge]
