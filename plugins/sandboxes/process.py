"""Start a jail's program, collect its output, and kill it with all that it started."""

import asyncio
import os
import signal
import socket
import subprocess
from abc import abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

from matrix import Finished, JailError, Limits, Process
from matrix.types.sandbox import Cap, MachineError
from matrix.util import credentials

from . import caps, reaper
from .disk import DiskMeter, Excess

READY = b"\0"
DRAIN_TIMEOUT_S = 2  # how long the output may stay open after the program has ended
# `nohup`, `&` and a shell's job control start matrix with some of these ignored.
OFTEN_IGNORED = (
    *(signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM),
    *(signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU),
)
NO_ROOM = (
    "the scratch disk ran out of room while the jail was within limits.disk_mb. "
    "Set TMPDIR to a folder on a larger disk, or lower that limit"
)


class LocalProcess(Process):
    """A program in a session of its own. A subclass knows how to find its descendants."""

    keeps_marker = False  # killing the processes with the reaper's marker is sure to end it all

    def __init__(self, limits: Limits, disk_meter: DiskMeter) -> None:
        self.limits = limits
        self._disk_meter = disk_meter
        self._disk_count: asyncio.Task[None] | None = None  # the latest, which may be under way
        self._disk_excess: Excess | None = None
        self.listener: socket.socket | None = None
        self.capped: Cap | None = None
        self._groups: list[int] = []
        self._has_ended = False
        self._watchdog: asyncio.TimerHandle | None = None
        self._output: asyncio.BaseTransport | None = None

    @abstractmethod
    def processes(self) -> list[str]:
        """List the /proc folders of the program and its living descendants."""

    def shared_memory_bytes(self) -> int:
        """Return the size of the jail's own /dev/shm, whose files take memory too."""
        return 0

    @abstractmethod
    async def end_descendants(self) -> None:
        """Return when all descendants are gone. Its process groups are killed already."""

    def spawn(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        fds: Sequence[int] = (),
        cwd: Path | None = None,
    ) -> None:
        """Create the process. Call `wait_until_ready` next."""
        # asyncio's subprocesses cost a thread each, and reap the group's leader too early.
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
                umask=0o022,
                preexec_fn=_signal_resetter(),
            )
        except (OSError, ValueError) as error:
            raise JailError(f"the jail did not start: {error}") from None
        self.pid = self._popen.pid
        self.track_group(self.pid)
        self._exit_code = asyncio.ensure_future(self._supervise())

    def track_group(self, group: int) -> None:
        """Have a process group killed when the program ends, or when matrix dies."""
        if not self._has_ended:
            self._groups.append(group)
            reaper.watch(group, keeps_marker=self.keeps_marker)

    async def wait_until_ready(self) -> None:
        """Open the streams, and wait for the signal that the program is about to run."""
        loop = asyncio.get_running_loop()
        self.stdout = asyncio.StreamReader()
        reading = asyncio.StreamReaderProtocol(self.stdout)
        self._output, _ = await loop.connect_read_pipe(lambda: reading, self._popen.stdout)
        writing = asyncio.StreamReaderProtocol(asyncio.StreamReader())
        pipe, _ = await loop.connect_write_pipe(lambda: writing, self._popen.stdin)
        self.stdin = asyncio.StreamWriter(pipe, writing, None, loop)
        self._exit_code.add_done_callback(lambda _: _abort(pipe))
        try:
            await self.stdout.readuntil(READY)
        except asyncio.IncompleteReadError as error:
            reason = error.partial.decode(errors="replace").strip()
            raise JailError(f"the jail did not start: {reason or 'it was killed'}") from None
        if not self._has_ended:
            self._watchdog = loop.call_later(caps.SAMPLE_INTERVAL_S, self._enforce_caps)

    async def finish(self, stdin: bytes = b"", log: Path | None = None) -> Finished:
        output = CappedOutput(self.limits.output_kb * 1024)
        try:
            if not self.stdin.is_closing():
                self.stdin.write(stdin)
                self.stdin.close()
            with log.open("ab", buffering=0) if log else nullcontext() as log_file:
                try:
                    async for chunk in _masked(self.stdout) if log else _chunks(self.stdout):
                        head = output.add(chunk)
                        if log_file:
                            log_file.write(head)
                finally:
                    if log_file:
                        log_file.write(output.rest())
            exit_code = await asyncio.shield(self._exit_code)
        finally:
            await self.kill()
        return Finished(exit_code, output.text(), capped=self.capped)

    async def kill(self) -> None:
        self.send_kill()
        await asyncio.shield(self._exit_code)
        if self._disk_excess == "room":  # its writes may have failed through no fault of its own
            self._disk_excess = None
            raise MachineError(NO_ROOM)

    def send_kill(self) -> None:
        """Kill the program's process groups, without waiting for them to end."""
        for group in self._groups:
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)

    def _enforce_caps(self) -> None:
        """Kill the program if it exceeds a cap, and otherwise schedule the next sample."""
        processes, is_counting = self.processes(), self._disk_count and not self._disk_count.done()
        with suppress(FileNotFoundError):  # it is being killed, and its scratch folder is gone
            if not is_counting and self._disk_meter.needs_count():
                self._disk_count = asyncio.create_task(self._count_disk(processes))
        if cap := caps.exceeded(processes, self.limits, self.shared_memory_bytes()):
            self.capped = cap
            self.send_kill()
        else:
            loop = asyncio.get_running_loop()
            self._watchdog = loop.call_later(caps.SAMPLE_INTERVAL_S, self._enforce_caps)

    async def _count_disk(self, processes: Sequence[str]) -> None:
        """Kill the program if its jail has written too much, or the disk has run full."""
        if excess := await asyncio.to_thread(self._disk_meter.count, processes):
            self._disk_excess = excess
            self.send_kill()

    async def _settle_disk(self) -> None:
        """Count what the program wrote last. If it was too much, make room for the other cells."""
        if self._disk_count:
            await self._disk_count
        # A count that found the disk short of room may have been made before the cap was passed.
        if self._disk_excess != "cap" and (self._disk_excess or self._disk_meter.needs_count()):
            await self._count_disk([])
        if self._disk_excess == "cap":
            self.capped = "disk_mb"
        if self._disk_excess:
            await self._disk_meter.make_room()

    async def _supervise(self) -> int:
        """Wait for the program to end, clean up, and return its exit code as a shell would."""
        try:
            await wait_for_exit(self.pid)
        finally:
            self.send_kill()  # the leader is not reaped yet, so its group's id cannot be reused
            groups, self._groups, self._has_ended = self._groups, [], True
            if self._watchdog:
                self._watchdog.cancel()
        await self.end_descendants()
        reaper.forget(*groups)
        with suppress(FileNotFoundError):  # its scratch folder may be gone already
            await self._settle_disk()
        if self._output and not self._output.is_closing():
            # With sandbox=none, a descendant that escaped may hold the pipe open for ever.
            asyncio.get_running_loop().call_later(DRAIN_TIMEOUT_S, self._output.close)
        code = self._popen.wait()
        if self.capped:  # it may have ended before it could be killed
            code = -signal.SIGKILL
        return code if code >= 0 else 128 - code


