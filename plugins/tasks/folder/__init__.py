"""Tasks that are folders: see docs/task.md. An importer writes such a folder, and loads it."""

from pathlib import Path

from msgspec.structs import replace

from .spec import read_spec
from .task import FolderTask, PromptTask, WorkspaceTask

__all__ = ["FolderTask", "load"]


def load(
    folder: Path, name: str | None = None, *, public: bool = False, mypy: bool = False
) -> FolderTask:
    """The task in a folder. In a `public` set, a do-nothing pass is recorded, not refused."""
    spec = read_spec(folder)
    if spec.kind == "prompt":
        spec = replace(spec, mypy=spec.mypy or (mypy and spec.answer.endswith(".py")))
        return PromptTask(folder, name or folder.name, spec, public)
    return WorkspaceTask(folder, name or folder.name, spec, public)
