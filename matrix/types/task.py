"""Define the contract for tasks.

A `TaskSource` lists tasks. For each attempt, `Task.prepare` makes a `Trial`, the client works on
it, and `Trial.grade` runs the oracle: the hidden check that decides whether the attempt passed.

If `prepare` or `grade` raises, the attempt is invalid. It is never scored as the model's failure.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from msgspec import Struct
from msgspec.structs import replace

from matrix.types.chat import Call, Reply, Request, Tool
from matrix.types.customer import Customer
from matrix.types.plugin import Plugin
from matrix.types.record import Capability, Exchange, Grade, StoppedBy, TaskFacts
from matrix.types.sandbox import WORKSPACE, Jail, JailError, JailSpec, Sandbox
from matrix.types.settings import Limits, RoleName, run_folder
from matrix.util.errors import BadInput
from matrix.util.fs import temporary_folder
from matrix.util.live_files import LiveFiles
from matrix.util.network.settings import Network, NetworkSettings
from matrix.util.network.status import relay_failure

if TYPE_CHECKING:
    from matrix.util import images

# A task folder with this file is marked for review: it is chosen only by its own name.
REVIEW_FILE = "REVIEW.md"


class TaskSource(Plugin):
    """A set of tasks that `task=NAME` chooses, such as the battery or a public benchmark."""

    path: str | None = None  # the folder that holds the tasks, such as a benchmark's checkout
    ids: list[str] = []  # the chosen tasks: names, numbers or ranges such as 40-63; none means all

    def tasks(self) -> list[Task]:
        """Return the chosen tasks, and log a warning for each that must be left out.

        Raise BadInput if `path` or `ids` is wrong.
        """
        raise NotImplementedError

    def names(self) -> list[str]:
        """Return the names of the chosen tasks. Override it if that is quicker than `tasks`."""
        return [task.name for task in self.tasks()]


class Task(ABC):
    """One problem for an agent, with its oracle. All attempts at it share this object."""

    kind: ClassVar[str]  # the label by which results are grouped, such as "workspace"
    needs_tools: ClassVar[bool] = True  # false if a reply alone can solve it
    context: ClassVar[int] = 32768  # the default of the key `context`
    min_context: ClassVar[int | None] = 16384  # the default of the key `min_context`

    name: str  # unique in a sweep; `SOURCE/ID` for a task outside the battery
    prompt: str  # what the agent is asked; in a dialogue, what the other side wants
    family: str | None = None  # a group of related tasks
    weight: float = 1  # how much it counts in `weighted_score`, against the other tasks
    limits: Mapping[str, Any] = {}  # the fields of `Limits` that the task sets
    networks: Mapping[str, Network] = {}  # those that it declares, by phase; none means no network
    time_multiplier: float = 1  # by which the user has stretched its own time limit
    # Tasks with the same value are prepared alike, so only one is tried before a sweep starts.
    environment: str | None = None

    @property
    @abstractmethod
    def digest(self) -> str:
        """Return a hash of everything that can change a result."""

    @property
    def input_digest(self) -> str | None:
        """Return a hash of what the agent is given, or None if that is not known apart.

        While it stays the same, a changed oracle can regrade stored attempts without a new run.
        """
        return None

    @property
    def mounts_digest(self) -> str | None:
        """Return a hash of the host's files that the task mounts, if `digest` leaves those out."""
        return None

    @property
    def live_files(self) -> Sequence[LiveFiles]:
        """List the files that its attempts read from outside the copy that `keep` makes.

        An attempt that may have seen them changed is invalid.
        """
        return ()

    @property
    def needs(self) -> tuple[Capability, ...]:
        """List the capabilities that a client must have to take this task."""
        return ("files",) if self.needs_tools else ()

    @property
    def has_visible_check(self) -> bool:
        """Tell whether `Trial.accepts` can reject a reply. If not, `best_of` has no effect."""
        return True

    @property
    def image(self) -> images.Source | None:
        """Return where the image of the task's jails comes from, if it has one.

        Put its `digest` into the task's. A run fetches it only when the task's cells come near.
        """
        return None

    def hold_image(self, network: NetworkSettings) -> AbstractAsyncContextManager[None]:
        """Fetch the task's image, if it has one, and keep it in the store during the block."""
        return self.image.hold(network) if self.image else nullcontext()

    async def set_up(self, sandbox: Sandbox) -> None:  # noqa: B027
        """Fetch the task's dependencies before any model code runs, or raise BadInput.

        Every run calls this, so keep what it fetches in the cache.
        """

    @abstractmethod
    async def prepare(self, stage: Stage) -> Trial:
        """Make the jail and the starting state for one attempt."""

    @abstractmethod
    async def probe(self, sandbox: Sandbox, *, thorough: bool) -> list[Probe]:
        """Test the oracle without a model.

        Grade the task as it starts (a probe named "untouched") and as solved ("solution").
        `matrix check` sets `thorough`, which also asks for a repeat and for each cheat.
        """

    async def probe_solution(self, sandbox: Sandbox) -> Probe | None:
        """Grade the solution alone. Every run does, even if the result of `probe` is cached.

        Return None if there is no solution, or if the oracle needs nothing of the machine.
        """
        return None

    async def probe_leak(self, sandbox: Sandbox) -> Probe | None:
        """Search all that the agent can read for the solution. Return None if that cannot be."""
        return None

    @abstractmethod
    async def regrade(self, stage: Stage, stored: Path, kept: Path) -> Grade:
        """Grade a stored attempt with today's oracle.

        `stored` is the attempt's folder, and `kept` is the folder that `keep` wrote at the time.
        """

    async def restore(self, stage: Stage, stored: Path, kept: Path) -> Restored:
        """Put a stored attempt's workspace into a new jail, for `matrix shell`.

        The arguments are those of `regrade`. Raise BadInput if that cannot be done.
        """
        raise BadInput(f"a task of the kind {self.kind} keeps no workspace")

    def keep(self, folder: Path) -> Task:
        """Copy the task into `folder`, in a sweep's evidence. Return a task that reads the copy."""
        return self

    def solution(self) -> Solution | None:
        """Return the reference solution, if there is one."""
        return None

    def cheats(self) -> dict[str, Solution]:
        """Return, by name, the false solutions that the oracle must reject."""
        return {}

    def within(self, limits: Mapping[str, Any]) -> Task:
        """Return this task with `limits` laid over its own, for `probe`."""
        if not limits:
            return self
        limited = copy(self)
        limited.limits = {**self.limits, **limits}
        return limited

    def facts(self) -> TaskFacts:
        """Return what the evidence records about the task."""
        return TaskFacts(
            self.name,
            self.kind,
            self.family,
            self.digest,
            self.input_digest,
            self.needs,
            self.weight,
            self.image.known_id if self.image else None,
            self.mounts_digest,
        )


