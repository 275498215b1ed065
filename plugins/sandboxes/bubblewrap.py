"""Run each program in Linux namespaces of its own, made by bubblewrap. This is the default."""

import os
import re
import shutil
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from matrix import BadInput, Folder, Jail, JailError, JailSpec, Limits, Sandbox
from matrix.util import programs

from . import caps, mounts, reaper
from .jail import LocalJail
from .mounts import Mount
from .process import LocalProcess, NamespacedProcess, wait_for_exit, with_ready_signal

if TYPE_CHECKING:
    from matrix.util.network.fence import Fence

GATEWAY_PORT = 18080
HOME = "/home/agent"
FALLBACK_BIN = "/opt/bin"  # last on the PATH, with a `python` for hosts that only have `python3`
ISOLATION = (
    *("--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"),
    *("--hostname", "bench", "--die-with-parent", "--new-session", "--unsetenv", reaper.MARKER),
    *("--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"),
)

# Binds the gateway's port inside the jail, sends that socket to matrix, and runs the program.
# matrix accepts connections on it from outside, so the jail needs no route to the host.
BIND_GATEWAY_PORT = f"""
import _signal, _socket, posix, sys
parent = _socket.socket(fileno=int(sys.argv[1]))
port = _socket.socket()
port.bind(("127.0.0.1", {GATEWAY_PORT}))
port.listen(128)
handle = port.fileno().to_bytes(4, sys.byteorder)
parent.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, handle)])
parent.close()
for ignored in (_signal.SIGPIPE, _signal.SIGXFSZ):
    _signal.signal(ignored, _signal.SIG_DFL)
posix.execv(sys.argv[2], sys.argv[2:])
"""


class Bubblewrap(Sandbox):
    """A jail with no network but the gateway, and an allow-list of files and variables.

    A task without an image sees these paths:

    - `/bench/runs-<tag>/project` is the workspace, and the working directory.
    - `/home/agent` and `/tmp` are writable. They are fresh for the agent, and again for the oracle.
    - `/usr`, `/bin` and `/lib` are the host's. They are read-only, as are the installations of
      required programs and the task's `mounts`.
    - `/etc` has a made-up `passwd`, `group` and `hosts`, and the host's alternatives, linker cache
      and Java settings. Clients also get its certificates.
    - `/dev` has the basic devices, and `/proc` has the jail's own processes.
    - `/oracle`, `/kit`, `/reply.txt` and `/result` exist only in the oracle's jail.

    Some things are masked wherever they lie inside a mounted folder: your home, the working
    directory, the temporary folder, the results, the cache, `./battery`, and matrix itself. So are
    an installation's `npmrc`, `pip.conf`, `.condarc` and other conda environments.

    Programs run as uid 1000 with no capabilities. Their variables are `HOME`, `PATH`, `TMPDIR`,
    `USER`, `LANG` and `TERM`, and those that the task and the client set. The gateway listens on
    the jail's own loopback, at `127.0.0.1:18080`.
    """

    name: ClassVar[str] = "bubblewrap"

    def check(self) -> None:
        _try_empty_jail()

    def jail(self, scratch: Path, workspace: str, limits: Limits, *, network: bool = False) -> Jail:
        return BubblewrapJail(scratch, workspace, limits, network)

    def image_jail(self, spec: JailSpec, scratch: Path, workspace: str, limits: Limits) -> Jail:
        from .image.jail import make_jail  # most runs never need it

        return make_jail(spec, scratch, workspace, limits)


class BubblewrapJail(LocalJail):
    """A jail whose paths and gateway address are the same in every cell."""

    url = f"http://127.0.0.1:{GATEWAY_PORT}"
    _fence: "Fence | None" = None

    def __init__(self, scratch: Path, workspace: str, limits: Limits, network: bool) -> None:
        self._mounts: dict[str, Mount] = {}  # by path inside
        self._installations: list[Path] = []
        super().__init__(scratch, workspace, limits)
        self.network = network
        self.workspace = Folder(self.host_workspace, f"/bench/{workspace}")
        if network:
            self._add(*mounts.etc(mounts.ETC_TLS + mounts.ETC_NETWORK))

    @cached_property
    def home(self) -> Folder:  # type: ignore[override]
        return Folder(self.host_home, HOME)

    def mount(self, host: Path, at: str, *, writable: bool = False) -> str:
        self._add(Mount(at, str(host), "--bind" if writable else "--ro-bind"))
        if writable:
            self._writable.append(host)
        return at

    def connect(self, fence: "Fence") -> None:
        self._fence = fence
        self._add(*mounts.etc(mounts.ETC_TLS))
        for at, host in (fence.files | {"/etc/resolv.conf": fence.resolv_conf}).items():
            self.mount(host, at)
        self.setenv(fence.variables)

    def mount_program(self, program: programs.Program) -> None:
        for path in program.mounts:
            if not any(map(path.is_relative_to, self._installations)) and not mounts.in_system(
                path
            ):
                self._installations.append(path)
                self._add(mounts.same_path(path) if path.is_file() else Mount(str(path), str(path)))

    async def start(self, argv: Sequence[str], *, gateway: bool = False) -> LocalProcess:
        process = BubblewrapProcess(self.limits, self.disk_meter)
        ulimits = caps.ulimit_commands(self.limits, threads=_kernel_counts_threads_per_jail())
        command = with_ready_signal(argv, ulimits)
        with ExitStack() as stack:
            fds = []
            if gateway:
                self._add(*mounts.etc(mounts.ETC_TLS))  # some HTTP clients need it even for http://
                outside, inside = map(stack.enter_context, socket.socketpair())
                fds = [inside.fileno()]
                python = str(programs.python().file)
                command = [python, "-I", "-S", "-c", BIND_GATEWAY_PORT, str(fds[0]), *command]
            await process.launch(self._bwrap_options(), command, fds, self._fence)
            if gateway:
                process.listener = socket.socket(fileno=socket.recv_fds(outside, 1, 1)[1][0])
                process.listener.set_inheritable(False)
        return process

    def _add(self, *added: Mount) -> None:
        self._mounts.update((mount.inside, mount) for mount in added)

    def _bwrap_options(self) -> list[str]:
        env = self.environment("/tmp", last_on_path=[FALLBACK_BIN])
        writable = {
            folder.inside: Mount(folder.inside, str(folder.host), "--bind")
            for folder in (self.workspace, self.home, Folder(self.host_tmp, "/tmp"))
        }
        return [
            *ISOLATION,
            *(["--share-net"] if self.network or self._fence else []),
            *mounts.arguments([*(_common_mounts() | writable | self._mounts).values()]),
            *("--remount-ro", "/", "--chdir", self.workspace.inside),
            *(word for variable in env.items() for word in ("--setenv", *variable)),
        ]


