"""Define the records of an attempt at a cell.

They are stored as JSON, so their field names are the evidence format. Old evidence must still
open: give a new field a default, and keep a renamed field's stored name with `field(name=...)`.
"""

from typing import Any, Literal

from msgspec import Struct, field, structs

from matrix.types.chat import Call, RefusalKind, Reply, Request
from matrix.types.settings import Limits, RoleName, Settings

FORMAT = 2  # the version of the evidence format

# Files that a task may leave in an attempt's folder, for `matrix show` and the judge to read.
DIFF, ORACLE_LOG = "changes.diff", "oracle.log"
TRACEBACK = "traceback.txt"  # of the errors in an attempt's phases, if there were any

Status = Literal["passed", "failed", "invalid", "disqualified"]
"""How an attempt ended. The oracle decides between `passed` and `failed`. `invalid` means that
something other than the model broke, and `disqualified` that the arm cannot be tried fairly."""

SCORED = ("passed", "failed")  # the statuses that count in a rate
Capability = Literal[
    "files",  # works on the files in a jail, with tools of its own
    "dialogue",  # offers the model the task's own tools, and passes its replies on to the task
]
"""What a task needs of a client, and what a client can do."""

# Format 1 stored only a task's kind.
FORMAT_1_NEEDS: dict[str, tuple[Capability, ...]] = {
    "workspace": ("files",),
    "conversation": ("dialogue",),
}
Purpose = Literal["turn", "title", "compaction", "other"]
"""Why a client sent a request. Anything but the agent's own `turn` is a side request."""

StoppedBy = Literal[
    "wall_s", "requests", "output_tokens", "looped", "memory_mb", "processes", "disk_mb", "overflow"
]
"""What ended a talk early: one of the `Limits`, a reply that `looped`, or a full window."""


class Cell(Struct, frozen=True):
    """One repeat of one task by one arm."""

    id: str
    arm: str  # the arm's id
    task: str  # the task's name
    repeat: int  # from 1

    @property
    def unit(self) -> tuple[str, int]:
        """Return its task and repeat, which the cells of other arms share."""
        return self.task, self.repeat


class Exchange(Struct, omit_defaults=True):
    """One request to a model and its outcome: a line of `journal.jsonl`."""

    n: int  # its number in the attempt, from 1, in order of arrival
    role: RoleName  # whose model was asked
    purpose: Purpose  # anything but `turn` is a side request
    request: Request  # as the backend got it, with the decoding pinned
    started_s: float  # when it arrived, on the cell's clock
    duration_s: float = 0.0  # how long the last try at it took
    first_token_s: float | None = None  # from the start of that try; None if no token came
    reply: Reply | None = None  # as the model wrote it; partial if there is also an error
    refusal: RefusalKind | None = None  # the kind of error that the server or the gateway gave
    error: str = ""  # that error's message, or else a note that the reply was cut off
    retries: tuple[str, ...] = ()  # the server's errors after which the request was sent again
    repaired: tuple[Call, ...] = ()  # calls written as text that the client got as native ones
    nudge: bool = False  # the gateway sent it, to tell the model to go on
    silent_s: float = 0.0  # the longest that the server sent nothing, on the cell's clock

    @property
    def whole(self) -> Reply | None:
        """Return the reply, unless it was refused or cut off."""
        return None if self.refusal or self.error else self.reply

    @property
    def finish(self) -> str | None:
        """Return how it ended: the reply's finish reason, the kind of refusal, or `cut_off`."""
        if self.refusal or self.error:
            return self.refusal or "cut_off"
        return self.reply.finish if self.reply else None


Feature = Literal[
    "chat",  # any request
    "system",  # a system prompt
    "history",  # earlier replies of the model
    "tools",  # tools on offer, and so their calls and results
    "nested_parameters",  # a tool whose parameter has fields of its own
    "enum_parameters",  # a tool whose parameter allows only some values
    "native_calls",  # tool calls that only the server can parse
]
"""Something in a request that a chat template must pass on to the model."""


class TemplateFault(Struct, frozen=True):
    """Something that never reaches the model, or reaches it garbled."""

    feature: Feature  # only requests with this feature are affected
    cause: Literal["broken_template", "no_tools"]
    problem: str  # in words, with the line that is missing or garbled
    remedy: str = ""