class Trial(ABC):
    """One task, prepared for one attempt."""

    jail: Jail  # where the agent works
    stopped_by: StoppedBy | None = None  # the limit that stopped the agent; set before `grade`

    @abstractmethod
    async def grade(self, reply: str, exchanges: Sequence[Exchange]) -> Grade:
        """Run the oracle, and write what `Task.regrade` will need into `stage.evidence`.

        `reply` is the agent's last message without its reasoning, and `exchanges` are all of the
        attempt's requests. If the oracle broke through no fault of the agent's, say why in
        `Grade.error`.
        """

    async def accepts(self, reply: str) -> bool:
        """Tell whether the reply passes the task's visible check. `best_of` samples until then."""
        return True

    async def close(self) -> None:  # noqa: B027
        """End whatever `Task.prepare` started."""

    # The rest is for tasks that need "dialogue". The client calls `begin`, and then passes each of
    # the model's tool calls to `call`, and each reply without one to `respond`. When any of the
    # three returns None, the dialogue is over.

    system: str = ""  # the agent's system prompt
    tools: tuple[Tool, ...] = ()  # the tools that the task offers the model

    async def begin(self, scene: DialogueScene) -> str | None:
        """Return the first message to the agent. Keep `scene` if later answers need it."""
        raise NotImplementedError

    async def call(self, call: Call) -> str | None:
        """Run a tool call, and return its result.

        The model may name any tool and write any arguments. Answer a bad call with a result that
        starts with "Error: ", and do not raise.
        """
        return f"Error: there is no tool {call.name!r}"

    async def respond(self, text: str) -> str | None:
        """Return the answer to the agent's message. `text` is as written, with any reasoning."""
        return None