class BubblewrapProcess(NamespacedProcess):
    """A program under bubblewrap. The kernel ends its namespace when its init process ends."""

    keeps_marker = True

    async def launch(
        self, options: list[str], command: list[str], fds: list[int], fence: "Fence | None" = None
    ) -> None:
        """Run `command` under bwrap with `options`, pass it `fds`, and wait until it starts."""
        if "\0" in "".join(options):
            raise JailError("the jail did not start: a path or variable holds a NUL")
        # Options go through a pipe: bubblewrap waits for them, and `ps` inside does not show them.
        (options_in, options_out), (info_in, info_out) = os.pipe(), os.pipe()
        with os.fdopen(options_out, "wb") as to_bwrap, os.fdopen(info_in, "rb", 0) as info:
            try:
                argv = [_find_bwrap(), "--args", str(options_in), "--", *command]
                before, env = (fence.argv, fence.env) if fence else ([], {})
                self.spawn(
                    [*before, *argv],
                    env | {reaper.MARKER: reaper.OWNER},
                    [*fds, options_in, info_out],
                )
            finally:
                os.close(options_in)
                os.close(info_out)
            with suppress(BrokenPipeError), to_bwrap:
                to_bwrap.write(os.fsencode("\0".join([*options, "--info-fd", f"{info_out}\0"])))
            try:
                await self.wait_until_ready()
            except BaseException:
                self._read_init_pid(info.fileno())
                await self.kill()
                raise
            self._read_init_pid(info.fileno())

    async def end_descendants(self) -> None:
        if self.init_pid:
            await wait_for_exit(self.init_pid)

    def _read_init_pid(self, info_fd: int) -> None:
        """Read the pid without waiting: bubblewrap writes it before it lets init go on."""
        os.set_blocking(info_fd, False)
        with suppress(BlockingIOError):
            if match := re.search(rb'"child-pid": *(\d+)', os.read(info_fd, 4096)):
                self.init_pid = int(match[1])
                self.track_group(self.init_pid)


@cache
def _common_mounts() -> dict[str, Mount]:
    """Return the mounts that every jail has, by their path inside."""
    python = Mount(f"{FALLBACK_BIN}/python", str(programs.python().file), "--symlink")
    return {mount.inside: mount for mount in (*mounts.system(), *mounts.devices(), python)}


@cache
def _find_bwrap() -> str:
    if sys.platform != "linux":
        raise BadInput(
            "the jail needs Linux: run matrix in a Linux VM (such as Lima) or WSL2, "
            "with backend.url at your server"
        )
    if not (bwrap := shutil.which("bwrap")):
        raise BadInput("bubblewrap is not installed; run: sudo apt install bubblewrap")
    return bwrap


@cache
def _kernel_counts_threads_per_jail() -> bool:
    """Tell whether this is Linux 5.14 or later. Before, `ulimit -u` counted all of a user's."""
    return tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (5, 14)


@cache
def _try_empty_jail() -> None:
    system = mounts.arguments(mounts.system())
    argv = [_find_bwrap(), *ISOLATION, *system, "/bin/sh", "-c", ":"]
    result = subprocess.run(argv, capture_output=True, text=True, env={}, stdin=subprocess.DEVNULL)
    if result.returncode:
        reason = result.stderr.strip().partition("\n")[0]
        raise BadInput(f"bubblewrap cannot make a jail here ({reason}).\n{_remedy()}")


def _remedy() -> str:
    if caps.read_proc("/proc/sys/kernel/apparmor_restrict_unprivileged_userns").strip() == b"1":
        profile = f"abi <abi/4.0>, profile bwrap {_find_bwrap()} flags=(unconfined) {{ userns, }}"
        return (
            f"AppArmor blocks it; run: echo '{profile}' | sudo tee /etc/apparmor.d/bwrap "
            "&& sudo apparmor_parser -r /etc/apparmor.d/bwrap"
        )
    return (
        "Allow user namespaces: sudo sysctl user.max_user_namespaces=15000; in Docker, add "
        "--security-opt seccomp=unconfined --security-opt apparmor=unconfined "
        "--security-opt systempaths=unconfined. "
        "On Ubuntu, see AppArmor in docs/reference/jail.md."
    )
