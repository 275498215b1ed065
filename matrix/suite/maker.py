"""Turn one commit into a checked task in `./battery`."""

import logging
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct

from matrix.suite import interface, prompt, task_folder
from matrix.suite.change import Change, Unusable, check_usable
from matrix.suite.drafting import Drafter, NoDraft
from matrix.suite.ecosystems.recipe import Runner
from matrix.suite.proof import TEST_LIST, Proof, TestId, Tests
from matrix.suite.repository import Commit
from matrix.types.sandbox import Sandbox
from matrix.types.task import REVIEW_FILE
from matrix.util import fs
from matrix.util.errors import BadInput
from matrix.util.text import printable, read_text

log = logging.getLogger(__name__)

MODEL_WRITTEN = "# prompt.md is model-written, by {}.\n"
REVIEW = """\
# This task is marked for review

Its prompt:

{doubts}

These tests decide it. They are in `oracle/files/`, and the fix is in `solution/files/`.

{tests}

Edit `prompt.md` until it states all that they check, and not how to do it. To accept the task,
delete this file.
"""
CHEATS = """\
# This task can be cheated

`matrix check` shows that its tests do not stop {cheats}. Mend the tests in `oracle/files/`, or
`oracle/run.sh`. To accept the task, delete this file.
"""
MAX_TESTS_SHOWN = 30


class MadeTask(Struct, frozen=True):
    """A task that was written and checked."""

    folder: Path
    tests: Tests
    doubts: list[str]  # why its prompt is marked for review, if it is
    cheats: list[str]  # those that its tests do not stop, for which it is marked too
    author: str | None  # the model that wrote its prompt, if one did


@dataclass
class Maker:
    """The maker of tasks, with the options that they share."""

    sandbox: Sandbox
    test_command: str | None = None  # replaces the runner that would be detected
    image: str | None = None  # replaces the dependencies that would be installed
    drafter: Drafter | None = None
    _flaky: set[TestId] = field(default_factory=set)

    async def make(self, commit: Commit, target: Path, *, named: bool = False) -> MadeTask:
        """Write the task as a draft, prove it, and only then move it to `target`.

        If the user has `named` the commit, a draft that fails its proof is moved there too, without
        its list of tests. The user can mend it, and the next call goes on with that folder. A cheat
        that works then only marks the task for review.
        """
        with _scratch_beside(target) as scratch:
            change = Change(commit, scratch / "before", scratch / "after")
            draft = scratch / "tasks" / target.name
            runner = self._write_files(change, draft, target)
            try:
                made = await self._prove(change, runner, draft, target, named=named)
            except Unusable:
                if named and not target.exists():
                    (draft / TEST_LIST).unlink(missing_ok=True)
                    draft.rename(target)
                raise
            if target.exists():
                target.rename(scratch / "unfinished")
            draft.rename(target)
        return made

    async def make_named(self, commit: Commit, target: Path) -> MadeTask:
        """Make the task of a commit that the user chose. Raise BadInput if that fails."""
        try:
            check_usable(commit, named=True)
            if len(commit.parents) > 1:
                log.warning("%s is a merge: the task is all that it brings in", commit.short_id)
            return await self.make(commit, target, named=True)
        except Unusable as error:
            advice = (
                f"\n{target} is unfinished. Mend its setup.sh, dependencies/ or oracle/run.sh and "
                "repeat this command, or remove the folder."
            )
            raise BadInput(f"{commit.short_id} {error}{advice * target.exists()}") from None

    def _write_files(self, change: Change, draft: Path, target: Path) -> Runner:
        """Write the task's files, or take those of an unfinished task. Return its runner."""
        if not target.exists():
            runner = task_folder.find_runner(change, self.test_command)
            task_folder.write(draft, change, runner, self.image)
            if submodules := change.commit.submodules():
                log.warning("submodules are left empty: %s", printable(", ".join(submodules)))
            return runner
        log.info("%s is there already; trying its tests again", target)
        shutil.copytree(target, draft, symlinks=True)
        script = read_text(target / "oracle/run.sh")
        if self.test_command and shlex.quote(self.test_command) not in script:
            log.warning("--test-command is not used: %s is kept, with its own command", target)
        return Runner(script)

    async def _prove(
        self, change: Change, runner: Runner, draft: Path, target: Path, *, named: bool
    ) -> MadeTask:
        """Find the draft's tests, write its prompt, and check it. An edited prompt is kept."""
        description, names = prompt.from_message(change.commit.message), interface.find(change)
        prompt_file, author = draft / "prompt.md", None

        def render(outdated: Sequence[str] = ()) -> str:
            text = prompt.without_fix(description, change)
            return prompt.render(text, names, runner.command, outdated)

        if not prompt_file.exists():
            prompt_file.write_text(render(), "utf-8")
        proof = Proof(draft, self.sandbox, self._flaky)
        tests = await proof.find_tests()
        written, plain = read_text(prompt_file), render()
        if prompt.description_in(written) != prompt.description_in(plain):
            description = prompt.description_in(written)
        elif self.drafter:
            description, author = await _ask(self.drafter, description, change, tests, draft)
        if author or written == plain:
            outdated = await proof.find_outdated() if change.rewrites_tests else []
            prompt_file.write_text(render(prompt.describe_outdated(outdated, change)), "utf-8")
        tests, cheats = await proof.check(tests, allow_cheats=named)
        doubts = prompt.doubts(description, change, names, tests.deciding)
        made = MadeTask(target, tests, doubts, cheats, author)
        _mark_for_review(draft, made)
        return made


def is_unfinished(folder: Path, commit: Commit) -> bool:
    """Tell whether the folder was written for this commit, but has no list of tests."""
    return task_folder.is_from(folder, commit) and not (folder / TEST_LIST).exists()


async def _ask(
    drafter: Drafter, message: str, change: Change, tests: Tests, folder: Path
) -> tuple[str, str | None]:
    """Return the model's report and its name, or else the message. Credit it in `task.yaml`."""
    try:
        report = await drafter.draft(message, change, tests.deciding)
    except NoDraft as why:
        log.warning("%s keeps its message, as the model failed: %s", folder.name, why)
        return message, None
    with (folder / "task.yaml").open("a", encoding="utf-8") as task_yaml:
        task_yaml.write(MODEL_WRITTEN.format(ascii(drafter.name)))
    return report, drafter.name


@contextmanager
def _scratch_beside(target: Path) -> Iterator[Path]:
    """Yield a hidden folder from which a draft can be renamed to `target`."""
    try:
        target.parent.mkdir(exist_ok=True)
        with fs.temporary_folder(target.parent, ".draft-") as scratch:
            yield scratch
    except OSError as error:
        raise BadInput(f"cannot write {target}: {error}") from None
    finally:
        with suppress(OSError):  # it is not empty if a task was written
            target.parent.rmdir()


def _mark_for_review(folder: Path, made: MadeTask) -> None:
    """Write the file that keeps a task out of suites, if there is a reason to."""
    parts = [CHEATS.format(cheats=", ".join(made.cheats))] if made.cheats else []
    if made.doubts:
        shown = _list(made.tests.deciding[:MAX_TESTS_SHOWN])
        parts.append(REVIEW.format(doubts=_list(made.doubts), tests=shown))
    if parts:
        (folder / REVIEW_FILE).write_text("\n".join(parts), "utf-8")


def _list(items: list[str]) -> str:
    return "\n".join(f"- {item}" for item in items)
