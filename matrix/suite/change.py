"""Divide a commit into its tests and its fix, and refuse one that cannot become a task."""

import ast
import re
import warnings
from collections import Counter
from functools import cached_property
from pathlib import Path

from matrix.suite.repository import SHALLOW_ADVICE, Commit
from matrix.util import fs
from matrix.util.errors import BadInput

TEST_PATH = re.compile(
    r"(^|/)(tests?|__tests__|__snapshots__|__mocks__|__fixtures__|testdata)/|^(testing|specs?)/"
    r"|(^|/)(test_[^/]*\.py|tests?\.py|conftest\.py|test\.[cm]?[jt]s)$|[._](test|test-d|spec)\.\w+$"
)
# Documents, lock files, manifests and the settings of tools.
NOT_CODE = re.compile(
    r"(^|/)\.|^(docs?|examples?|changelog[^/]*|news)/|\.(md|mdx|rst|txt|adoc|lock|toml|cfg|ini)$"
    r"|(^|/)(package(-lock)?\.json|pnpm-[\w]+\.yaml|go\.(mod|sum)|setup\.py|pom\.xml|Makefile)$"
    r"|^([^/]*\.ya?ml|tsconfig[^/]*\.json|MANIFEST\.in)$"
    r"|(^|/)(AUTHORS|CHANGES|CHANGELOG|CONTRIBUTORS|LICEN[CS]E|NEWS|README)$"
)
MAX_SOURCE_BYTES = 2**20


class Unusable(BadInput):
    """A commit makes no task. The message is the reason in one line, and then any details."""


class CannotRun(Unusable):
    """A commit's tests could not be run, which may be the fault of this machine."""


class Change:
    """A commit with its two trees on disk."""

    def __init__(self, commit: Commit, before: Path, after: Path) -> None:
        try:
            commit.export(before, after)
        except BadInput as error:  # a partial clone lacks some objects
            raise CannotRun(f"has files that the clone cannot give: {error}") from None
        self.commit, self.before, self.after = commit, before, after
        self.files = files_in(after)
        self.test_files = [name for name in self.files if TEST_PATH.search(name)]
        self.changed_tests, self.fix = divide(commit)

    @cached_property
    def added_code(self) -> dict[str, str]:
        """Return the lines that the fix adds to each file of code."""
        return self._added([name for name in self.fix if not NOT_CODE.search(name)])

    @cached_property
    def added_tests(self) -> dict[str, str]:
        """Return the lines that the commit adds to each test file."""
        return self._added(self.changed_tests)

    @property
    def rewrites_tests(self) -> bool:
        """Tell whether the commit changes or removes any line of a test file."""
        return any(
            Counter(read_source(self.before / name).splitlines())
            - Counter(read_source(self.after / name).splitlines())
            for name in self.changed_tests
        )

    def _added(self, names: list[str]) -> dict[str, str]:
        return {name: "\n".join(self.commit.added_lines(name)) for name in names}


def check_usable(commit: Commit, *, named: bool) -> None:
    """Raise Unusable unless the commit changes both tests and code.

    A commit that the user has `named` may be a merge, and its fix may be any file.
    """
    if not commit.parents:
        shallow = commit.repository.is_shallow
        raise Unusable(f"has no parent: {SHALLOW_ADVICE if shallow else 'it is a first commit'}")
    if len(commit.parents) > 1 and not named:
        raise Unusable("is a merge, and the commits that it merges are taken one by one")
    tests, fix = divide(commit)
    if not tests:
        raise Unusable("adds or changes no test")
    if not fix:
        raise Unusable("changes only tests")
    if not named and all(map(NOT_CODE.search, fix)):
        raise Unusable("changes only tests, documents and settings")


def divide(commit: Commit) -> tuple[list[str], list[str]]:
    """Return the changed paths that belong to the tests, and the others."""
    paths = commit.changed_paths
    tests = list(filter(TEST_PATH.search, paths))
    return tests, [name for name in paths if not TEST_PATH.search(name)]


def files_in(tree: Path) -> list[str]:
    """List the files and links in a tree."""
    names = (name for name, _ in fs.walk(tree))
    return sorted(name for name in names if (tree / name).is_symlink() or (tree / name).is_file())


def read_source(path: Path) -> str:
    """Read a file of a tree as text. A missing, binary or huge file is empty, and so is a link."""
    content = fs.read_plain_file(path, MAX_SOURCE_BYTES) or b""
    return "" if b"\0" in content else content.decode("utf-8-sig", errors="replace")


def parse_python(source: str) -> ast.Module | None:
    """Parse a project's code without printing warnings about it. Return None if that fails."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return None
