"""A llama-server that we start, and that ends with us."""

from __future__ import annotations

import asyncio
import os
import re
import socket
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from secrets import token_hex
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING

from matrix import Refusal

from ..address import Address
from ..served import connect

if TYPE_CHECKING:
    from ..link import Link

# However we end, our pipe closes. A watcher then kills the process group: any wrapper's too.
WATCHED = 'exec 3<&0; (read -r _ <&3; kill -KILL 0) & exec "$@" </dev/null 3<&-'
LOG_BYTES = 2**20


@dataclass
class Started:
    link: Link
    log: str  # up to the end of the load


@asynccontextmanager
async def started(command: list[str], env: dict[str, str]) -> AsyncIterator[Started]:
    with socket.create_server(("127.0.0.1", 0)) as vacant:
        port = vacant.getsockname()[1]
    key = token_hex(16)  # so that nobody else's requests disturb the timings
    command = [*command, "--host", "127.0.0.1", "--port", str(port)]
    env = os.environ | env | {"LLAMA_API_KEY": key}
    with TemporaryFile() as log, watched(command, env, log) as process:
        async with connect(Address.parse("127.0.0.1", port), key, reuse=False) as link:
            while not await link.answers("/health"):
                if process.poll() is not None:
                    why = f"{command[0]} ended with status {process.returncode}"
                    raise Refusal("rejected", f"{why}: {link.scrub(_complaint(_read(log)))}")
                await asyncio.sleep(0.05)
            yield Started(link, _read(log))


def watched(command: list[str], env: dict[str, str], log: IO[bytes]) -> subprocess.Popen[bytes]:
    """Use it in a `with`, whose end kills the process and waits until its memory is free."""
    return subprocess.Popen(
        ["/bin/sh", "-c", WATCHED, "sh", *command],
        env=env,
        stdin=subprocess.PIPE,
        stdout=log,
        stderr=log,
        start_new_session=True,
    )


def _read(log: IO[bytes]) -> str:
    start = max(0, os.fstat(log.fileno()).st_size - LOG_BYTES)
    return os.pread(log.fileno(), LOG_BYTES, start).decode(errors="replace")


def _complaint(log: str) -> str:
    """The first error is the cause, and the later ones follow from it."""
    lines = log.strip().splitlines() or ["it gave no reason"]
    errors = (line for line in lines if re.search(r"(?i:error|failed|invalid)|^\S+ E ", line))
    return next(errors, lines[-1]).strip()[:300]
