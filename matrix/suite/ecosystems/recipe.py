"""Describe how a project's packages are installed and its tests are run, and read its manifests."""

from pathlib import Path

from msgspec import Struct

from matrix.suite.change import CannotRun
from matrix.util import fs

MAX_LOCK_BYTES = 2**26


class Runner(Struct, frozen=True):
    """A project's test runner."""

    oracle: str  # the last line of `oracle/run.sh`, which starts a runner of the kit
    command: str | None = None  # what the prompt tells the agent to run the tests with
    settings: tuple[str, ...] = ()  # patterns of its settings files, which the oracle restores
    more_tests: dict[str, bytes] = {}  # hidden files that the commit does not have, by path


class Environment(Struct, frozen=True):
    """What a project's tests need."""

    # The files of `dependencies/`. They hold nothing but what decides the packages, so that as
    # many commits as possible have the same.
    dependencies: dict[str, bytes] = {}
    setup: str = ""  # the task's own `setup.sh`, which connects the workspace with the packages
    requires: tuple[str, ...] = ()  # as in `task.yaml`
    env: dict[str, str] = {}  # as in `task.yaml`
    given: tuple[str, ...] = ()  # the files that the workspace gets from the commit, not its parent


def read_files(tree: Path, names: list[str]) -> dict[str, bytes]:
    """Read files of a tree by name. Links are left out, since they could lead anywhere."""
    contents = {name: fs.read_plain_file(tree / name, MAX_LOCK_BYTES) for name in names}
    return {name: content for name, content in contents.items() if content is not None}


def read_manifest(tree: Path, name: str) -> str:
    """Read a manifest or a lock file. A missing one is empty."""
    return read_files(tree, [name]).get(name, b"").decode("utf-8-sig", errors="replace")


def broken(name: str, error: Exception) -> CannotRun:
    """Return the error for a manifest or a lock file that cannot be parsed."""
    return CannotRun(f"has a broken {name}: {error}")
