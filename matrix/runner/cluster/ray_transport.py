"""Carry a job's files and messages over Ray, which needs no shared file system.

An actor on the driver's node hands each job its files and secrets, and collects its messages.
"""

import os
import re
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from matrix import registry
from matrix.evidence.manifest import Manifest
from matrix.runner.cluster import messages
from matrix.runner.cluster.transport import MessageQueue, NodeEnv, SentAttempt, Transport
from matrix.types.plugin import servers
from matrix.util import credentials, fs, paths
from matrix.util.errors import BadInput

MAX_PAYLOAD_BYTES = 2**30
CONNECT_TIMEOUT_S = 10


@dataclass(frozen=True)
class RayTransport(Transport):
    """A transport through a `QueueActor`."""

    actor: Any  # Ray's handle

    @classmethod
    @contextmanager
    def opened(cls, init: Mapping[str, Any], manifest: Manifest) -> Iterator[Transport]:
        """Connect to Ray and start the actor. Hydra's launcher cannot join a cluster by itself."""
        payload, must_connect = _pack_payload(manifest), not ray.is_initialized()
        if must_connect:
            _check_reachable(init.get("address") or os.environ.get("RAY_ADDRESS", ""))
            os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
            ray.init(**{"logging_level": "error", "include_dashboard": False, **init})
        try:
            here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), False)
            actor_class = ray.remote(QueueActor).options(num_cpus=0, scheduling_strategy=here)
            actor: Any = actor_class.remote()
            ray.get(actor.set_payload.remote(payload))
            yield cls(actor)
        finally:
            if must_connect:
                ray.shutdown()

    def receive(self) -> Iterator[bytes]:
        yield from ray.get(self.actor.take.remote())

    def stop_jobs(self) -> None:
        ray.get(self.actor.close.remote())

    @contextmanager
    def prepare_node(self) -> Iterator[NodeEnv]:
        payload, already_sent = ray.get(self.actor.start_job.remote())
        folder = Path(mkdtemp(prefix="matrix-job-"))
        try:
            messages.unpack(payload.files, folder)
            queue = MessageQueue(folder / "messages")
            queue.folder.mkdir()
            task_paths = {path: str(folder / packed) for path, packed in payload.task_paths.items()}
            yield NodeEnv(folder, queue, already_sent, payload.secrets, task_paths)
        finally:
            fs.remove_tree(folder)

    def forward(self, queue: MessageQueue) -> bool:
        attempts = queue.sent_attempts()  # listed first, so that none counts as sent too early
        is_open: bool = ray.get(self.actor.put.remote(list(queue.take()), attempts))
        queue.forget(attempts)
        return is_open


class Payload(NamedTuple):
    """What a node needs of the driver. It is sent in memory, as Ray logs a runtime environment."""

    files: bytes  # the user's tasks and plugins, packed
    task_paths: dict[str, str]  # where each `task.path` is among the files
    secrets: dict[str, str]  # environment variables


class QueueActor:
    """The Ray actor that stands between the jobs and the driver."""

    def __init__(self) -> None:
        self._messages: list[bytes] = []
        self._sent_attempts: set[SentAttempt] = set()
        self._is_open = True

    def set_payload(self, payload: Payload) -> None:
        """Store what every job is given."""
        self._payload = payload

    def start_job(self) -> tuple[Payload, list[SentAttempt]]:
        """Return the payload, and the attempts that a restarted job need not repeat."""
        return self._payload, list(self._sent_attempts)

    def put(self, encoded: list[bytes], attempts: list[SentAttempt]) -> bool:
        """Add a job's messages. Return False if the job should stop."""
        self._messages += encoded
        self._sent_attempts.update(attempts)
        return self._is_open

    def take(self) -> list[bytes]:
        """Remove and return the messages."""
        taken, self._messages = self._messages, []
        return taken

    def close(self) -> None:
        """Tell each job to stop when it next calls `put`."""
        self._is_open = False


def _check_reachable(address: str) -> None:
    """Raise BadInput if the head does not answer. Ray itself would retry for many minutes."""
    if match := re.fullmatch(r"(?:ray://)?\[?(.+?)\]?:(\d+)", address):
        try:
            socket.create_connection((match[1], int(match[2])), timeout=CONNECT_TIMEOUT_S).close()
        except OSError as error:
            raise BadInput(f"no Ray head answers at {address}: {error}") from None


def _pack_payload(manifest: Manifest) -> Payload:
    """Pack every `task.path`, and the user's ./battery and ./plugins."""
    sources = [task.source for task in manifest.tasks.values()]
    task_sets = sorted({source["path"] for source in sources if "path" in source})
    task_paths = {path: f"sets/{n}/{Path(path).name}" for n, path in enumerate(task_sets)}
    roots = {packed: Path(path) for path, packed in task_paths.items()}
    own = {"battery": paths.own("battery"), "plugins": paths.own("plugins")}
    roots |= {name: folder for name, folder in own.items() if folder}
    # Resolved, since a task or plugin may be a link to where its author keeps it.
    entries = {
        f"{name}/{entry.name}": entry.resolve()
        for name, root in roots.items()
        for entry in root.iterdir()
        if entry.name not in (".git", ".venv", "__pycache__") and entry.exists()
    }
    size = sum(entry.stat().st_size for entry in entries.values())
    size += sum(status.st_size for entry in entries.values() for _, status in fs.walk(entry))
    if size > MAX_PAYLOAD_BYTES:
        where = ", ".join(map(str, roots.values()))
        raise BadInput(
            f"{where}: over {MAX_PAYLOAD_BYTES:,} bytes, which is too much to send to nodes"
        )
    return Payload(messages.pack(entries), task_paths, _server_secrets(manifest))


def _server_secrets(manifest: Manifest) -> dict[str, str]:
    """Return the variables that hold this sweep's API keys and other secrets, and no others."""
    roles = [role for arm in manifest.arms for role in arm.settings.all_roles.values()]
    names = set()
    for server in (server for role in roles for server in servers(role.backend)):
        backend = registry.backends.build(server)
        names.add(getattr(backend, "api_key_env", None))
    keys = {name: os.environ[name] for name in names if name and name in os.environ}
    return keys | credentials.variables([manifest.arms, manifest.tasks])
