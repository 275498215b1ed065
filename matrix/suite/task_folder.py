"""Write the files of a commit's task, but for its prompt and its list of tests.

The parent's files are the workspace, the commit's tests the oracle, and the rest the solution.
"""

import fnmatch
import posixpath
import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path

import yaml

from matrix.suite import ecosystems
from matrix.suite.change import CannotRun, Change, Unusable
from matrix.suite.ecosystems.recipe import Environment, Runner
from matrix.suite.repository import Commit
from matrix.util import fs
from matrix.util.text import read_text

ORIGIN = "# Made from commit {}.\n"
ORACLE_S = 600


def find_runner(change: Change, test_command: str | None) -> Runner:
    """Return the runner for the user's command, or else the project's own."""
    if test_command:
        return Runner(f'exec sh "$ORACLE_KIT/junit" {shlex.quote(test_command)}')
    ecosystem = ecosystems.detect(change)
    if runner := ecosystem and ecosystem.runner(change):
        return runner
    raise CannotRun(
        "has no tests for pytest, Jest, Vitest, node or Go\n"
        "Name its runner with --test-command CMD, a shell command that leaves JUnit XML in "
        "$JUNIT_DIR."
    )


def write(folder: Path, change: Change, runner: Runner, image: str | None) -> None:
    """Write the task into a new folder."""
    present = set(change.files)
    if present.isdisjoint(change.changed_tests):
        raise Unusable("adds or changes no test")
    ecosystem = None if image else ecosystems.detect(change)
    environment = ecosystem.environment(change) if ecosystem else Environment()
    settings = [name for glob in runner.settings for name in fnmatch.filter(change.files, glob)]
    hidden = {*change.test_files, *settings}.difference(change.fix)
    shutil.copytree(change.before, folder / "workspace", symlinks=True)
    for name in environment.given:
        fs.remove_tree(folder / "workspace" / name)
    copy_files(environment.given, change.after, folder / "workspace")
    copy_files(hidden, change.after, folder / "oracle/files")
    copy_files(present.intersection(change.fix), change.after, folder / "solution/files")
    texts = {
        "task.yaml": _task_yaml(change.commit, environment, image),
        "setup.sh": environment.setup,
        "oracle/run.sh": _oracle_script(runner, sorted({*change.changed_tests} - present)),
        "solution/run.sh": _solution_script(change.fix, present),
    }
    files = {name: text.encode(errors="surrogateescape") for name, text in texts.items() if text}
    files |= {f"dependencies/{name}": data for name, data in environment.dependencies.items()}
    files |= {f"oracle/files/{name}": data for name, data in runner.more_tests.items()}
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def is_from(folder: Path, commit: Commit) -> bool:
    """Tell whether a task folder was written for this commit."""
    return (folder / "task.yaml").is_file() and commit.id in read_text(folder / "task.yaml")


def copy_files(names: Iterable[str], source: Path, target: Path) -> None:
    """Copy files and links from one tree to the same paths in another."""
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source / name, target / name, follow_symlinks=False)


def _task_yaml(commit: Commit, environment: Environment, image: str | None) -> str:
    keys = {
        "kind": "workspace",
        "family": "from_commit",
        "git": True,
        "limits": {"oracle_s": ORACLE_S},
        "image": image,
        "requires": list(environment.requires),
        "env": environment.env,
    }
    chosen = {key: value for key, value in keys.items() if value}
    return ORIGIN.format(commit.id) + yaml.safe_dump(chosen, sort_keys=False)


def _oracle_script(runner: Runner, deleted_tests: list[str]) -> str:
    lines = ["# Lays files/ over the workspace, and demands a pass from each test in tests.json."]
    lines += [f"rm -rf -- {shlex.quote(name)}" for name in deleted_tests]
    return "\n".join([*lines, runner.oracle, ""])


def _solution_script(fix: list[str], present: set[str]) -> str:
    emptied = {posixpath.dirname(name) for name in fix if name not in present} - {""}
    lines = ["# The commit, without its tests.", "set -e"]
    lines += [f"rm -rf -- {shlex.quote(name)}" for name in fix]
    lines += [f"rmdir -p -- {shlex.quote(name)} 2>/dev/null || true" for name in sorted(emptied)]
    if not present.isdisjoint(fix):
        lines.append('cp -RP "$(dirname "$0")/files/." .')
    return "\n".join([*lines, 'echo "Made the change."', ""])
