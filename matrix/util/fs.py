"""Write files so that they survive a crash, and safely handle folders that an agent changed.

Such a folder may hold links, pipes, unreadable entries and very deep trees. So the functions for
it never follow a link, open a pipe or use recursion.
"""

import asyncio
import atexit
import errno
import fcntl
import itertools
import os
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import TypeVar

import msgspec

from matrix.util.cache import per_run

T = TypeVar("T")

LONGEST_PATH = 2048  # in bytes; `walk` does not enter deeper folders
MOST_SYNCS = 2000  # each can take milliseconds, so for more files it is quicker to sync the disks
LARGE_ENTRIES, LARGE_BYTES = 300, 2**21  # a folder with this many of either is large


@contextmanager
def atomic_write(path: Path, *, durable: bool = False) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` once the block has made a file or folder.

    Readers see all of the old content or all of the new. An error leaves `path` as it was.
    With `durable`, that also holds after a power cut.
    """
    temporary = path.with_name(f".{path.name[:50]}.{os.urandom(4).hex()}")
    try:
        yield temporary
        if durable:
            sync_trees([temporary])
        temporary.replace(path)
        if durable:
            sync(path.parent)
    except BaseException:
        remove_tree(temporary)
        raise


def write_json(path: Path, record: object) -> None:
    """Write one JSON file atomically."""
    with atomic_write(path) as temporary:
        temporary.write_bytes(msgspec.json.encode(record))


def sync(path: Path) -> None:
    """Wait until a file's content, or a folder's list of names, is on the disk."""
    with descriptor(path) as file:
        try:
            os.fsync(file)
        except OSError as error:
            if error.errno != errno.EINVAL:  # some file systems cannot sync a folder
                raise


def sync_trees(roots: Iterable[Path]) -> None:
    """Sync files or folders, with all that they hold and with their own names."""
    paths: dict[Path, None] = {}
    for root in roots:
        for name, status in walk(root):
            if stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode):
                paths[root / name] = None
        paths |= dict.fromkeys([root, root.parent])
    if len(paths) > MOST_SYNCS:
        os.sync()
        return
    # Starting all the writes first lets the file system commit them together.
    for path in paths:
        with suppress(FileNotFoundError), descriptor(path) as file:
            os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
    for path in paths:
        with suppress(FileNotFoundError):
            sync(path)


@contextmanager
def temporary_folder(inside: Path | None = None, prefix: str = "matrix-tmp-") -> Iterator[Path]:
    """Yield a private folder, and remove it afterwards. Also remove those of killed processes.

    A folder is locked while it is in use, and the kernel drops that lock when its process dies.
    """
    parent = inside or Path(tempfile.gettempdir())
    _remove_abandoned(parent, prefix)
    while True:
        folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
        with suppress(FileNotFoundError):
            lock = os.open(folder, os.O_RDONLY)
            with suppress(OSError):  # NFS cannot lock a folder, so there none counts as abandoned
                fcntl.flock(lock, fcntl.LOCK_SH)
            if folder.exists():  # else another process removed it before it was locked
                break
            os.close(lock)
    try:
        yield folder
    finally:
        remove_tree(folder)
        os.close(lock)


@cache
def folder_until_exit() -> Path:
    """Return a temporary folder that this process keeps until it exits."""
    until_exit = ExitStack()
    atexit.register(until_exit.close)
    return until_exit.enter_context(temporary_folder())


@per_run
def _remove_abandoned(parent: Path, prefix: str) -> None:
    for folder in parent.glob(f"{prefix}*"):
        with suppress(OSError), descriptor(folder, os.O_DIRECTORY | os.O_NOFOLLOW) as lock:
            if os.fstat(lock).st_uid == os.geteuid():
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                remove_tree(folder)


@contextmanager
def descriptor(path: Path, flags: int = 0) -> Iterator[int]:
    """Open a file or folder for reading, and yield its descriptor."""
    opened = os.open(path, os.O_RDONLY | flags)
    try:
        yield opened
    finally:
        os.close(opened)


def append_json_line(path: Path, record: object) -> None:
    """Append one line of JSON, first removing a partial line left by a kill or a full disk."""
    with path.open("a+b") as file:
        if (size := file.tell()) and os.pread(file.fileno(), 1, size - 1) != b"\n":
            file.truncate(path.read_bytes().rfind(b"\n") + 1)
        file.write(msgspec.json.encode(record) + b"\n")


def read_json_lines(path: Path, decoder: msgspec.json.Decoder[T]) -> list[T]:
    """Decode every complete line. A missing file has none."""
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return []
    return decoder.decode_lines(data[: data.rfind(b"\n") + 1])


def is_full_disk(error: BaseException) -> bool:
    """Tell whether an error means that the disk or the user's quota is full."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def walk(root: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Yield each entry's relative path and `lstat`, a folder before its contents."""
    pending = [""]
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(f"{root}/{folder}") as listing:
                for entry in listing:
                    path, status = folder + entry.name, entry.stat(follow_symlinks=False)
                    yield path, status
                    if stat.S_ISDIR(status.st_mode) and len(os.fsencode(path)) < LONGEST_PATH:
                        pending.append(f"{path}/")
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            continue


def walk_unlocking(root: Path, relock: ExitStack) -> Iterator[tuple[str, os.stat_result]]:
    """Walk a tree, and give the owner full access to each folder until `relock` is closed."""
    for path, status in walk(root):
        if stat.S_ISDIR(status.st_mode) and ~status.st_mode & stat.S_IRWXU:
            (root / path).chmod(stat.S_IRWXU)
            relock.callback((root / path).chmod, stat.S_IMODE(status.st_mode))
        yield path, status


def plain_files(root: Path) -> list[str]:
    """List the relative paths of the regular files below a folder."""
    return [name for name, status in walk(root) if stat.S_ISREG(status.st_mode)]


def read_plain_file(path: Path | str, max_bytes: int) -> bytes | None:
    """Read a regular file of at most `max_bytes`. Return None for anything else."""
    try:
        status = os.lstat(path)
        if not stat.S_ISREG(status.st_mode) or status.st_size > max_bytes:
            return None
        with os.fdopen(os.open(path, os.O_NOFOLLOW | os.O_NONBLOCK), "rb", 0) as file:
            return file.read(status.st_size)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None


def clear_path(root: Path, relative: str) -> Path:
    """Make the parent folders of `root/relative`, remove whatever is in the way, and return it.

    Writing to the returned path then follows no link that an agent left there.
    """
    *folders, name = relative.split("/")
    if {"", ".", ".."} & {*folders, name}:
        raise ValueError(f"{relative!r} would lie outside {root}")
    for folder in folders:
        root /= folder
        if root.is_symlink() or not root.is_dir():
            remove_tree(root)
            root.mkdir()
        elif not os.access(root, os.W_OK | os.X_OK):
            root.chmod(0o755)
    remove_tree(root / name)
    return root / name


def remove_tree(path: Path) -> None:
    """Remove a file, link or folder if it exists, even if it is unreadable or very deep."""
    try:
        os.unlink(path)  # noqa: PTH108
    except (FileNotFoundError, NotADirectoryError):
        return
    except (IsADirectoryError, PermissionError):
        _remove_folder(str(path))


def _remove_folder(root: str) -> None:
    pending = [root]
    while pending:
        folder = pending[-1]
        with suppress(OSError):
            os.rmdir(folder)  # noqa: PTH106
            pending.pop()
            continue
        os.chmod(folder, 0o700)  # noqa: PTH101
        with os.scandir(folder) as listing:
            entries = list(listing)
        if not entries:
            os.rmdir(pending.pop())  # noqa: PTH106 (fails again, this time with its reason)
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                os.unlink(entry)  # noqa: PTH108
            elif len(os.fsencode(entry.path)) - len(os.fsencode(root)) < LONGEST_PATH:
                pending.append(entry.path)
            else:  # move it up, before its path gets too long for the system
                os.chmod(entry, 0o700)  # noqa: PTH101
                pending.append(f"{root}/{os.urandom(8).hex()}")
                os.rename(entry, pending[-1])  # noqa: PTH104


async def in_thread_if_large(folder: Path, work: Callable[[], T]) -> T:
    """Call `work`, in a thread if the folder is large, so that other cells are not held up."""
    sizes = [status.st_size for _, status in itertools.islice(walk(folder), LARGE_ENTRIES)]
    if len(sizes) < LARGE_ENTRIES and sum(sizes) < LARGE_BYTES:
        return work()
    return await in_thread(work)


async def in_thread(work: Callable[[], T]) -> T:
    """Call `work`, which handles many files, in a thread, once all earlier such work is done.

    Two such threads would pass Python's lock back and forth at each file, and take twice as long
    as one after the other.
    """
    async with _file_work_lock(asyncio.get_running_loop()):
        return await asyncio.to_thread(work)


@lru_cache(maxsize=1)
def _file_work_lock(loop: asyncio.AbstractEventLoop) -> asyncio.Lock:
    return asyncio.Lock()
