"""Choose the packages that a Python project's tests need, in the form that pip takes."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from matrix.suite.ecosystems.python_locks import locked
from matrix.suite.ecosystems.python_manifests import Manifests, package_of
from matrix.suite.ecosystems.recipe import read_manifest

PYTEST = "pytest>=7"  # what the kit needs
TEST_GROUPS = ("test", "tests", "testing", "hatch-test")
DEVELOPMENT_GROUPS = ("dev", "develop", "default")
# Tools that tests seldom need. They are slow to install, and their versions change most often.
TOOL = re.compile(
    r"(pytest-)?(cov(erage|eralls|defaults)?|codecov|flake8.*|pep8.*|pyflakes|flakes|pycodestyle"
    r"|pydocstyle|pylint|ruff|black|isort|mypy|(based)?pyright|ty|bandit|sugar|runner|checkdocs)"
    r"|pre-commit.*|prek|tox.*|nox|sphinx.*|mkdocs.*|furo|twine|build|bump.*|ipython|ipdb|types-.*"
)
PART_OF_PYTEST = re.compile(r"pytest.*|pluggy|py|attrs")
INCLUDE = re.compile(r"(-r|--requirement|-c|--constraint)[ =]*(\S+)")
LOCAL_PATH = re.compile(r"(-e|--editable)?[ =]*(\.|/|file:|.*@ *file:)")
COMMENT_OR_HASH = re.compile(r"(^|\s)#.*|\s--hash[ =]\S+")
VERSIONS = re.compile(r"^([\w.-]+\s*(?:\[.*?\])?)\s*\(?[<>=!~][^;]*")


class Requirements:
    """The requirements of the project in a tree, whose tests import the modules `imported`."""

    def __init__(self, tree: Path, imported: Iterable[str] = ()) -> None:
        self._tree, self._imported = tree, set(map(package_of, imported))
        self.manifests = Manifests(tree)
        lines = set(self._follow(self._declared(), folder="", is_constraint=False, seen=set()))
        self._main = set(map(package_of, self.manifests.main))
        self.wanted = sorted(
            line for line, is_constraint in lines if not is_constraint and self._is_needed(line)
        )
        written = {line for line, is_constraint in lines if is_constraint}
        self.constraints = sorted(written.union(locked(tree, map(package_of, self.wanted))))

    def looser(self) -> list[list[str]]:
        """Return the lists to try in turn if this Python cannot take the versions that are fixed.

        The first frees pytest and its plugins, and the second all that the project allows.
        """
        freed = {PYTEST, *self.manifests.main, *(VERSIONS.sub(r"\1", line) for line in self.wanted)}
        kept = {name for name in map(package_of, self.wanted) if not PART_OF_PYTEST.fullmatch(name)}
        pins = [line for line in self.wanted + self.constraints if package_of(line) in kept]
        return [sorted(freed.union(pins)), sorted(freed)]

    def _declared(self) -> list[str]:
        """List pytest, the project's own requirements, and those for tests or else development."""
        in_groups = self.manifests.in_groups
        for_tests = [*in_groups(TEST_GROUPS), *self._files("test")]
        for_tests = for_tests or [*in_groups(DEVELOPMENT_GROUPS), *self._files("dev")]
        # Any other group may have a plugin, or an optional package that the tests import.
        named = set(map(package_of, for_tests))
        for line in in_groups(tuple(self.manifests.groups)):
            package = package_of(line)
            if package not in named and (package in self._imported or "pytest" in package):
                named.add(package)
                for_tests.append(line)
        return [PYTEST, *self.manifests.main, *for_tests, "-r requirements.txt"]

    def _is_needed(self, line: str) -> bool:
        package = package_of(line)
        return package in self._main or package in self._imported or not TOOL.fullmatch(package)

    def _files(self, purpose: str) -> list[str]:
        """Return a line that includes each requirements file for a purpose, such as "test"."""
        patterns = [f"requirements[-_]{purpose}*.txt", f"{purpose}*[-_]requirements.txt"]
        patterns += [f"requirements/{purpose}*.txt", f"{purpose}*/requirements.txt"]
        paths = (path for pattern in patterns for path in self._tree.glob(pattern))
        return [f"-r {path.relative_to(self._tree)}" for path in paths]

    def _follow(
        self, lines: list[str], folder: str, is_constraint: bool, seen: set[str]
    ) -> Iterator[tuple[str, bool]]:
        """Replace each line that includes a file by that file's lines, and drop local paths.

        Hashes go too, since pip then demands one for pytest.
        """
        for line in (COMMENT_OR_HASH.sub("", line).strip() for line in lines):
            if include := INCLUDE.match(line):
                name = posixpath.normpath(posixpath.join(folder, include[2]))
                is_inside = (self._tree / name).resolve().is_relative_to(self._tree.resolve())
                if is_inside and name not in seen:
                    text = re.sub(r"\\\r?\n", " ", read_manifest(self._tree, name))
                    constrains = is_constraint or include[1] in ("-c", "--constraint")
                    yield from self._follow(
                        text.splitlines(), posixpath.dirname(name), constrains, seen | {name}
                    )
            elif line and not LOCAL_PATH.match(line):
                yield line, is_constraint
