"""Read tau-bench (Sierra, MIT licence) from the user's checkout. Its code runs only in the jail."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

from matrix import Jail
from matrix.util.live_files import LiveFiles

from ..conversation import Domain, Scenario, World
from .checkout import Checkout
from .world import TauWorld

WRITE_VERBS = ("book_", "cancel_", "exchange_", "modify_", "return_", "send_", "update_")


class Tau(Domain):
    """One of tau-bench's two domains."""

    public = True
    endings = ("transfer_to_human_agents",)
    lookups = {
        "order_id": "get_order_details",
        "reservation_id": "get_reservation_details",
        "user_id": "get_user_details",
    }
    env: ClassVar[str]  # tau-bench's name for the domain

    @cached_property
    def _checkout(self) -> Checkout:
        return Checkout.find(self.name, self.path, self.env)

    def scenarios(self) -> Sequence[Scenario]:
        return self._checkout.scenarios

    def digest(self) -> str:
        return self._checkout.digest()

    def live_files(self) -> Sequence[LiveFiles]:
        return [self._checkout.live_files()]

    def is_write(self, tool: str) -> bool:
        return tool.startswith(WRITE_VERBS)

    async def open(self, number: int, jail: Jail) -> World:
        world = TauWorld(self)
        await world.start(self._checkout, number, jail)
        return world


class TauRetail(Tau):
    """tau-bench's retail conversations. `task.path` is a checkout of sierra-research/tau-bench.

    These are the 115 tasks of its test split (Sierra, MIT licence), numbered from 0. Doing nothing
    passes 7. Its tools and reward run unmodified in the jail, and nothing needs installing. A tool
    has 20 s. All the calls in a reply run, where tau-bench's own loop runs only the first.
    `matrix rescore --oracles` needs the checkout too.
    """

    name = "tau_retail"
    env = "retail"


class TauAirline(Tau):
    """tau-bench's airline conversations. `task.path` is a checkout of sierra-research/tau-bench.

    These 50 tasks run as those of `tau_retail` do, and doing nothing passes 19. At commit
    `59a200c`, a replay of its stored `gpt-4o` conversations gave all 200 of the stored rewards.
    """

    name = "tau_airline"
    env = "airline"
