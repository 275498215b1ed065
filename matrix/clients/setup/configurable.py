"""Define the base class for adapters whose agent takes the set-up keys."""

from typing import Any

from matrix.clients.packaged import Packaged
from matrix.clients.setup import verify
from matrix.clients.setup.deliver import Places, deliver
from matrix.types.chat import Request
from matrix.types.client import Scene
from matrix.types.settings import Settings
from matrix.types.setup import SetupRefused


class Configurable(Packaged):
    """A published agent that can be set up from the config. Override `places` as well."""

    # A file, which is placed where the client reads its user's standing instructions. One that
    # imports another needs `client.files` for that.
    instructions: str | None = None
    system_prompt: str | None = None  # a file to add to the system prompt
    # A folder of `NAME/SKILL.md` skills, or the folder of one skill. In a window of 32,768 tokens,
    # Claude Code and Codex list them by name alone.
    skills: str | None = None
    # A JSON file with `mcpServers`, each with a `command`, `args` and `env`. They run in the jail,
    # so install them first: a `url`, `npx`, `uvx` and `docker` are refused. A path in it is
    # relative to the file. A server whose files have changed makes a new arm.
    mcp: str | None = None
    # Keys of the client's own config, or a YAML, TOML or JSON file of them, merged over what matrix
    # writes. Write a list as `[[a,b]]`, since single brackets would sweep. Check your spelling:
    # most clients ignore a setting that they do not know, and matrix cannot see that.
    settings: dict[str, Any] | str | None = None
    # Further words for its command line. `$HOME` and `$WORKSPACE` are filled in.
    args: list[str] | None = None
    # Further variables. `$HOME` and `$WORKSPACE` are filled in.
    env: dict[str, str] = {}
    files: str | None = None  # a folder whose contents go into its home

    def places(self) -> Places:
        """Return where the agent, in this version and profile, reads each part of its set-up."""
        return Places()

    async def talk(self, scene: Scene) -> None:
        launch = self.launch(scene)
        await scene.run(deliver(launch, self.places(), scene, self.args or [], self.env))

    def check_first_turn(self, request: Request, settings: Settings) -> None:
        setup = settings.client_setup
        if setup and (problems := [*verify.missing(setup, self.places(), request)]):
            reason = f"{self.name} did not pass on its set-up: {'; '.join(problems)}"
            raise SetupRefused(reason, request)
