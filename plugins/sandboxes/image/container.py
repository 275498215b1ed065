"""Run an image as a container, start programs in it, and count what they write."""

import asyncio
import json
import marshal
import math
import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

from matrix import JailError, Limits
from matrix.types.sandbox import MachineError
from matrix.util import images
from matrix.util.network.fence import Fence

from ..disk import ENTRY_BYTES, FULL_BYTES, DiskMeter, Excess
from ..process import NamespacedProcess, wait_for_exit

PYTHON = (sys.executable, "-I", "-S", "-X", "utf8")
HOLD, ENTER = (str(Path(__file__).with_name(name)) for name in ("hold.py", "enter.py"))


class Container:
    """An image with a writable layer on top, in namespaces that last until `close`."""

    pid: int  # of its init, as the host sees it
    enter: list[str]  # the command that runs another in its holder's namespaces
    upper: Path  # takes what is written to the image

    def __init__(self, image: images.Image, fence: Fence | None) -> None:
        folders = [str(images.store() / "jails"), str(images.layers_folder())]
        network = json.dumps(fence and [fence.argv, fence.resolv_conf.read_text("ascii")])
        self._holder = subprocess.Popen(
            images.in_user_namespace(*PYTHON, HOLD, network, *folders, *image.layers),
            env=os.environ | (fence.env if fence else {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        self._mounted_folders: list[Path] = []  # those that it can write to
        self.is_open = True
        self.mounted: set[tuple[str, str, bool]] = set()

    @classmethod
    async def start(cls, image: images.Image, fence: Fence | None) -> Self:
        """Start a container. Raises JailError if that fails."""
        container = cls(image, fence)
        holder = container._holder
        assert holder.stdout
        assert holder.stderr
        try:
            if not (line := await asyncio.to_thread(holder.stdout.readline)):
                reason = holder.stderr.read().decode(errors="replace").strip()
                raise JailError(f"the jail did not start: {reason}")
        except BaseException:
            await container.close()
            raise
        container.pid, holder_pid, upper = json.loads(line)
        namespaces = ["--user", "--mount", "--preserve-credentials", f"--target={holder_pid}"]
        container.enter, container.upper = [_find_nsenter(), *namespaces], Path(upper)
        return container

    @property
    def folders(self) -> list[Path]:
        """List all the host folders that it can write to."""
        return [self.upper, *self._mounted_folders]

    def check_holder(self) -> None:
        """Raise MachineError if the holder has ended. Nothing in the container can reach it."""
        if self.is_open and self._holder.poll() is not None:
            raise MachineError("the process that holds the jail was killed")

    def add_writable(self, host: Path) -> None:
        """Count a host folder toward `disk_mb`, and have its files given back to the user."""
        assert self._holder.stdin
        self._holder.stdin.write(json.dumps(str(host.absolute())).encode() + b"\n")
        self._mounted_folders.append(host)

    async def close(self) -> None:
        """End every process in the container, and remove what it wrote. Safe to repeat."""
        assert self._holder.stdin
        self.is_open = False
        self._holder.stdin.close()
        if self._holder.returncode is None:
            await wait_for_exit(self._holder.pid)
        self._holder.__exit__(None, None, None)


class ContainerProcess(NamespacedProcess):
    """A program in a container. The caps apply to all that runs there, together."""

    keeps_marker = True  # the reaper has nothing to do: the holder ends the container

    def __init__(
        self, container: Container, limits: Limits, meter: DiskMeter, *, ends_container: bool
    ) -> None:
        super().__init__(limits, meter)
        self._container, self._ends_container = container, ends_container
        self.init_pid = container.pid

    async def launch(self, request: dict[str, Any], fds: Sequence[int]) -> None:
        """Have `enter.py` carry out a request, and wait until the program starts."""
        with os.fdopen(os.memfd_create("request"), "w+b") as file:
            file.write(marshal.dumps(request | {"pid": self._container.pid}))
            file.seek(0)
            argv = [*self._container.enter, *PYTHON, ENTER, str(file.fileno())]
            self.spawn(argv, {}, [*fds, file.fileno()])
        try:
            await self.wait_until_ready()
        except BaseException:
            await self.kill()
            raise

    def send_kill(self) -> None:
        if not self._has_ended:
            is_over_cap = self.capped or self._disk_excess
            os.kill(self.pid, signal.SIGUSR1 if is_over_cap else signal.SIGTERM)

    async def end_descendants(self) -> None:
        if self._ends_container:
            await self._settle_disk()  # while there is still something to count
            await self._container.close()


class ContainerDiskMeter(DiskMeter):
    """The count of what a jail has written, in its host folders and in its open containers.

    It counts from inside a container's user namespace, where the files of every user can be seen.
    """

    def __init__(self, scratch: Path, folders: Sequence[Path], cap_mb: int) -> None:
        self._disks = {path.stat().st_dev: path for path in (scratch, images.store())}.values()
        self._containers: list[Container] = []
        super().__init__(scratch, folders, cap_mb)

    def add(self, container: Container) -> None:
        """Count what this container writes, until it is closed."""
        if self._containers:  # what the last one wrote to the image is gone, so the estimate is low
            self._counted_at = -math.inf
        self._containers = [*self._open_containers(), container]

    def count(self, processes: Sequence[str]) -> Excess | None:
        if not (containers := self._open_containers()):  # all the files are the user's again
            return super().count(processes)
        self._free_at_count, self._counted_at = self._free_bytes(), time.monotonic()
        folders = {str(path) for container in containers for path in container.folders}
        since = f"@{self._start_ns // 10**9}.{self._start_ns % 10**9:09}"
        find = ["find", *folders, "-newerct", since, "-printf", r"%D %i %b\n"]
        listing = subprocess.run([*containers[0].enter, *find], capture_output=True).stdout
        rows = [tuple(map(int, line.split())) for line in listing.splitlines()]
        rows += [(file.st_dev, file.st_ino, file.st_blocks) for file in _deleted_files(processes)]
        blocks = {(device, inode): count for device, inode, count in rows}
        self._used = sum(max(count * 512, ENTRY_BYTES) for count in blocks.values())
        if self._used > self._cap:
            return "cap"
        return "room" if self._used > self._allowed or self._was_full() else None

    async def make_room(self) -> None:
        """Delete files only once no container is left that could turn a folder into a link."""
        if not self._open_containers():
            await super().make_room()

    def _open_containers(self) -> list[Container]:
        return [container for container in self._containers if container.is_open]

    def _free_bytes(self) -> int:
        """Add up the room on the scratch disk and the store's. It is none if either is full."""
        disks = [os.statvfs(path) for path in self._disks]
        free = [
            disk.f_bavail * disk.f_frsize * bool(disk.f_favail or not disk.f_files)
            for disk in disks
        ]
        if min(free) >= FULL_BYTES:
            return sum(free)
        DiskMeter.last_full_ns = time.time_ns()
        return 0


@cache
def _find_nsenter() -> str:
    if not (nsenter := shutil.which("nsenter")):
        raise JailError("images need nsenter; run: sudo apt install util-linux")
    return nsenter


def _deleted_files(processes: Sequence[str]) -> Iterator[os.stat_result]:
    for process in processes:
        with suppress(OSError):  # it may end meanwhile
            for descriptor in Path(process, "fd").iterdir():
                status = descriptor.stat()
                if stat.S_ISREG(status.st_mode) and not status.st_nlink:
                    yield status