class NamespacedProcess(LocalProcess):
    """A program in a pid namespace, whose /proc and /dev are seen through its init process."""

    init_pid: int | None = None  # as the host sees it

    def processes(self) -> list[str]:
        try:
            processes = caps.list_processes(f"/proc/{self.init_pid}/root/proc")
        except OSError:
            return []  # the jail has just ended
        return [process for process in processes if not process.endswith("/1")]

    def shared_memory_bytes(self) -> int:
        try:
            dev = os.statvfs(f"/proc/{self.init_pid}/root/dev")
        except OSError:
            return 0
        return (dev.f_blocks - dev.f_bfree) * dev.f_frsize


class CappedOutput:
    """A program's output, of which only the start and the end are kept if it exceeds a size."""

    def __init__(self, size: int) -> None:
        self.half = size // 2
        self.head, self.tail, self.dropped = bytearray(), bytearray(), 0

    def add(self, chunk: bytes) -> bytes:
        """Add a chunk. Return the part of it that joins the start, and so is never dropped."""
        head = chunk[: self.half - len(self.head)]
        self.head += head
        self.tail += chunk[len(head) :]
        extra = max(0, len(self.tail) - self.half)
        del self.tail[:extra]
        self.dropped += extra
        return head

    def rest(self) -> bytes:
        """Return all that follows the start, with a notice if something was dropped."""
        if not self.dropped:
            return bytes(self.tail)
        room = 64  # for the notice
        notice = b"\n[%d bytes left out: limits.output_kb]\n" % (self.dropped + room)
        return notice + self.tail[room:]

    def text(self) -> str:
        return (self.head + self.rest()).decode(errors="replace")


def _signal_resetter() -> Callable[[], None] | None:
    """Return a function that keeps a new process from inheriting "ignore" for any signal.

    Return None if that is not needed, since a process starts faster without such a function.
    """
    ignored = [number for number in OFTEN_IGNORED if signal.getsignal(number) == signal.SIG_IGN]

    def reset() -> None:
        for number in ignored:
            signal.signal(number, signal.SIG_DFL)

    return reset if ignored else None


async def _chunks(stream: asyncio.StreamReader) -> AsyncIterator[bytes]:
    while chunk := await stream.read(65536):
        yield chunk


async def _masked(stream: asyncio.StreamReader) -> AsyncIterator[bytes]:
    """Yield a stream without secrets, holding back an end that may be the start of one."""
    starts = {secret[:size] for secret in credentials.spellings() for size in range(1, len(secret))}
    held = b""
    async for chunk in _chunks(stream):
        chunk = credentials.mask_bytes(held + chunk)
        held = max(filter(chunk.endswith, starts), key=len, default=b"")
        yield chunk.removesuffix(held)
    yield held


def with_ready_signal(argv: Sequence[str], ulimits: str) -> list[str]:
    """Wrap `argv` in a shell that sets the limits, and prints READY just before it runs `argv`.

    Without that signal, a jail that failed to start would look like a program's exit code.
    """
    exists = 'command -v "$1" >/dev/null || { echo "$1: no such program"; exit; }'
    return ["/bin/sh", "-c", f"{ulimits}; {exists}; printf '\\0' && exec \"$@\"", "sh", *argv]


async def wait_for_exit(pid: int) -> None:
    """Wait for any process to end, without reaping it."""
    try:
        handle = os.pidfd_open(pid)
    except (AttributeError, OSError):  # it is gone already, or this Python was built without it
        pause = 0.001
        while caps.stat_fields(f"/proc/{pid}")[:1] not in ([], [b"Z"]):
            await asyncio.sleep(pause := min(pause * 1.2, caps.SAMPLE_INTERVAL_S))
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
