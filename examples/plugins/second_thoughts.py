"""Add a client that is written in Python, and so overrides `talk` instead of `launch`.

Copy this file to ./plugins, and try it:

    $ matrix run backend=sim model=solver client=second_thoughts task=parse_size
    $ matrix sql "SELECT status, turns FROM cells" --format csv
    passed,2.0
"""

from matrix import Client, Message, Request, Scene, hookimpl


class SecondThoughts(Client):
    """Asks for an answer, and then for a better one."""

    name = "second_thoughts"
    capabilities = ()  # so it takes only tasks that a reply can solve
    needs_tools = False

    challenge: str = "Check your answer, and give it again in full."

    async def talk(self, scene: Scene) -> None:
        question = Message("user", (scene.task.prompt,))
        first = await scene.ask(Request((question,)))
        again = Message("user", (self.challenge,))
        await scene.ask(Request((question, first.as_message(), again)))


@hookimpl
def register_clients() -> list[type[Client]]:
    return [SecondThoughts]
