"""Use a client that the user built or installed, which `client.path` names."""

import re
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from matrix.types.client import Installed
from matrix.util.cache import per_run
from matrix.util.errors import BadInput
from matrix.util.live_files import LiveFiles
from matrix.util.programs import base_python, check_shareable, fingerprint


@per_run
def own_build(path: str) -> Installed:
    """Describe the user's own executable, with the folder that it runs from if it is a script.

    Raise BadInput if it is no file, or if that folder would show the agent private files.
    """
    program = Path(path).expanduser().resolve()
    if not program.is_file():
        raise BadInput(f"client.path={path} is not a file; name the client's executable")
    root = check_shareable(build_root(program))
    files = LiveFiles([root], partial(fingerprint, root))
    return replace(describe_install(f"own-{files.digest}", root, program), live_files=(files,))


def describe_install(version: str, folder: Path, program: Path) -> Installed:
    """Return the `Installed` for a program in a folder. A Node.js script also needs `node`."""
    programs = ("node",) if _is_javascript(program) else ()
    return Installed(version, folder, programs, program=str(program.relative_to(folder)))


def _is_javascript(program: Path) -> bool:
    with program.open("rb") as file:
        return bool(re.match(rb"#!.*\bnode\b", file.readline(200)))


def build_root(program: Path) -> Path:
    """Return what to mount: a virtual environment, a whole Node project, or just the file."""
    if base_python(program.parent.parent):
        return program.parent.parent
    if not (_is_javascript(program) or program.suffix in (".js", ".mjs", ".cjs")):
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
