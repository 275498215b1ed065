"""Run a task's `setup.sh` once with a network, and copy its result into each jail."""

import logging
import os
from collections.abc import Container, Hashable
from pathlib import Path
from typing import Literal, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from matrix import BadInput, Finished, Folder, Jail, JailSpec, Limits, Sandbox, Stage
from matrix.util import cache_claims, fs, live_files, paths
from matrix.util.text import printable

from . import mounts, task_files
from .registry_access import registry_access

log = logging.getLogger(__name__)

Part = Literal["workspace", "home"]  # the folders of a jail that outlast `setup.sh`

SETUP_TIMEOUT_S = 1800
MAX_TEXT_BYTES = 2**24  # a larger file is not searched for paths or credentials
SETUP_PATHS_FILE = "paths.json"


class SetupPaths(Struct, frozen=True):
    """Where `setup.sh` ran. Tools such as venv write those paths into the files that they make."""

    inside: dict[Part, str] = {}  # each part's path in that jail
    mentioned_in: dict[Part, list[str]] = {}  # the files and links that hold either path


class StartingState:
    """The files that an attempt starts with: a task's `workspace/`, or what `setup.sh` left."""

    def __init__(self, folder: Path, key: str, setup_paths: SetupPaths | None = None) -> None:
        self.folder = folder  # holds a subfolder for each part
        self._key = key  # a hash of the files, or of all that made them
        self._paths = setup_paths or SetupPaths()
        self._entries: dict[Part, list[task_files.FileEntry]] = (
            {part: task_files.listing(folder / part, ignored=()) for part in setup_paths.inside}
            if setup_paths
            else {"workspace": task_files.listing(folder / "workspace")}
        )

    @classmethod
    def after_setup(cls, result: Path) -> Self:
        """Read the folder that `run_setup_once` returned."""
        stored = (result / SETUP_PATHS_FILE).read_bytes()
        return cls(result, result.name, msgspec.json.decode(stored, type=SetupPaths))

    def identity(self, jail: Jail) -> Hashable:
        """Return a value that is equal for the states and jails whose workspaces start alike."""
        if not self._paths.mentioned_in.get("workspace"):
            return self._key
        return self._key, jail.workspace.inside, jail.home.inside

    async def copy_into(self, jail: Jail, part: Part, skip: Container[str] = ()) -> None:
        """Give a jail its own copy of a part, but for the paths in `skip`, which it has already."""
        if self._entries.get(part):
            await fs.in_thread_if_large(self.folder / part, lambda: self._copy(jail, part, skip))

    def _copy(self, jail: Jail, part: Part, skip: Container[str]) -> None:
        """Copy a part, and replace the paths of `setup.sh`'s jail in it by those of this jail."""
        targets = _parts(jail)
        entries = [entry for entry in self._entries[part] if entry.path not in skip]
        task_files.copy(self.folder / part, targets[part].host, entries)
        for name in [name for name in self._paths.mentioned_in.get(part, ()) if name not in skip]:
            path = targets[part].host / name
            content = _read_file_or_link(path)
            for moved, old in self._paths.inside.items():
                content = content.replace(os.fsencode(old), os.fsencode(targets[moved].inside))
            if path.is_symlink():
                path.unlink()
                path.symlink_to(os.fsdecode(content))
            else:
                path.write_bytes(content)


async def run_setup_once(
    folder: Path, key: str, sandbox: Sandbox, spec: JailSpec, limits: Limits
) -> Path:
    """Run the `setup.sh` in `folder`, unless its result is cached, and return the result's folder.

    `key` identifies the script and its inputs. The sandbox and its options are added to it here,
    since they decide what the script sees. Raises BadInput if the script fails.
    """
    result = paths.cache() / "setup" / f"{key}-{sandbox.cache_key}"
    cache_claims.claim(result)
    if not result.exists():
        log.info("%s: running setup.sh, once", folder.name)
        result.parent.mkdir(parents=True, exist_ok=True)
        # The jail's folders lie beside the result, so that they can be renamed into it.
        with Stage.temporary(sandbox, limits, "setup", inside=result.parent) as stage:
            jail = stage.jail(replace(spec, network=True))
            await StartingState(folder, key).copy_into(jail, "workspace")
            outputs = {part.inside: part.host for part in _parts(jail).values()}
            await run_script(folder / "setup.sh", jail, stage, spec, outputs)
            with task_files.create_folder(result) as draft:
                _move_parts(jail, draft)
    return result


async def run_script(
    script: Path, jail: Jail, stage: Stage, spec: JailSpec, outputs: dict[str, Path]
) -> None:
    """Run a script with the user's registry settings, and raise BadInput if it goes wrong.

    `outputs` are the folders that the agent will get, by their path in the jail.
    """
    normalized = stage.scratch / "setup.sh"
    normalized.write_bytes(task_files.normalize_script(script.read_bytes()))
    with registry_access(jail, stage.scratch, task_variables=spec.env) as credentials:
        argv = ["/bin/sh", "-e", jail.mount(normalized, "/setup.sh")]
        # The result is cached under the hashes of the mounts.
        async with live_files.unchanged(mounts.watched_among(spec.mounts.values())):
            finished = await jail.run(argv, timeout_s=SETUP_TIMEOUT_S)
    if finished.exit_code:
        raise BadInput(f"{script} {_describe_failure(finished, credentials)}")
    for inside, host in outputs.items():
        if credentials and (leaks := _files_containing(host, credentials)):
            raise BadInput(
                f"{script} left a registry or proxy credential in "
                f"{inside}/{leaks[0]}, where the agent could read it; have it remove that"
            )


def _describe_failure(finished: Finished, credentials: list[str]) -> str:
    if finished.capped:
        reason = f"went over limits.{finished.capped}"
    else:
        reason = "ran out of time" if finished.timed_out else f"exited with {finished.exit_code}"
    last_lines = "\n".join(finished.output.splitlines()[-15:])
    for credential in credentials:
        last_lines = last_lines.replace(credential, "***")
    return f"{reason}:\n{printable(last_lines)}"


def _move_parts(jail: Jail, target: Path) -> None:
    """Move a jail's workspace and home into `target`, with a record of where they were."""
    inside = {part: folder.inside for part, folder in _parts(jail).items()}
    mentioned_in = {}
    for part, folder in _parts(jail).items():
        mentioned_in[part] = _files_containing(folder.host, [*inside.values()])
        folder.host.rename(target / part)
    fs.write_json(target / SETUP_PATHS_FILE, SetupPaths(inside, mentioned_in))


def _parts(jail: Jail) -> dict[Part, Folder]:
    return {"workspace": jail.workspace, "home": jail.home}


def _files_containing(folder: Path, texts: list[str]) -> list[str]:
    """List the text files and links under `folder` that contain any of `texts`."""
    encoded = [os.fsencode(text) for text in texts]
    contents = ((name, _read_file_or_link(folder / name)) for name, _ in fs.walk(folder))
    return [
        name
        for name, content in contents
        if b"\0" not in content and any(text in content for text in encoded)
    ]


def _read_file_or_link(path: Path) -> bytes:
    if path.is_symlink():
        return os.fsencode(path.readlink())
    return fs.read_plain_file(path, MAX_TEXT_BYTES) or b""
