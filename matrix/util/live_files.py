"""Notice when files change that cells read where they lie, such as mounts or the user's own agent.

Their hash is taken as a run starts. After that, each use only lists them, since a write changes a
file's status even if it is undone. They are hashed again only if that happens.
"""

import asyncio
import os
import stat
import tempfile
import threading
from collections.abc import AsyncIterator, Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from matrix.util import paths
from matrix.util.errors import BadInput

# These differ between two checkouts of the same files.
IGNORED = {".git", "__pycache__", ".DS_Store", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
REMEDY = "`matrix resume` says how to go on"


class FilesChanged(BadInput):
    """Files are not as they were when the run began, or were written to while in use."""


class LiveFiles:
    """Files and folders of the host of which a sweep keeps no copy.

    `read_digest` hashes them as they are now. `digest` is what it must give, by default what it
    gives at first. `remedy` is what to tell the user after a change.
    """

    def __init__(
        self,
        roots: Iterable[Path],
        read_digest: Callable[[], str],
        digest: str | None = None,
        remedy: str = REMEDY,
    ) -> None:
        self.roots, self.digest = list(roots), digest or read_digest()
        self._read_digest, self._remedy = read_digest, remedy
        self._lock = threading.Lock()
        self._status: int | None = None  # at which they last had `digest`, unless that is stale
        self._has_changed = False

    def begin_use(self) -> int:
        """Return the status to pass to `end_use`. Raise FilesChanged if the content has changed."""
        with self._lock:
            if self._status is None and not self._has_changed:
                status = self._read_status()  # first, so that a write during the hash shows later
                with suppress(OSError, BadInput):
                    self._status = status if self._read_digest() == self.digest else None
                self._has_changed = self._status is None
            if self._status is not None:
                return self._status
        raise FilesChanged(
            f"{self._names} has changed, and old and new results must not be mixed. {self._remedy}"
        )

    def end_use(self, status: int) -> None:
        """Raise FilesChanged if anything was written since `begin_use` returned `status`."""
        if self._read_status() != status:
            with self._lock:
                if self._status == status:
                    self._status = None
            raise FilesChanged(f"{self._names} was written to while it was in use")

    @property
    def _names(self) -> str:
        return " or ".join(map(str, self.roots))

    def _read_status(self) -> int:
        return hash(tuple(_stamp(*entry) for root in self.roots for entry in walk(root)))


@asynccontextmanager
async def unchanged(used: Sequence[LiveFiles]) -> AsyncIterator[None]:
    """Raise FilesChanged, before or after the block, unless it sees the files as the run began."""
    statuses = [await asyncio.to_thread(files.begin_use) for files in used]
    yield
    for files, status in zip(used, statuses, strict=True):
        await asyncio.to_thread(files.end_use, status)


def walk(root: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the relative path and status of `root` and all under it, in a fixed order.

    That leaves out `IGNORED`, and the folders that matrix itself writes to, which no jail shows.
    """
    own_folders = written_by_matrix()
    with suppress(OSError):
        yield "", root.stat()
    pending = [""]
    while pending:
        folder = pending.pop()
        with suppress(OSError), os.scandir(f"{root}/{folder}") as listing:
            for entry in sorted(listing, key=lambda entry: entry.name):
                if entry.name not in IGNORED and entry.path not in own_folders:
                    yield folder + entry.name, entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(f"{folder}{entry.name}/")


def _stamp(path: str, status: os.stat_result) -> Hashable:
    """Return what a write changes in an entry of a listing."""
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
        return path  # a folder's times change with a new `__pycache__`, and a pipe's with its use
    # Each further hard link changes the ctime, and package managers make many.
    ctime = status.st_ctime_ns if status.st_nlink == 1 else None
    return path, status.st_ino, status.st_size, status.st_mtime_ns, ctime


def written_by_matrix() -> set[str]:
    """Return the folders that every run changes: the results, the cache and the temporary one."""
    return {str(paths.results()), str(paths.cache()), os.path.realpath(tempfile.gettempdir())}
