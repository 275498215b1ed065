"""Pass the untouched files of a large workspace on to the next trial, which copies only the rest.

The kernel changes a file's `ctime` with its content, mode, links or attributes, and no program can
set it back. So nothing that a trial has touched is passed on. A folder in which nothing was touched
is passed on whole, by one rename.

A file's inode number and birth time show whether it was passed on. If that depended on the file,
an agent could see which ones an earlier agent changed. So agents get a fixed set, whole or not at
all.

An overlay would be quicker. But in one that an ordinary user mounts, no program can rename a folder
of the starting state, so `git mv` would fail where it works in a copy.
"""

import itertools
import mmap
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Hashable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from matrix.util import fs

from .changes import Snapshot, stamp

MIN_ENTRIES = 1000  # fewer are copied in under a tenth of a second
SHARE_OF_FREE_DISK = 0.1  # the most that all spares may take together
CLOCK_TICK_S = 0.02  # longer than one step of the clock that the kernel takes file times from


class Spare(NamedTuple):
    """The files, links and folders that one trial has left for another."""

    key: Hashable  # identifies the starting state, and who may be given it
    folder: Path  # its workspace, stripped to `entries` and to folders
    entries: Snapshot
    size: int  # in bytes


_spares: list[Spare] = []
_folder_numbers = itertools.count()


async def keep(key: Hashable, workspace: Path, offered: Snapshot, *, all_or_none: bool) -> None:
    """Keep the entries that are still as in `offered` as a spare, if they are many and fit."""
    if len(offered) < MIN_ENTRIES or not _is_on_spares_disk(workspace):
        return
    size = sum(status.st_blocks for status in offered.values()) * 512
    room = shutil.disk_usage(workspace).free * SHARE_OF_FREE_DISK
    if size + sum(spare.size for spare in _spares) > room or not _ctime_shows_every_write():
        return
    folder = fs.folder_until_exit() / f"spare-{next(_folder_numbers)}"
    with suppress(OSError):  # as when the workspace was made read-only
        if untouched := await fs.in_thread(lambda: _strip(workspace, offered, all_or_none)):
            _spares.append(Spare(key, workspace.rename(folder), untouched, size))


def take(key: Hashable, workspace: Path) -> Spare | None:
    """Reserve a spare for a workspace, if there is one."""
    spare = next((spare for spare in _spares if spare.key == key), None)
    if spare is None or not _is_on_spares_disk(workspace):
        return None
    _spares.remove(spare)
    return spare


def move_in(spare: Spare, workspace: Path) -> None:
    """Move a spare's entries into a workspace that has all others, and forget who read them."""
    with fs.descriptor(spare.folder) as old, fs.descriptor(workspace) as new:
        for path, status in spare.entries.items():
            if _parent(path) not in spare.entries:
                os.rename(path, path, src_dir_fd=old, dst_dir_fd=new)
            times = status.st_atime_ns, status.st_mtime_ns
            os.utime(path, ns=times, dir_fd=new, follow_symlinks=False)
    fs.remove_tree(spare.folder)


def _strip(workspace: Path, offered: Snapshot, all_or_none: bool) -> Snapshot:
    """Remove all but the untouched ones of `offered`, and return those. Folders stay, unlocked."""
    now = dict(fs.walk_unlocking(workspace, relock=ExitStack()))
    touched = offered.keys() ^ now.keys()
    touched.update(
        path for path in offered.keys() - touched if stamp(now[path]) != stamp(offered[path])
    )
    for path in list(touched):
        while path := _parent(path):
            touched.add(path)
    if all_or_none and not touched.isdisjoint(offered):
        # A new file, such as a cache, costs the folders alone. Which folder got it does not show.
        folders = {path for path, status in offered.items() if stat.S_ISDIR(status.st_mode)}
        if not touched.isdisjoint(offered.keys() - folders):
            return {}
        touched |= folders
    for path in touched & now.keys():
        if not stat.S_ISDIR(now[path].st_mode):
            (workspace / path).unlink()
    return {path: status for path, status in offered.items() if path not in touched}


def _parent(path: str) -> str:
    return path.rpartition("/")[0]


def _is_on_spares_disk(workspace: Path) -> bool:
    return workspace.parent.stat().st_dev == fs.folder_until_exit().stat().st_dev


@cache
def _ctime_shows_every_write() -> bool:
    """Tell whether the spares' disk notices a write through a memory map, which tmpfs does not."""
    with tempfile.TemporaryFile(dir=fs.folder_until_exit(), buffering=0) as file:
        file.write(b"a")
        with mmap.mmap(file.fileno(), 1) as mapped:
            before, content = os.fstat(file.fileno()), mapped[0]
            time.sleep(CLOCK_TICK_S)
            mapped[0] = content + 1
        return os.fstat(file.fileno()).st_ctime_ns != before.st_ctime_ns
