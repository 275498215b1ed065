"""Install a task's `dependencies/` once, for all the tasks that need the same packages.

The folder holds a `setup.sh` and the lock files that it reads. What the script writes to
`$DEPENDENCIES` is mounted read-only in each of the task's jails, so no cell has to copy it.
"""

import asyncio
import hashlib
import logging
import os
import stat
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from matrix import JailSpec, Limits, Sandbox, Stage
from matrix.util import cache_claims, fs, paths

from . import mounts, task_files
from .setup_script import run_script

log = logging.getLogger(__name__)

FOLDER = "dependencies"
STORE = "files"  # beside the results, which link to it
MOUNT, VARIABLE = "/dependencies", "DEPENDENCIES"


class Dependencies:
    """The `dependencies/` folder of one task."""

    def __init__(self, task_folder: Path) -> None:
        self.folder = task_folder / FOLDER
        self.digest = task_files.digest(self.folder, normalize_scripts=True)

    async def add_to(self, spec: JailSpec, sandbox: Sandbox, limits: Limits) -> JailSpec:
        """Return `spec` with the packages mounted. Install them first, unless they are cached."""
        hosts = {
            inside: (str(host), mounts.watch(host).digest) for inside, host in spec.mounts.items()
        }
        inputs = msgspec.json.encode((self.digest, spec.programs, hosts, spec.env), order="sorted")
        key = f"{hashlib.sha256(inputs).hexdigest()[:16]}-{sandbox.cache_key}"
        result = paths.cache() / FOLDER / key
        finished = result.with_name(f"{key}.finished")
        cache_claims.claim(result, lambda: _clean_up_after(finished))
        if not (finished.exists() and result.exists()):
            from filelock import AsyncFileLock  # slow to import, and most runs never need it

            result.parent.mkdir(parents=True, exist_ok=True)
            async with AsyncFileLock(result.with_name(f"{key}.lock"), run_in_executor=False):
                if not (finished.exists() and result.exists()):
                    finished.unlink(missing_ok=True)
                    await self._install(result, spec, sandbox, limits)
                    finished.touch()
        return replace(spec, mounts=spec.mounts | {MOUNT: result}, env=spec.env | {VARIABLE: MOUNT})

    async def _install(
        self, result: Path, spec: JailSpec, sandbox: Sandbox, limits: Limits
    ) -> None:
        """Run the script. It writes straight to `result`, since packages record their own path."""
        log.info("%s: installing its dependencies, once", self.folder.parent.name)
        fs.remove_tree(result)
        result.mkdir()
        try:
            with Stage.temporary(sandbox, limits, "setup", inside=result.parent) as stage:
                jail = stage.jail(replace(spec, network=True))
                task_files.copy(self.folder, jail.workspace.host)
                inside = jail.mount(result, MOUNT, writable=True)
                jail.setenv({VARIABLE: inside})
                await run_script(self.folder / "setup.sh", jail, stage, spec, {inside: result})
        except BaseException:
            fs.remove_tree(result)
            raise
        if sandbox.confines:  # otherwise a write to one result would reach the others
            await asyncio.to_thread(_link_equal_files, result, result.with_name(STORE))


def find(task_folder: Path) -> Dependencies | None:
    """Return a task's dependencies, if it has any."""
    return Dependencies(task_folder) if (task_folder / FOLDER / "setup.sh").is_file() else None


def _link_equal_files(result: Path, store: Path) -> None:
    """Store each content once, by hard links. Two versions of a lock file share most packages."""
    store.mkdir(exist_ok=True)
    for name, status in list(fs.walk(result)):
        # Python's bytecode holds only while its source keeps its own time.
        if not stat.S_ISREG(status.st_mode) or name.endswith(".py"):
            continue
        with suppress(OSError), (result / name).open("rb") as file:
            stored = store / f"{hashlib.file_digest(file, 'sha256').hexdigest()}-{status.st_mode:o}"
            if not stored.exists():
                os.link(result / name, stored)
            elif not stored.samefile(result / name):
                with fs.atomic_write(result / name) as link:
                    os.link(stored, link)


def _clean_up_after(finished: Path) -> None:
    """Remove the mark of a result that is gone, and the contents that no other result links to."""
    finished.unlink(missing_ok=True)
    for stored in finished.with_name(STORE).glob("*"):
        with suppress(FileNotFoundError):
            if stored.stat().st_nlink == 1:
                stored.unlink()
