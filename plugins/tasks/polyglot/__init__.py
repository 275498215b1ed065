"""Aider's polyglot benchmark: Exercism's exercises in six languages, from the user's checkout."""

import logging
from pathlib import Path
from typing import ClassVar

from matrix import BadInput, Task, TaskSource, unknown

log = logging.getLogger(__name__)


class AiderPolyglot(TaskSource):
    """Aider's polyglot benchmark, from a checkout at `path`."""

    name: ClassVar[str] = "aider_polyglot"

    jars: str | None = None  # a folder with JUnit's console launcher and AssertJ; else Debian's

    def tasks(self) -> list[Task]:
        from .exercise import Exercise
        from .languages import toolchains
        from .task import task_of

        languages = toolchains(self.jars)
        tasks: list[Task] = []
        left_out: dict[str, list[str]] = {}
        for name, folder in self._chosen(list(languages)).items():
            language, exercise = languages[name.partition("/")[0]], Exercise(folder)
            if reason := language.obstacle(exercise):
                left_out.setdefault(reason, []).append(name)
            else:
                tasks.append(task_of(exercise, language, f"{self.name}/{name}"))
        notices = [f"left out {_some(names)}: {reason}" for reason, names in left_out.items()]
        if not tasks:
            raise BadInput(f"{self.name}: no exercise can run here; {'; '.join(notices)}")
        for notice in notices:
            log.warning("%s: %s", self.name, notice)
        return tasks

    def _chosen(self, languages: list[str]) -> dict[str, Path]:
        """The exercises that `ids` names, as `python/react` or by their language."""
        if not self.path:
            raise BadInput(
                f"{self.name} needs task.path=DIR, a checkout of Aider-AI/polyglot-benchmark"
            )
        root = Path(self.path).expanduser().resolve()
        known = {
            f"{language}/{meta.parent.name}": meta.parent
            for language in languages
            for meta in sorted(root.glob(f"{language}/exercises/practice/*/.meta"))
        }
        if not known:
            raise BadInput(f"task.path: {root} has no LANGUAGE/exercises/practice/ with exercises")
        chosen: dict[str, Path] = {}
        for pick in self.ids:
            found = {n: path for n, path in known.items() if pick in (n, n.partition("/")[0])}
            if not found:
                raise unknown("exercise", pick, {*known, *(n.partition("/")[0] for n in known)})
            chosen |= found
        return chosen or known


def _some(names: list[str]) -> str:
    language = names[0].partition("/")[0]
    return ", ".join(names) if len(names) <= 3 else f"{len(names)} {language} exercises"