class ModelFacts(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the server says about a loaded model. None means unknown."""

    context: int | None = None  # the context window of one slot, in tokens
    slots: int | None = None  # how many requests the server works on at once
    tools: bool | None = None  # whether the model can be offered tools
    thinks: bool | None = None  # whether it can reason before it answers
    digest: str | None = None  # identifies the weights
    quantisation: str | None = None  # such as Q4_K_M
    size_bytes: int | None = None  # of the weights on disk
    server_version: str | None = None  # as the server reports it
    sampler: dict[str, Any] = {}  # the model's own sampling settings, before any are pinned
    launch: dict[str, Any] = {}  # binary, flags, variables, file digests of a server we started
    load_s: float | None = None  # how long the load took; None if it was loaded already
    spill: str | None = None  # if it does not fit the GPU: by how much, and what would fit
    # How we know that the server did not cut a prompt short: it refuses a long one (`guarantee`),
    # the gateway watches its token counts (`heuristic`), or it gives no counts (`impossible`).
    truncation_check: Literal["guarantee", "heuristic", "impossible"] = "guarantee"
    template_digest: str | None = None  # a hash of the chat template's source
    # How the template was checked: on rendered prompts, by token counts, or in no way.
    template_check: Literal["rendered", "counted", "impossible"] | None = None
    template_faults: tuple[TemplateFault, ...] = ()  # what that check found
    template_prints_date: bool | None = None  # so that its prompts differ from day to day
    # Where there is no digest: the names and sizes by which the server describes the model.
    fingerprint: dict[str, Any] = {}
    probe_tokens: int | None = None  # its count for one fixed prompt, where it tells little else
    simulated: bool = False  # a script stands in for the model


class TaskFacts(Struct, frozen=True):
    """Which task an attempt was at, and which version of it."""

    name: str  # unique in a sweep
    kind: str  # `Task.kind`, which decides how it is prepared and graded
    family: str | None  # the group of related tasks that it belongs to
    digest: str  # a hash of the prompt, the starting state and the oracle
    # The same without the oracle: a hash of all that shapes what an agent does.
    input_digest: str | None = field(default=None, name="given")
    needs: tuple[Capability, ...] | None = None  # of a client; filled in if evidence lacks it
    weight: float = 1  # how much it counts in `weighted_score`
    image: str | None = None  # the id of the image that it runs in, once that has been fetched
    mounts_digest: str | None = None  # a hash of its mounts' content; None if none, or unknown

    def __post_init__(self) -> None:
        if self.needs is None:
            structs.force_setattr(self, "needs", FORMAT_1_NEEDS.get(self.kind, ()))

    @property
    def version(self) -> str:
        """Return the digest with the image's id. Results are pooled only where this is the same."""
        return f"{self.digest}@{self.image[:16]}" if self.image else self.digest

    def mounts_differ(self, digest: str | None) -> bool:
        """Tell whether the mounts are known to have had other content than `digest` stands for."""
        return None not in (self.mounts_digest, digest) and self.mounts_digest != digest


class Test(Struct, frozen=True):
    """The result of one of an oracle's tests."""

    suite: str  # the file or class that holds it
    name: str  # within that suite
    passed: bool


class Grade(Struct, frozen=True, omit_defaults=True):
    """The oracle's judgement of what an agent did."""

    passed: bool  # whether the task was done
    score: float | None = None  # partial credit, from 0 to 1
    tests: tuple[Test, ...] = ()  # the oracle's single tests, if it reports them
    detail: str | None = None  # the task kind's own, finer cause of a failure
    facts: dict[str, Any] = {}  # what the task kind found out, for its metrics to read
    error: str | None = None  # why the oracle broke, through no fault of the agent's
    # Of a failure, where the kind knows better than the last message. Beside an `error`, it is
    # `unexplained_error` if the agent may be to blame after all; the cell is then not run again.
    cause: str | None = None
    work: str | None = None  # a hash of all that the oracle was given; equal work, equal verdict
    flaky: bool = False  # the oracle was seen to give two verdicts on this work, or on the solution
    call: tuple[str, int] | None = (
        None  # that shows `cause`: a tool, and which of its calls, from 1
    )


class Talk(Struct, frozen=True, omit_defaults=True):
    """The result of an attempt's talk phase, in which the client works with the model."""

    wall_s: float  # the time on the cell's clock, which `Limits.wall_s` caps
    reply: str = ""  # the text of the agent's last reply, with any reasoning that it holds
    exit_code: int | None = None  # of the client; None if it is no program, or we stopped it
    stopped_by: StoppedBy | None = None  # None if no limit ended the talk
    error: str | None = None  # why the client could not do its work
    unreadable: bool = False  # the gateway could not take the client's last request
    template_fault: TemplateFault | None = None  # the first that any of its requests met


class Attempt(Struct, frozen=True, kw_only=True):
    """One try at one cell: the file `cell.json`."""

    format: int = FORMAT  # the version of the evidence format
    cell: str  # the cell's id
    number: int  # counts the attempts at that cell, from 1
    arm: str  # the arm's id
    repeat: int  # which of the arm's repeats of the task this cell is, from 1
    task: TaskFacts  # the task's name and version
    settings: Settings  # the arm's
    limits: Limits  # those in force: the user's over the task's over the defaults
    model: ModelFacts  # of the agent's model
    role_models: dict[str, ModelFacts] = {}  # of the shim's and the customer's
    # What its jails could reach, as `NetworkSettings.describe` names it; `host` with no sandbox.
    network: str | None = None
    time_multiplier: float = 1  # by which the user stretched the task's own time limit
    client_version: str | None  # None if the client has no version of its own
    client_context: int | None = None  # the context window that the client was told of
    matrix_version: str  # of the matrix that ran it
    ending_rules: str | None = None  # a digest of the rules that decided when to nudge
    machine: str  # the name of the host that ran it
    server: str | None  # the model server's address, without credentials
    started: str  # ISO 8601, UTC
    reused_from: str | None = None  # the sweep that ran it, if this is a copy
    workspace: str = ""  # the workspace's path, as the model saw it
    peak_vram_mb: float | None = None  # the most GPU memory in use during the talk, if known
    talk: Talk | None = None  # None if the attempt ended before the talk did
    grade: Grade | None = None  # None if it was not graded
    status: Status | Literal["running"] = "running"  # `running` until it is complete
    cause: str | None = None  # why it is invalid or disqualified; a failure's cause is measured
    reason: str | None = None  # the same in words, with the remedy
    files: dict[str, str] = {}  # the digest of each other file in its folder, once it is complete
