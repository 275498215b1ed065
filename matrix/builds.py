"""Describes a client's files as they lie on this machine, above all a user's own build."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from matrix import folders
from matrix.errors import BadInput
from matrix.memo import per_run
from matrix.types.client import Installed

NOT_PART_OF_A_BUILD = {".git", "__pycache__"}


@per_run
def own_build(path: str) -> Installed:
    """The user's own executable, with the folder that it runs from if it is a script."""
    program = Path(path).expanduser().resolve()
    if not program.is_file():
        raise BadInput(f"client.path={path} is not a file; name the client's executable")
    root = shareable(_home_of(program))
    return described(f"own-{fingerprint(root)}", root, program)


def shareable(path: Path) -> Path:
    """The path, unless showing it to the agent would show the user's home, results or oracles."""
    private = [Path.home().resolve(), folders.results(), *folders.searched("battery")]
    for folder in private:
        if folder.is_relative_to(path.resolve()):
            raise BadInput(f"{path} would show the agent {folder}; give the client its own folder")
    return path


def fingerprint(*roots: Path) -> str:
    """A short hash that changes when any file under the roots does."""
    digest = hashlib.sha256()
    for root in roots:
        for file in _files(root):
            facts = file.stat() if file.exists() else file.lstat()
            digest.update(ascii((file.name, facts.st_size, facts.st_mtime_ns)).encode())
    return digest.hexdigest()[:12]


def base_python(environment: Path) -> Path | None:
    """The installation that a virtual environment borrows its interpreter from."""
    if not (environment / "pyvenv.cfg").is_file():
        return None
    return (environment / "bin/python").resolve().parents[1]


def described(version: str, folder: Path, program: Path) -> Installed:
    needs = ("node",) if _is_javascript(program) else ()
    return Installed(version, folder, needs, program=str(program.relative_to(folder)))


def _is_javascript(program: Path) -> bool:
    with program.open("rb") as file:
        return bool(re.match(rb"#!.*\bnode\b", file.readline(200)))


def _home_of(program: Path) -> Path:
    """A virtual environment, a Node project with all its packages, or just the file."""
    if base_python(program.parent.parent):
        return program.parent.parent
    if not _is_javascript(program):
        return program
    if "node_modules" in program.parts:
        return Path(*program.parts[: program.parts.index("node_modules")])
    home = Path.home().resolve()
    projects = [
        folder
        for folder in program.parents
        if (folder / "package.json").is_file() and not home.is_relative_to(folder)
    ]
    return projects[-1] if projects else program


def _files(root: Path) -> Iterator[Path]:
    if root.is_file():
        yield root
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(set(subfolders) - NOT_PART_OF_A_BUILD)
        yield from (Path(folder, name) for name in sorted(names))
