"""Read a checkout of tau-bench, without running any of it."""

import ast
import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from shlex import quote
from typing import Annotated, Any, Self

import msgspec

from matrix import BadInput
from matrix.util.live_files import LiveFiles

from ..conversation import Scenario

REPOSITORY = "https://github.com/sierra-research/tau-bench"
PACKAGE = "tau_bench"
TASKS_FILE = "tasks_test.py"
Scenarios = Annotated[list[Scenario], msgspec.Meta(min_length=1)]


@dataclass(frozen=True)
class Checkout:
    """The user's clone of tau-bench, and one domain in it."""

    root: Path
    env: str  # tau-bench's name for the domain

    @classmethod
    def find(cls, task: str, path: str | None, env: str) -> Self:
        """Return the checkout at `path`, or raise BadInput with the command that mends it."""
        clone = f"run `git clone {REPOSITORY}`, then add task.path=tau-bench"
        if not path:
            raise BadInput(f"task={task} needs a checkout of tau-bench: {clone}")
        root = Path(path)
        if _is_checkout(root):
            return cls(root, env)
        if near := next(filter(_is_checkout, (root / "tau-bench", *root.parents)), None):
            raise BadInput(f"{root} is not the checkout's root; use task.path={quote(str(near))}")
        if not root.exists():
            raise BadInput(
                f"task.path: {root} does not exist; run: git clone {REPOSITORY} {quote(path)}"
            )
        raise BadInput(f"task.path: {root} is no checkout of tau-bench, with {PACKAGE}/; {clone}")

    @property
    def package(self) -> Path:
        """Return the folder of the Python package."""
        return self.root / PACKAGE

    @cached_property
    def scenarios(self) -> list[Scenario]:
        """Read the test split, which is a list of `Task(...)` with literal arguments."""
        file = self.package / "envs" / self.env / TASKS_FILE
        try:
            statements = ast.parse(file.read_bytes(), str(file)).body
            task_list = [node.value for node in statements if isinstance(node, ast.Assign)][-1]
            return msgspec.convert(list(map(_scenario_fields, _literal(task_list))), Scenarios)
        except (OSError, SyntaxError, ValueError, LookupError, TypeError) as error:
            raise self.damaged(f"{file} cannot be read as a list of tasks ({error})") from None

    def digest(self) -> str:
        """Hash the domain without its task lists, so that editing one task changes no other."""
        envs, digest = self.package / "envs", hashlib.sha256()
        for file in sorted([*envs.glob("*.py"), *(envs / self.env).rglob("*")]):
            if file.suffix in (".py", ".md", ".json") and not file.name.startswith("tasks"):
                digest.update(file.read_bytes().replace(b"\r\n", b"\n"))
        return digest.hexdigest()

    def live_files(self) -> LiveFiles:
        """Return the files that each attempt reads, the list of tasks included."""
        envs = self.package / "envs"
        tasks = envs / self.env / TASKS_FILE
        return LiveFiles(
            [envs], lambda: self.digest() + hashlib.sha256(tasks.read_bytes()).hexdigest()
        )

    def damaged(self, why: str) -> BadInput:
        """Return the error for a checkout that does not work."""
        mend = f"git -C {quote(str(self.root))} restore {PACKAGE}"
        return BadInput(f"{why}. If the checkout is damaged, this undoes all changes to it: {mend}")


def _is_checkout(folder: Path) -> bool:
    return (folder / PACKAGE / "envs").is_dir()


def _literal(node: ast.expr) -> Any:
    """Evaluate a literal, and read a call as the dict of its keyword arguments."""
    if isinstance(node, ast.Call):
        return {keyword.arg: _literal(keyword.value) for keyword in node.keywords}
    return list(map(_literal, node.elts)) if isinstance(node, ast.List) else ast.literal_eval(node)


def _scenario_fields(task: dict[str, Any]) -> dict[str, Any]:
    actions = [{"name": call["name"], "arguments": call["kwargs"]} for call in task["actions"]]
    return {"instruction": task["instruction"], "actions": actions, "outputs": task["outputs"]}
