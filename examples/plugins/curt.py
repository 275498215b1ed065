"""Add a customer, who plays the other side of a conversation, and a domain to talk about.

Copy this file to ./plugins, and try it:

    $ matrix run customer=curt backend=sim model=solver client=loop task=lamp
    $ matrix sql "SELECT task, status FROM cells" --format csv
    lamp/0,passed
"""

from matrix import Action, Customer, Scenario, SimpleDomain, Visit, asks_to_confirm, hookimpl


class Curt(Customer):
    """Says what it wants, confirms if asked, and leaves at any other answer."""

    name = "curt"

    async def speak(self, visit: Visit) -> str | None:
        if not visit.lines:
            return visit.instruction
        return "Yes." if asks_to_confirm(visit.lines[-1].text) else None


def switch_on(state: dict) -> str:
    """Switch the lamp on."""
    state["lamp"] = "on"
    return "It is on."


class Lamp(SimpleDomain):
    """One lamp."""

    name = "lamp"
    writes = (switch_on,)

    def policy(self) -> str:
        return "Do as the customer asks."

    def state(self) -> dict:
        return {"lamp": "off"}

    def scenarios(self) -> list[Scenario]:
        return [Scenario("Switch my lamp on.", actions=(Action("switch_on", {}),))]


@hookimpl
def register_customers() -> list[type[Customer]]:
    return [Curt]


@hookimpl
def register_tasks() -> list[type[Lamp]]:
    return [Lamp]
