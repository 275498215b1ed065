"""Read a git repository and its commits, without changing anything in it."""

import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from matrix.util.errors import BadInput
from matrix.util.text import printable

SUBMODULE_MODE = "160000"
# With the user's own values of these, even a command that only reads could write to `.git`.
READ_ONLY = (
    *("-c", "core.fsmonitor=false"),
    *("-c", "core.hooksPath=/dev/null"),
    *("-c", "core.sparseCheckout=false"),
    *("-c", "core.splitIndex=false"),
    *("-c", "protocol.allow=never"),  # a partial clone would fetch the objects that it lacks
    # Git LFS then downloads nothing, and leaves a pointer for each file that the clone lacks.
    *("-c", "lfs.url=file:///dev/null"),
    *("-c", "lfs.skipDownloadErrors=true"),
)
SHALLOW_ADVICE = "the clone is shallow, and `git fetch --unshallow` gets the rest of its history"


class Repository:
    """The repository that holds a folder. Raises BadInput if there is none."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.git_dir = _git(
            f"--repo: {folder}", ["-C", str(folder), "rev-parse", "--absolute-git-dir"]
        )

    @cached_property
    def is_shallow(self) -> bool:
        return self.git("rev-parse", "--is-shallow-repository") == "true"

    def commit(self, revision: str) -> "Commit":
        """Return the commit that a revision names."""
        try:
            object_id = self.git("rev-parse", "--verify", "--end-of-options", revision)
            return self._list("--max-count=1", f"{object_id}^{{commit}}")[0]
        except (BadInput, IndexError):
            raise self._not_found(f"{self.folder} has no commit {revision!r}") from None

    def commits(self, revisions: str) -> list["Commit"]:
        """Return the commits of a range such as `v1..v2`, newest first."""
        try:
            commits = self._list("--end-of-options", revisions)
        except BadInput:
            raise self._not_found(
                f"--commits: {self.folder} has no range {revisions!r}. Give one such as "
                "v1.0..main or HEAD~100.., or HEAD for the whole history"
            ) from None
        if not commits:
            raise BadInput(f"--commits: {revisions!r} holds no commit; a range is OLDER..NEWER")
        return commits

    def git(self, *arguments: str) -> str:
        """Run a git command on the repository, and return its output."""
        return _git("git", [f"--git-dir={self.git_dir}", *READ_ONLY, *arguments])

    def export(self, commit_id: str, target: Path) -> None:
        """Write a commit's files into a new folder."""
        # `git archive` would obey export-ignore in .gitattributes, which often covers the tests.
        # A checkout runs filters such as Git LFS, which write to the repository that they run in.
        # So it is made in a temporary repository, which only reads this one's objects.
        query = ("--show-object-format", "--path-format=absolute", "--git-path", "objects")
        object_format, _, objects = self.git("rev-parse", *query).partition("\n")
        target.mkdir(parents=True)
        with tempfile.TemporaryDirectory() as scratch:
            _git(
                "git",
                ["init", "--bare", "--template=", f"--object-format={object_format}", scratch],
            )
            Path(scratch, "objects/info/alternates").write_bytes(os.fsencode(objects))
            options = ("-C", str(target), f"--git-dir={scratch}", "--work-tree=.", *READ_ONLY)
            _git("git", [*options, "read-tree", commit_id])
            _git("git", [*options, "checkout-index", "--all"])

    def _list(self, *arguments: str) -> list["Commit"]:
        lines = self.git("rev-list", "--parents", *arguments, "--").splitlines()
        return [Commit(self, id, parents) for id, *parents in map(str.split, lines)]

    def _not_found(self, message: str) -> BadInput:
        if not self.git("rev-list", "--all", "--max-count=1"):
            return BadInput(f"--repo: {self.folder} has no commits yet")
        return BadInput(f"{message}; {SHALLOW_ADVICE}" if self.is_shallow else message)


class Commit:
    """A commit, as a change to its first parent."""

    def __init__(self, repository: Repository, id: str, parents: Sequence[str]) -> None:
        self.repository, self.id, self.parents = repository, id, parents
        self.short_id = id[:7]

    @cached_property
    def message(self) -> str:
        text = self._log("--format=%B", "--encoding=UTF-8", self.id)
        return os.fsencode(text).decode(errors="replace").strip()

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @cached_property
    def year(self) -> int:
        return int(self._log("--format=%cs", self.id).partition("-")[0])

    @cached_property
    def changed_paths(self) -> list[str]:
        """List the paths that differ from the parent's. A rename gives both of its names."""
        options = ("-r", "-z", "--name-only", "--no-renames")
        return self.repository.git("diff-tree", *options, self.parents[0], self.id).split("\0")[:-1]

    def added_lines(self, path: str) -> list[str]:
        """Return the lines that the commit adds to a file."""
        options = ("--patch", "--unified=0", "--no-renames", self.parents[0], self.id)
        patch = self.repository.git("diff-tree", *options, "--", f":(top,literal){path}")
        hunks = os.fsencode(patch).decode(errors="replace").partition("\n@@")[2]
        return re.findall(r"^\+(.*?)\r?$", hunks, re.MULTILINE)

    def last_change(self, path: str) -> str:
        """Return the time at which a file last changed, up to this commit, in ISO 8601."""
        return self._log("--format=%cI", self.id, "--", f":(top,literal){path}")

    def submodules(self) -> list[str]:
        """List the paths of the parent's submodules."""
        entries = self.repository.git("ls-tree", "-r", "-z", self.parents[0]).split("\0")
        return [entry.partition("\t")[2] for entry in entries if entry.startswith(SUBMODULE_MODE)]

    def export(self, before: Path, after: Path) -> None:
        """Write the parent's files and the commit's into two new folders."""
        self.repository.export(self.parents[0], before)
        self.repository.export(self.id, after)

    def _log(self, *arguments: str) -> str:
        return self.repository.git("log", "-1", "--no-show-signature", *arguments)


def _git(subject: str, arguments: list[str]) -> str:
    try:
        result = subprocess.run(["git", *arguments], capture_output=True)
    except FileNotFoundError:
        raise BadInput("tasks from commits need git, which is not installed") from None
    if result.returncode:
        reason = os.fsdecode(result.stderr).strip().rpartition("fatal: ")[2].partition("\n")[0]
        raise BadInput(f"{subject}: {printable(reason)}")
    return os.fsdecode(result.stdout).removesuffix("\n")
