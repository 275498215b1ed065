"""Add a backend.

A backend loads a `Model`, whose `chat` streams one reply into `draft`. It raises `Refusal` for the
server's errors.

Copy this file to ./plugins, and try it:

    $ matrix run backend=canned backend.text=Never model=any client=direct task=parse_size
    $ matrix sql "SELECT text, finish FROM requests" --format csv
    Never,stop
"""

from contextlib import asynccontextmanager

from matrix import Backend, Model, ModelFacts, hookimpl


class CannedModel(Model):
    def __init__(self, text: str, context: int) -> None:
        self.text, self.facts = text, ModelFacts(context=context, simulated=True)

    async def chat(self, request, draft, origin=None) -> None:
        draft.say(self.text)
        draft.finish = "stop"


class Canned(Backend):
    """Gives the same reply to everything."""

    name = "canned"
    simulated = True

    text: str = "No."

    @asynccontextmanager
    async def load(self, model: str, context: int):
        yield CannedModel(self.text, context)


@hookimpl
def register_backends() -> list[type[Backend]]:
    return [Canned]
