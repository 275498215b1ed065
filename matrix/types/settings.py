"""Define the settings of one arm, after its config has been composed and checked."""

from hashlib import sha256
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field, json

from matrix.types.chat import Decoding
from matrix.types.plugin import Choice
from matrix.types.setup import ClientSetup
from matrix.util.network.settings import Host, NetworkMode, NetworkSettings

JAIL = "bubblewrap"  # the default sandbox

Count = Annotated[int, Meta(ge=1)]
RoleName = Literal["agent", "shim", "customer", "judge"]
"""What a model is used for: as the agent under test, to turn the agent's text into tool calls
(`parser=shim`), to play the other side of a dialogue, or to review finished attempts."""

# These play the task's side, so their requests and time count toward none of the agent's limits.
OFF_CLOCK_ROLES: tuple[RoleName, ...] = ("customer",)


class Limits(Struct, frozen=True):
    """What one attempt may use. The user's values override the task's, which override these."""

    # The agent's seconds, without queueing, loads and waits for a faulty server.
    wall_s: Annotated[float, Meta(gt=0)] = 1200
    requests: Count = 100  # requests to a model, side requests and refused ones included
    output_tokens: Count = 8192  # tokens in one reply
    oracle_s: Annotated[float, Meta(gt=0)] = 180  # seconds for one run of the oracle
    memory_mb: Count = 8192  # memory of all the processes in a jail together
    processes: Count = 512  # processes in a jail at once
    file_mb: Count = 1024  # size of any one file that is written in a jail
    output_kb: Count = 1024  # how much of a program's output is kept
    disk_mb: Count = 8192  # size of all that is written in a jail


class Role(Struct, frozen=True):
    """The model that plays one role, and its settings."""

    backend: Choice  # the backend plugin that serves it, with its options
    model: str  # its name or file on that backend
    context: int  # the context window to load it with, in tokens
    decoding: Decoding = Decoding()  # the sampling settings that the gateway pins
    rubric: str | None = None  # for a judge: the text of the user's file on how to rate the work

    @property
    def load_key(self) -> bytes:
        """Identify the loaded model. Roles with equal keys share one load."""
        return json.encode((self.backend, self.model, self.context), order="sorted")

    @property
    def rubric_digest(self) -> str | None:
        """Identify the rubric. Ratings under different rubrics cannot be compared."""
        return sha256(self.rubric.encode()).hexdigest()[:16] if self.rubric else None


class Settings(Struct, frozen=True, kw_only=True):
    """One arm: all that a cell needs to know, apart from its task and repeat."""

    backend: Choice  # the backend plugin that serves the agent's model, with its options
    # The model's name or file on the backend, or a preset. `glob()` matches the server's list.
    model: str
    preset: str | None = None  # the file in conf/model that named the model, if one did
    client: Choice  # the client plugin (the agent program under test), with its options
    tag: str = "r1"  # names the folder that the agent works in: see `run_folder`
    # The window to load the model with, in tokens. It is 8192 in a sweep of only prompt tasks.
    context: Count = 32768
    # A smaller loaded window disqualifies the arm. The default is 16384, or none for prompt tasks.
    min_context: int | None = None
    decoding: Decoding = Decoding()  # the sampling settings that the gateway pins on every request
    limits: dict[str, Any] = {}  # the limits that the user set, such as `limits.wall_s`
    # What becomes of a tool call that the model writes as text. `observe` only records it, `repair`
    # turns it into a native call, and `shim` has the model in `roles.shim` do that, at one more
    # request for each reply without a call. `prompted` repairs too, and describes the tools in the
    # prompt, so that the server needs no support for them.
    parser: Literal["observe", "repair", "shim", "prompted"] = "observe"
    allow_broken_template: bool = False  # score a model although its chat template loses things
    # The customer plugin that plays the other side of a dialogue, with its options.
    customer: Choice = field(default_factory=lambda: {"name": "nudge"})
    # Further models: `roles.judge`, `roles.customer` and `roles.shim`. Each is a model's name, or
    # has `backend`, `model`, `context` and `decoding`. What is not set follows the agent's.
    roles: dict[str, Role] = {}
    # How many times in a cell the gateway tells a model that stops short to go on.
    nudges: Annotated[int, Meta(ge=0)] = 0
    best_of: Count = 1  # the most replies to sample, until one passes the task's visible check
    parallel: Count = 1  # how many cells talk to one server at once, if it has that many slots
    # The sandbox plugin that makes the jails, with its options.
    sandbox: Choice = field(default_factory=lambda: {"name": JAIL})
    # What the agent and the oracle can reach besides the gateway: `none`, `allowlist` or `public`.
    # By default it is what each task declares.
    network: NetworkMode | None = None
    # Hosts to add to every allowlist: names, `*.name`, addresses or ranges of addresses. All but a
    # range may have a `:port`.
    allowed_hosts: tuple[Host, ...] = ()
    # Hosts that jails with a network, and builds, may reach although they are on the LAN or this
    # machine: on ports 80 and 443, unless written as HOST:PORT.
    mirrors: tuple[Host, ...] = ()
    proxy: str | None = None  # the URL of an HTTP proxy for jails with a network, and for builds
    # A free word that makes an arm, for a difference that matrix cannot see.
    arm_label: str | None = field(default=None, name="label")
    client_setup: ClientSetup | None = None  # what keys such as `client.instructions` name

    @property
    def agent(self) -> Role:
        """Return the agent's model as a `Role`."""
        return Role(self.backend, self.model, self.context, self.decoding)

    @property
    def network_settings(self) -> NetworkSettings:
        """Return the keys for the network."""
        return NetworkSettings(self.network, self.allowed_hosts, self.mirrors, self.proxy)

    @property
    def all_roles(self) -> dict[str, Role]:
        """Return every role of the arm by name, the agent first."""
        return {"agent": self.agent, **self.roles}

    @property
    def live_roles(self) -> dict[str, Role]:
        """Return the roles that a running cell calls.

        The judge is left out: it runs after the sweep, so that it causes no model swap.
        """
        return {name: role for name, role in self.all_roles.items() if name != "judge"}

    @property
    def label(self) -> str:
        """Return the model's name as the user wrote it."""
        return self.preset or self.model


def run_folder(tag: str) -> str:
    """Name the folder that holds the workspaces of a tag. The model sees this name."""
    return f"runs-{tag}"
