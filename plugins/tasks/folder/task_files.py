"""List, hash and copy the files of a task."""

import codecs
import hashlib
import io
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from matrix.util import fs

IGNORED = {"__pycache__", ".DS_Store", ".pytest_cache", ".mypy_cache", ".ruff_cache"}


class FileEntry(NamedTuple):
    """A file, link or folder in a listing."""

    path: str  # relative to the listed folder
    status: os.stat_result

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.status.st_mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.status.st_mode)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.status.st_mode)

    @property
    def is_executable(self) -> bool:
        return self.is_file and bool(self.status.st_mode & stat.S_IXUSR)


def listing(folder: Path, ignored: Iterable[str] = IGNORED) -> list[FileEntry]:
    """List all under a folder but the `ignored` names, sorted. A missing folder is empty.

    Pipes and sockets are left out, since no copy of the folder has them.
    """
    names = set(ignored)
    entries = (FileEntry(*entry) for entry in fs.walk(folder))
    copied = (entry for entry in entries if entry.is_file or entry.is_folder or entry.is_link)
    return sorted(entry for entry in copied if names.isdisjoint(entry.path.split("/")))


def normalize_script(content: bytes) -> bytes:
    """Remove the BOM and the carriage returns of a Windows editor, which sh cannot read."""
    return content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")


def digest(folder: Path, *, normalize_scripts: bool = False, without: str = "") -> str:
    """Hash the names, contents, link targets and executable bits under a folder.

    Stored results name their task by this hash, so the method must not change.
    """
    total = hashlib.sha256()
    for entry in listing(folder):
        path = folder / entry.path
        if entry.path == without:
            continue
        total.update(os.fsencode(entry.path) + b"\0")
        if entry.is_link:
            total.update(b"->" + os.fsencode(path.readlink()) + b"\0")
        elif entry.is_file and normalize_scripts and path.suffix == ".sh":
            total.update(hashlib.sha256(normalize_script(path.read_bytes())).digest())
        elif entry.is_file:
            with path.open("rb") as file:
                content_hash = hashlib.file_digest(file, "sha256").digest()
            total.update(content_hash + bytes(entry.is_executable))
    return total.hexdigest()


def copy(source: Path, target: Path, entries: Iterable[FileEntry] | None = None) -> None:
    """Copy a folder, or these entries of it. Links and times are kept, and all is writable."""
    target.mkdir(parents=True, exist_ok=True)
    for entry in listing(source) if entries is None else entries:
        if entry.is_folder:
            (target / entry.path).mkdir()
        elif entry.is_link:
            (target / entry.path).symlink_to((source / entry.path).readlink())
        elif entry.is_file:
            _copy_file(f"{source}/{entry.path}", f"{target}/{entry.path}", entry)


@contextmanager
def create_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty draft that atomically becomes `folder`, whose name is a hash of its content.

    Another process may make the same folder meanwhile. Its copy then stands.
    """
    try:
        with fs.atomic_write(folder) as draft:
            draft.mkdir(parents=True)
            yield draft
    except OSError:
        if not folder.is_dir():
            raise


def _copy_file(source: str, target: str, entry: FileEntry) -> None:
    # With `Path` and `shutil.copyfile`, copying a repository would take twice as long.
    with io.FileIO(source) as reader, io.BufferedWriter(io.FileIO(target, "w")) as writer:
        shutil.copyfileobj(reader, writer)
    os.utime(target, ns=(entry.status.st_atime_ns, entry.status.st_mtime_ns))
    if entry.is_executable:
        Path(target).chmod(0o755)
