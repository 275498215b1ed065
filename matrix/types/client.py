"""Define the contract for clients, which are the agents under test.

An adapter says how to install and launch its agent, and how to read that agent's requests. A client
takes a task if it has every capability that the task needs.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, Literal, Protocol

from msgspec import Struct

from matrix.types.chat import Request
from matrix.types.plugin import Plugin
from matrix.types.record import Capability, Purpose
from matrix.types.sandbox import Jail
from matrix.types.settings import Limits, RoleName, Settings
from matrix.types.task import DialogueScene, Task, Trial
from matrix.util.live_files import LiveFiles

ToolError = Literal[
    "refused",  # a permission rule or the file system forbade it
    "missing_file",
    "unknown_tool",
    "bad_arguments",
    "exit_code",  # a command ran, and exited with a status other than 0
    "other",
]
"""The ways in which a tool call can fail."""


class Shell(Struct, frozen=True):
    """The client's tool for running a command. Simulated models work through it."""

    name: str  # of the tool
    command: str = "command"  # the name of the argument that holds the command
    submit: str | None = None  # the command that hands the work in, if no reply in prose does

    def submits(self, tool: str, arguments: str) -> bool:
        """Tell whether a call hands the work in. The model may quote the command's last word."""
        return bool(self.submit and tool == self.name and self.submit.split()[-1] in arguments)


class Edit(Struct, frozen=True):
    """A change to a file that a model wrote in its reply, in its client's own format."""

    path: str  # empty if it names none
    text: str  # as it was written
    failed: bool = False  # the client could not read or apply it


class Installed(Struct, frozen=True):
    """A client's files on this machine. `npm_package`, `pip_package` and `own_build` return one."""

    version: str | None = None  # recorded with each result
    folder: Path | None = None  # mounted read-only in the jail, at `scene.installed`
    programs: tuple[str, ...] = ()  # host programs to put on the jail's PATH, such as node
    runtime: Path | None = None  # an interpreter for `starter` to use, if the host's is too old
    program: str = "."  # the executable, relative to `folder`
    live_files: tuple[LiveFiles, ...] = ()  # the user's own files, which may change during a run


class Launch(Struct, frozen=True):
    """How to start a client's program. It starts in the workspace, with a fresh home."""

    argv: list[str]
    env: dict[str, str] = {}  # added to the jail's own few variables
    stdin: str = ""
    files: dict[str, str] = {}  # the text of files to write under the home, by relative path
    read_only: tuple[str, ...] = ()  # folders under the home that the client may not change


class Scene(DialogueScene, Protocol):
    """What a client is given for one attempt. It inherits `ask`, for requests to the model."""

    task: Task  # pass `task.prompt` on unchanged
    trial: Trial  # the task as prepared for this attempt
    jail: Jail  # has the gateway's `url`, the `workspace` and the `home`
    settings: Settings  # the arm's config
    limits: Limits  # those in force, from the user, the task and the defaults
    context: int  # the window that the model really has, in tokens
    installed: str  # the path of `Installed.folder` inside the jail

    def model(self, role: RoleName = "agent") -> str:
        """Return the name under which the gateway serves a role's model."""

    async def run(self, launch: Launch) -> None:
        """Run a program in the jail until it ends, with the gateway at `jail.url`."""


class Client(Plugin):
    """An agent under test. Override `launch` if it is a program, or else `talk`."""

    # What it can do for a task. With "dialogue", its `talk` must drive the trial: see `Trial`.
    capabilities: ClassVar[tuple[Capability, ...]] = ("files",)
    kinds: ClassVar[tuple[str, ...] | None] = None  # if set, it takes only tasks of these kinds
    needs_tools: ClassVar[bool] = True  # it offers the model native tools
    reads_text_calls: ClassVar[bool] = False  # it runs calls written as text, so none is lost
    edits_in_text: ClassVar[bool] = False  # it applies edits written in a format of its own
    samples: ClassVar[bool] = False  # it honours the key `best_of`
    roles: ClassVar[tuple[RoleName, ...]] = ()  # the models that it calls besides the agent's
    shell: ClassVar[Shell | None] = None  # its tool for commands, if it has one
    # Regular expressions that recognise a failure in a tool's result. The first match wins.
    errors: ClassVar[Mapping[ToolError, str]] = {}
    untested: ClassVar[bool] = False  # the adapter follows the agent's source, and has never run

    @classmethod
    def takes(cls, task: Task) -> bool:
        """Tell whether this client can work on the task."""
        return {*task.needs} <= {*cls.capabilities} and task.kind in (cls.kinds or [task.kind])

    @property
    def misses_late_overflow(self) -> bool:
        """Tell whether it compacts after an overflow only if the reply's stream has not begun.

        A stream begins after 60 s of silence. An overflow after that makes the attempt invalid.
        """
        return False

    def install(self) -> Installed:
        """Make the client ready to run, or raise BadInput. Be quick if it is ready already."""
        return Installed()

    def launch(self, scene: Scene) -> Launch:
        """Return how to start the client's program for one attempt."""
        raise NotImplementedError

    async def talk(self, scene: Scene) -> None:
        """Do the task. The model's last reply is graded as the answer.

        This is cancelled when a limit is reached. A Refusal from `scene.ask` may pass through it.
        Any other exception makes the attempt invalid.
        """
        await scene.run(self.launch(scene))

    def purpose(self, request: Request) -> Purpose:
        """Tell whether a request is one of the agent's turns, or a side request such as a title."""
        return "turn" if request.tools or not self.needs_tools else "other"

    def read_edits(self, reply: str, feedback: str) -> list[Edit]:
        """Return the edits in a reply. Override this if `edits_in_text` is set.

        `feedback` is the client's next message to the model, or after the last reply its output.
        """
        return []

    def write_edit(self, path: str, content: str | None, request: Request) -> str:
        """Return the text that has such a client write a whole file, or delete it if None.

        Simulated models use it. It is empty if the format that `request` asks for has no way.
        """
        return ""

    def check_first_turn(self, request: Request, settings: Settings) -> None:
        """Raise SetupRefused if the first turn's request lacks what the arm is meant to test.

        The gateway calls this before the model is asked, and the cell is then disqualified.
        """

    def window(self, context: int) -> int:
        """Return the window that the client is told of, when the real one is `context` tokens.

        The result is recorded. Override this if the client refuses a small window.
        """
        return context

    def idle(self) -> dict[str, str]:
        """Return the options that have no effect as the client is set up, each with the reason.

        It is an error to set one of them on the command line.
        """
        return {}
