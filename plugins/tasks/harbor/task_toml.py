"""Read a Harbor task's `task.toml` and `instruction.md`, and refuse what matrix cannot run."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from matrix import BadInput, Limits
from matrix.util.network.settings import Network, check_hosts
from matrix.util.text import parse_toml, printable, read_text

CANARY = re.compile(r"\s*(<!--.*canary.*-->|#.*canary.*)\s*", re.IGNORECASE)
HOST_VARIABLE = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}")
SIZE_MB = {"G": 1024, "M": 1, "K": 1 / 1024}

Seconds = Annotated[float, Meta(gt=0)]
Size = Annotated[str, Meta(pattern=r"^\s*\d+(\.\d+)?[GMKgmk]\s*$")]
NetworkMode = Literal["no-network", "allowlist", "public"]


class Networks(NamedTuple):
    """The network that a task declares for each phase of an attempt."""

    start: Network  # of the entry point and the health check
    agent: Network
    verifier: Network


class Phase(Struct, frozen=True, omit_defaults=True):
    """The table `[agent]` or `[solution]`."""

    timeout_sec: Seconds | None = None
    user: str | int | None = None
    env: dict[str, str] = {}
    network_mode: NetworkMode | None = None  # None: the environment's
    allowed_hosts: list[str] | None = None

    @property
    def user_name(self) -> str | None:
        return None if self.user is None else str(self.user)


class Verifier(Phase, frozen=True):
    """The table `[verifier]`."""

    timeout_sec: Seconds = 600
    environment_mode: str | None = None
    environment: dict[str, Any] | None = None
    collect: list[Any] = []


class Healthcheck(Struct, frozen=True, omit_defaults=True):
    """A command that must succeed before the agent starts."""

    command: str
    interval_sec: float = 5
    timeout_sec: float = 30
    start_period_sec: float = 0
    start_interval_sec: float = 5
    retries: int = 3


class Environment(Struct, frozen=True, omit_defaults=True):
    """The table `[environment]`."""

    docker_image: str | None = None
    build_timeout_sec: Seconds = 600
    workdir: str | None = None
    env: dict[str, str] = {}
    healthcheck: Healthcheck | None = None
    memory_mb: Annotated[int, Meta(ge=1)] | None = None
    storage_mb: Annotated[int, Meta(ge=1)] | None = None
    network_mode: NetworkMode | None = None
    allowed_hosts: list[str] | None = None
    os: str = "linux"
    gpus: int | None = None
    tpu: dict[str, Any] | None = None
    mcp_servers: list[Any] = []
    skills_dir: str | None = None
    # The older spellings of three keys above.
    memory: Size | None = None
    storage: Size | None = None
    allow_internet: bool = True


class TaskToml(Struct, frozen=True, omit_defaults=True):
    """The keys of `task.toml` that matrix reads. Like Harbor, it ignores any others."""

    metadata: dict[str, Any] = {}
    environment: Environment = Environment()
    agent: Phase = Phase()
    verifier: Verifier = Verifier()
    solution: Phase = Phase()
    steps: list[Any] = []

    @property
    def networks(self) -> Networks:
        """Return the networks that the task declares. Raises BadInput for a bad host."""
        older = Network("public" if self.environment.allow_internet else "none")
        start = _network(self.environment) or older
        return Networks(start, _network(self.agent) or start, _network(self.verifier) or start)

    def limits(self, time_multiplier: float) -> dict[str, float]:
        """Return the fields of `Limits` that the task sets."""
        environment, agent_s = self.environment, self.agent.timeout_sec
        disk_mb = environment.storage_mb or _megabytes(environment.storage)
        limits = {
            "wall_s": (agent_s or Limits().wall_s) * time_multiplier,
            "oracle_s": self.verifier.timeout_sec,
            "memory_mb": environment.memory_mb or _megabytes(environment.memory),
            "disk_mb": disk_mb,
            "file_mb": disk_mb,
        }
        return {key: value for key, value in limits.items() if value}


def read_task_toml(folder: Path) -> TaskToml:
    """Read a task's `task.toml`. Raises BadInput if it is missing or broken."""
    try:
        written = parse_toml(read_text(folder / "task.toml"))
        return msgspec.convert(written, TaskToml, strict=False)
    except FileNotFoundError:
        raise BadInput("it has no task.toml") from None
    except (ValueError, msgspec.ValidationError) as error:
        raise BadInput(f"its task.toml is broken: {printable(str(error))}") from None


def check_supported(config: TaskToml, folder: Path) -> None:
    """Raise BadInput, naming each thing that the task needs and matrix does not have."""
    environment, verifier = config.environment, config.verifier
    needs = {
        "Docker Compose": any(folder.glob("environment/docker-compose.y*ml")),
        "steps": config.steps,
        "a GPU": environment.gpus,
        "a TPU": environment.tpu,
        "Windows": environment.os.lower() != "linux",
        "MCP servers": environment.mcp_servers,
        "skills": environment.skills_dir,
        "a separate verifier": verifier.environment_mode == "separate"
        or verifier.environment is not None,
        "collect commands": verifier.collect,
    }
    if missing := [name for name, is_needed in needs.items() if is_needed]:
        raise BadInput(f"it needs {' and '.join(missing)}, which matrix does not support")


def variables(written: dict[str, str]) -> dict[str, str]:
    """Return a table of variables. `${NAME:-default}` gets its default, never the host's value."""
    values = dict(written)
    for name, value in written.items():
        if match := HOST_VARIABLE.fullmatch(value):
            if match[2] is None:
                raise BadInput(f"it needs your variable {printable(match[1])}, which no jail gets")
            values[name] = match[2]
    return values


def read_instruction(folder: Path) -> str:
    """Return the prompt, without the leading lines that mark it as benchmark data."""
    lines = read_text(folder / "instruction.md").split("\n")
    while lines and CANARY.fullmatch(lines[0]):
        del lines[0]
    while lines and not lines[0].strip():
        del lines[0]
    if not lines:
        raise BadInput("its instruction.md is empty")
    return "\n".join(lines)


def _network(table: Phase | Environment) -> Network | None:
    """Return the network that a table declares, if it does."""
    hosts = tuple(host.strip().lower().rstrip(".") for host in table.allowed_hosts or ())
    if hosts and table.network_mode != "allowlist":
        raise BadInput('its task.toml has allowed_hosts without network_mode = "allowlist"')
    check_hosts(hosts, "allowed_hosts in its task.toml")
    mode = table.network_mode
    return mode and Network("none" if mode == "no-network" else mode, hosts)


def _megabytes(size: str | None) -> int | None:
    text = (size or "").strip().upper()
    return int(float(text[:-1]) * SIZE_MB[text[-1]]) if text else None
