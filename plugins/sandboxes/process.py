"""A jailed program's life: its start, its output, its caps and its end."""

import asyncio
import os
import signal
import socket
import subprocess
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

from matrix import Limits
from matrix.types.sandbox import Cap, Finished, JailError, Process

from . import caps, reaper

READY = b"\0"
LAST_WORDS_S = 2  # how long a pipe may stay open after its jail has ended


def announced(argv: Sequence[str], ulimits: str) -> list[str]:
    """`argv` behind a shell that prints READY, so a failed start never looks like an exit code."""
    found = 'command -v "$1" >/dev/null || { echo "$1: no such program"; exit; }'
    return ["/bin/sh", "-c", f"{ulimits}; {found}; printf '\\0' && exec \"$@\"", "sh", *argv]


class Child(Process):
    """A program in a session of its own. Each sandbox says what else belongs to it."""

    stays_marked = False  # all that it starts ends with a process that has the reaper's mark

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.listener: socket.socket | None = None
        self.capped: Cap | None = None
        self._groups: list[int] = []
        self._over = False
        self._watchdog: asyncio.TimerHandle | None = None
        self._output: asyncio.BaseTransport | None = None

    @abstractmethod
    def over_cap(self) -> Cap | None: ...

    @abstractmethod
    async def end_descendants(self) -> None:
        """Its groups have been killed. Return when all that it started is gone."""

    def spawn(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        fds: Sequence[int] = (),
        cwd: Path | None = None,
    ) -> None:
        # Not asyncio's own subprocess: that costs a thread each, and reaps the leader too early.
        try:
            self._popen = subprocess.Popen(
                argv,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                env=env,
                cwd=cwd,
                pass_fds=fds,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise JailError(f"the jail did not start: {error}") from None
        self.pid = self._popen.pid
        self.own_group(self.pid)
        self._ended = asyncio.ensure_future(self._outlive())

    def own_group(self, group: int) -> None:
        if not self._over:
            self._groups.append(group)
            reaper.watch(group, stays_marked=self.stays_marked)

    async def connect(self) -> None:
        """Wait until the program is about to run, and open its streams."""
        loop = asyncio.get_running_loop()
        self.stdout = asyncio.StreamReader()
        reading = asyncio.StreamReaderProtocol(self.stdout)
        self._output, _ = await loop.connect_read_pipe(lambda: reading, self._popen.stdout)
        writing = asyncio.StreamReaderProtocol(asyncio.StreamReader())
        pipe, _ = await loop.connect_write_pipe(lambda: writing, self._popen.stdin)
        self.stdin = asyncio.StreamWriter(pipe, writing, None, loop)
        self._ended.add_done_callback(lambda _: _abort(pipe))
        try:
            await self.stdout.readuntil(READY)
        except asyncio.IncompleteReadError as error:
            said = error.partial.decode(errors="replace").strip()
            raise JailError(f"the jail did not start: {said or 'it was killed'}") from None
        if not self._over:
            self._watchdog = loop.call_later(caps.INTERVAL_S, self._watch)

    async def finish(self, stdin: bytes = b"", log: Path | None = None) -> Finished:
        kept = Kept(self.limits.output_kb * 1024)
        try:
            if not self.stdin.is_closing():
                self.stdin.write(stdin)
                self.stdin.close()
            with log.open("ab", buffering=0) if log else nullcontext() as copy:
                try:
                    while chunk := await self.stdout.read(65536):
                        head = kept.add(chunk)
                        if copy:
                            copy.write(head)
                finally:
                    if copy:
                        copy.write(kept.rest())
            exit_code = await asyncio.shield(self._ended)
        finally:
            await self.kill()
        return Finished(exit_code, kept.text(), capped=self.capped)

    async def kill(self) -> None:
        self.stop()
        await asyncio.shield(self._ended)

    def stop(self) -> None:
        """Send the kill, without waiting for it."""
        for group in self._groups:
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)

    def _watch(self) -> None:
        if cap := self.over_cap():
            self.capped = cap
            self.stop()
        else:
            self._watchdog = asyncio.get_running_loop().call_later(caps.INTERVAL_S, self._watch)

    async def _outlive(self) -> int:
        """Clear up after the program, however it ends, and give its exit code as a shell would."""
        try:
            await exited(self.pid)
        finally:
            self.stop()  # its leader is not reaped yet, so the group's id is still its own
            groups, self._groups, self._over = self._groups, [], True
            if self._watchdog:
                self._watchdog.cancel()
        await self.end_descendants()
        reaper.forget(*groups)
        if self._output and not self._output.is_closing():
            # Without a sandbox, something that got away may hold the pipe for ever.
            asyncio.get_running_loop().call_later(LAST_WORDS_S, self._output.close)
        code = self._popen.wait()
        return code if code >= 0 else 128 - code


class Kept:
    """The start and the end of an output, within a size."""

    def __init__(self, size: int) -> None:
        self.half = size // 2
        self.head, self.tail, self.dropped = bytearray(), bytearray(), 0

    def add(self, chunk: bytes) -> bytes:
        """Returns the part that went to the start, which is final."""
        head = chunk[: self.half - len(self.head)]
        self.head += head
        self.tail += chunk[len(head) :]
        extra = max(0, len(self.tail) - self.half)
        del self.tail[:extra]
        self.dropped += extra
        return head

    def rest(self) -> bytes:
        if not self.dropped:
            return bytes(self.tail)
        room = 64  # for the notice
        return (
            b"\n[%d bytes left out: limits.output_kb]\n" % (self.dropped + room) + self.tail[room:]
        )

    def text(self) -> str:
        return (self.head + self.rest()).decode(errors="replace")


async def exited(pid: int) -> None:
    """Wait for any process to end, without reaping it."""
    try:
        handle = os.pidfd_open(pid)
    except (AttributeError, OSError):  # it is gone already, or this Python was built without
        pause = 0.001
        while caps.stat(f"/proc/{pid}")[:1] not in ([], [b"Z"]):
            await asyncio.sleep(pause := min(pause * 1.2, caps.INTERVAL_S))
        return
    loop, ended = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(handle, ended.set)
    try:
        await ended.wait()
    finally:
        loop.remove_reader(handle)
        os.close(handle)


def _abort(pipe: asyncio.WriteTransport) -> None:
    if not pipe.is_closing():
        pipe.abort()
