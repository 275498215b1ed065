"""Run tasks in Harbor's format. Start at `task.py`."""

import logging
from pathlib import Path
from typing import Annotated, ClassVar

from msgspec import Meta

from matrix import BadInput, Task, TaskSource, unknown

log = logging.getLogger(__name__)

TASK_FILES = ("task.toml", "instruction.md")  # a folder with either is taken for a task


class Harbor(TaskSource):
    """Tasks in Harbor's format, each in its own image, from the folder at `path`.

    The image is `docker_image`, or is built from `environment/Dockerfile`, and needs bash and tar.
    When the client has ended, `tests/test.sh` runs in the same jail. Services are still up then,
    and as in Harbor they could read the tests or write a reward. A reward of 1 passes. The jail's
    files are not kept, so these tasks cannot be graded again.

    `timeout_sec`, `memory_mb` and `storage_mb` become the task's limits, and `cpus` is ignored.
    Other limits, such as `limits.requests`, keep their defaults. `${NAME:-default}` always gets its
    default.
    """

    name: ClassVar[str] = "harbor"

    # Multiplies each task's time limit for the agent, for a slow model. Reports show it.
    time_multiplier: Annotated[float, Meta(gt=0, le=1e6)] = 1

    def names(self) -> list[str]:
        return [f"{self.name}/{folder.name}" for folder in self._select_folders()]

    def tasks(self) -> list[Task]:
        from .task import HarborTask  # imported here, so that listing the plugins stays quick

        folders = self._select_folders()
        tasks: list[Task] = []
        left_out: dict[str, list[str]] = {}
        for folder in folders:
            name = f"{self.name}/{folder.name}"
            try:
                tasks.append(HarborTask(folder, name, self.time_multiplier))
            except (BadInput, OSError) as error:
                left_out.setdefault(str(error), []).append(folder.name)
        notices = [f"left out {', '.join(names)}: {reason}" for reason, names in left_out.items()]
        if not tasks:
            raise BadInput(f"{self.name}: no task can run here; {'; '.join(notices)}")
        if (multiplier := self.time_multiplier) != 1:
            notices.append(
                f"the agent gets {multiplier:g} times its time, so scores are not a leaderboard's"
            )
        for notice in notices:
            log.warning("%s: %s", self.name, notice)
        return tasks

    def _select_folders(self) -> list[Path]:
        """Find the tasks that `ids` selects. `path` is a folder of tasks, or one task."""
        if not self.path:
            raise BadInput(f"{self.name} needs task.path=DIR, a folder of tasks in Harbor's format")
        root = Path(self.path).expanduser().resolve()
        candidates = [root] if _is_task(root) else sorted(root.glob("*/"))
        known = {folder.name: folder for folder in candidates if _is_task(folder)}
        if not known:
            raise BadInput(f"task.path: {root} holds no folder with a task.toml")
        for wanted in self.ids:
            if wanted not in known:
                raise unknown("task", wanted, known)
        return [known[name] for name in dict.fromkeys(self.ids or known)]


def _is_task(folder: Path) -> bool:
    return any((folder / name).is_file() for name in TASK_FILES)
