"""Adapt agent.py as `client=tiny`. Copy this file to ./plugins."""

from matrix import Client, Installed, Launch, Scene, Shell, hookimpl, own_build


class TinyClient(Client):
    """A tiny agent with one tool."""

    name = "tiny"
    shell = Shell("run", "cmd")  # the tool that runs commands, and its argument
    errors = {"exit_code": r"\AError"}  # wrong on purpose, for `matrix doctor client=tiny` to find

    path: str = "agent.py"  # a field is a key: client.path

    def install(self) -> Installed:
        return own_build(self.path)

    def launch(self, scene: Scene) -> Launch:
        return Launch(
            ["python3", scene.installed, scene.model()],
            env={"OPENAI_BASE_URL": f"{scene.jail.url}/v1"},
            stdin=scene.task.prompt,
        )


@hookimpl
def register_clients() -> list[type[Client]]:
    return [TinyClient]
