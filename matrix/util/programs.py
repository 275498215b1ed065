"""Find programs on the host, and the host's files that a jail needs to run them."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec import Struct

from matrix.util import live_files, paths
from matrix.util.errors import BadInput

SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin")
# Searched after the PATH, since version managers are often set up for interactive shells only.
FOLDERS_IN_HOME = (
    ".pyenv/shims",
    ".nvm/versions/node/*/bin",
    ".cargo/bin",
    "miniforge3/bin",
    "miniconda3/bin",
    "anaconda3/bin",
    "micromamba/bin",
    ".local/bin",
)
NOT_FINGERPRINTED = {".git", "__pycache__"}


class Program(Struct, frozen=True):
    """A host program, with what it needs in order to run in a jail."""

    file: Path  # its folder goes on the PATH
    mounts: tuple[Path, ...]  # each is mounted at its host path
    interpreters: tuple["Program", ...] = ()  # what its `#!/usr/bin/env` line looks for on the PATH


@cache
def find(name: str) -> Program:
    """Find a program on the PATH, or where version managers put it. Raises BadInput if missing."""
    file = shutil.which(name) or shutil.which(name, path=os.pathsep.join(_folders_off_path()))
    if not file:
        raise BadInput(f"the program {name!r} is needed but not installed, or not on the PATH")
    return _describe(_resolve_shim(Path(file).absolute()))


def check_installed(*names: str) -> tuple[str, ...]:
    """Check that these programs are installed, and return their names."""
    for name in names:
        find(name)
    return names


@cache
def python() -> Program:
    """Return the python3 of every jail: the system's if it is 3.11+ with venv, or else ours."""
    system = Path("/usr/bin/python3")
    version = system.resolve().name
    recent = re.fullmatch(r"python3\.(1[1-9]|[2-9]\d)", version)
    if recent and any(Path(f"/usr/{lib}/{version}/ensurepip").is_dir() for lib in ("lib", "lib64")):
        return Program(system, ())
    ours = Path(sys.executable).resolve()
    alias = ours.with_name("python3")
    return _describe(alias if alias.resolve() == ours else ours)


def base_python(environment: Path) -> Path | None:
    """Return the installation that a virtual environment was made from. None if it is no venv."""
    if not (environment / "pyvenv.cfg").is_file():
        return None
    return (environment / "bin/python").resolve().parents[1]


def check_shareable(path: Path) -> Path:
    """Check that mounting `path` shows the agent no home, results or oracles, and return it."""
    private = [Path.home().resolve(), paths.results(), *paths.searched("battery")]
    for folder in private:
        if folder.is_relative_to(path.resolve()):
            raise BadInput(f"{path} would show the agent {folder}; give the client its own folder")
    return path


def fingerprint(*roots: Path) -> str:
    """Hash the name, size and time of each file under `roots`, to notice when a build changes."""
    digest = hashlib.sha256()
    for root in roots:
        for file in _files_under(root):
            status = file.stat() if file.exists() else file.lstat()
            digest.update(ascii((file.name, status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()[:12]


def fingerprint_command(name: str) -> str:
    """Fingerprint the executable that a command names, which an upgrade replaces."""
    try:
        return fingerprint(find(name).file.resolve())
    except BadInput:  # whatever runs it will say that it is missing
        return ""


def _folders_off_path() -> Iterator[str]:
    """Yield the further folders to search, with the newest version of a tool first."""
    yield str(Path(sys.executable).parent)
    for pattern in FOLDERS_IN_HOME:
        yield from map(str, sorted(Path.home().glob(pattern), key=_version_key, reverse=True))


def _version_key(path: Path) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", str(path))]


def _resolve_shim(file: Path) -> Path:
    """Ask a version manager which program its shim runs. A shim would need the user's home."""
    rustup = file.with_name("rustup")
    if file.parent.name == "shims":
        root = file.parent.parent
        name = root.name.lstrip(".")  # pyenv, rbenv, nodenv, asdf, mise
        manager = shutil.which(name, path=root / "bin") or shutil.which(name)
    elif file.name != "rustup" and rustup.exists() and file.samefile(rustup):
        manager = str(rustup)
    else:
        manager = None
    if not manager:
        return file
    # By default a manager looks for its versions in the home, but it may be installed elsewhere.
    env = {f"{Path(manager).name.upper()}_ROOT": str(file.parent.parent), **os.environ}
    which = subprocess.run([manager, "which", file.name], capture_output=True, text=True, env=env)
    if which.returncode:
        reason = which.stderr.strip().partition("\n")[0]
        raise BadInput(f"the program {file.name!r} is needed, but {file} leads nowhere: {reason}")
    return Path(which.stdout.strip())


def _describe(file: Path) -> Program:
    """Work out what a program needs, by following its links and its `#!` line."""
    mounts = [_installation(path) for path in _link_chain(file)]
    interpreters: tuple[Program, ...] = ()
    interpreter, *arguments = _shebang(file) or [""]
    if interpreter.endswith("/env"):
        name = next((word for word in arguments if word[0] != "-" and "=" not in word), "sh")
        sibling = file.with_name(name)
        interpreters = (_describe(sibling) if sibling.exists() and sibling != file else find(name),)
    elif interpreter and Path(interpreter).exists():
        mounts += _describe(Path(interpreter)).mounts
    return Program(file, tuple(dict.fromkeys(mounts)), interpreters)


def _link_chain(file: Path) -> Iterator[Path]:
    """Yield each path on the way from `file` to the real file."""
    yield file
    while file.is_symlink():
        file = Path(os.path.normpath(file.parent.resolve() / file.readlink()))
        yield file


def _shebang(file: Path) -> list[str]:
    with suppress(OSError), file.open("rb") as script:
        if script.read(2) == b"#!":
            return os.fsdecode(script.readline(256)).split()
    return []


def _installation(file: Path) -> Path:
    """Return the folder that a program is installed in, or only the file if that is personal."""
    if "node_modules" in file.parts:
        return Path(*file.parts[: file.parts.index("node_modules") + 1])
    prefix = file.parent.parent
    is_prefix = file.parent.name in ("bin", "sbin") and (prefix / "lib").is_dir()
    personal = (Path.home() / ".local", Path.cwd())
    is_personal = any(folder.resolve().is_relative_to(prefix.resolve()) for folder in personal)
    return prefix if is_prefix and not is_personal else file


def _files_under(root: Path) -> Iterator[Path]:
    if root.is_file():
        yield root
    own_folders = live_files.written_by_matrix()
    for folder, subfolders, names in os.walk(root):
        kept = set(subfolders) - NOT_FINGERPRINTED
        subfolders[:] = sorted(name for name in kept if f"{folder}/{name}" not in own_folders)
        yield from (Path(folder, name) for name in sorted(names))
