"""Hash the content of a task's mounts, which its digest leaves out.

Reading a large mount takes long. So the hash is cached under the status of all its entries, and a
later run only lists them. A copy or a fresh checkout is read once, and gets the same hash.
"""

import hashlib
import logging
import os
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from matrix.util import fs, live_files, paths
from matrix.util.cache import per_run
from matrix.util.live_files import LiveFiles

from .task_files import FileEntry

log = logging.getLogger(__name__)

SETTLED_S = 2  # a file that changed more recently could change again with the same timestamp
SLOW_BYTES = 2**30


def digest(mounts: Iterable[LiveFiles]) -> str | None:
    """Hash the files and folders that are mounted. Return None if there are none."""
    digests = [mount.digest for mount in mounts]
    return hashlib.sha256(" ".join(digests).encode()).hexdigest()[:16] if digests else None


def watch(host: Path) -> LiveFiles:
    """Return a mount with the hash that it had when this run first asked for it."""
    if host not in _watched():
        _watched()[host] = LiveFiles([host], partial(_digest_of, host))
    return _watched()[host]


def watched_among(hosts: Iterable[Path]) -> list[LiveFiles]:
    """Return those of a jail's mounts that a task has named. matrix itself built the others."""
    return [_watched()[host] for host in hosts if host in _watched()]


@per_run
def _watched() -> dict[Path, LiveFiles]:
    return {}


def _digest_of(host: Path) -> str:
    """Hash the names, contents and link targets of one mount, or take that from the cache."""
    settled_before = time.time() - SETTLED_S
    listed = sorted(FileEntry(*entry) for entry in live_files.walk(host))
    # Git keeps no empty folder, and a socket or a device has no content.
    entries = [entry for entry in listed if entry.is_file or entry.is_link]
    stamps = [(path, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in entries]
    cached = paths.cache() / "mounts" / hashlib.sha256(ascii((host, stamps)).encode()).hexdigest()
    if cached.is_symlink():
        return str(cached.readlink())
    if (size := sum(entry.status.st_size for entry in entries)) > SLOW_BYTES:
        log.info("reading the %.0f GiB in %s once, to notice if they change", size / 2**30, host)
    total = hashlib.sha256()
    for entry in entries:
        total.update(os.fsencode(entry.path) + b"\0" + _content_hash(host / entry.path, entry))
    if all(entry.status.st_ctime < settled_before for entry in entries):
        cached.parent.mkdir(parents=True, exist_ok=True)
        with fs.atomic_write(cached) as draft:
            draft.symlink_to(total.hexdigest())  # unlike a file, a link is never half written
    return total.hexdigest()


def _content_hash(path: Path, entry: FileEntry) -> bytes:
    try:
        if entry.is_link:
            return b"->" + os.fsencode(path.readlink()) + b"\0"
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest() + bytes(entry.is_executable)
    except OSError:  # no jail can read it either
        return b"\0"