class Restored(Protocol):
    """A stored attempt's workspace in a new jail, where the user may change it."""

    jail: Jail
    oracle_files: str  # the folder in the jail that holds the oracle, to be read

    async def grade(self) -> tuple[Grade, str]:
        """Grade a copy of the workspace as it is now. Return the grade and the oracle's log."""


class DialogueScene(Protocol):
    """The part of a client's `Scene` that a task may use to play its side of a dialogue."""

    @property
    def customer(self) -> Customer:
        """Return the plugin that the key `customer` chose."""

    async def ask(self, request: Request, role: RoleName = "agent") -> Reply:
        """Send a request to a role's model through the gateway, and return the reply.

        Raise Refusal if no reply comes, as when a limit has ended the attempt. Let it pass.
        """

    def stop(self, limit: StoppedBy) -> None:
        """End the attempt, because the agent reached a limit that the gateway cannot see."""


class Stage(Struct, frozen=True):
    """The sandbox, folders and limits with which a task is prepared."""

    sandbox: Sandbox
    scratch: Path  # an empty folder, which is removed afterwards
    evidence: Path  # the attempt's folder, for the workspace's changes and the oracle's log
    tag: str  # the run tag, which is part of the workspace's path
    limits: Limits
    workspace: str = WORKSPACE  # the name of the workspace's folder, unless the task names its own

    def jail(self, spec: JailSpec) -> Jail:
        """Make a jail. Jails with the same `spec.name` share their workspace, and nothing else."""
        spec = replace(spec, name=spec.name or self.workspace)
        return self.sandbox.open(spec, self.scratch, run_folder(self.tag), self.limits)

    @contextmanager
    def nested(self) -> Iterator[Stage]:
        """Yield a temporary stage inside this one, whose jails have the same paths."""
        with self.temporary(
            self.sandbox, self.limits, self.tag, self.scratch, self.workspace
        ) as stage:
            yield stage

    @classmethod
    @contextmanager
    def temporary(
        cls,
        sandbox: Sandbox,
        limits: Limits,
        tag: str = "check",
        inside: Path | None = None,
        workspace: str = WORKSPACE,
    ) -> Iterator[Stage]:
        """Yield a stage that keeps no evidence, for trying an oracle.

        Its folder is made in `inside`, or by default in the system's temporary folder. Raises
        JailError at the end if one of its jails lost its network.
        """
        with temporary_folder(inside) as scratch:
            yield cls(sandbox, scratch, scratch, tag, limits, workspace)
            if failure := relay_failure(scratch):
                raise JailError(failure)


class SolutionCall(Struct, frozen=True):
    """A call to one of a dialogue's tools, as part of a `Solution`."""

    name: str
    arguments: dict[str, Any] = {}
    writes: bool = False  # it changes something, so the agent asks for consent first
    ends: bool = False  # it ends the dialogue, so it comes after the reply


class Solution(Struct, frozen=True):
    """A way to do a task, or to fake it. Simulated models act it out."""

    files: dict[str, bytes] = {}  # written over the workspace, by relative path
    script: str | None = None  # then run by sh in the workspace; its output is the reply
    reply: str = ""  # the agent's last message
    calls: tuple[SolutionCall, ...] = ()  # in a dialogue: the calls to make, in order
    # In a dialogue: a call that only reads, for the simulated models that look before they stall.
    lookup: SolutionCall | None = None


class Probe(Struct, frozen=True):
    """One test of an oracle, and one row of `matrix check`."""

    name: str  # "untouched", "solution", or a cheat's name
    expected: bool | None  # whether it should pass; None allows either, and records which
    grade: Grade
    log: str = ""  # the oracle's output, shown if the grade is a surprise
    max_score: float | None = None  # a higher score is a surprise too

    @classmethod
    def of_leaks(cls, leaks: Sequence[str]) -> Probe:
        """Return the probe `leak`, from a sentence for each place that gives the solution away."""
        return cls("leak", True, Grade(not leaks), "\n".join(leaks))

    @property
    def surprise(self) -> bool:
        """Tell whether the oracle broke, or gave a grade that was not expected."""
        if self.max_score is not None and (self.grade.score or 0) > self.max_score:
            return True
        return bool(self.grade.error) or self.expected not in (None, self.grade.passed)
