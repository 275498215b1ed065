"""Make a suite from a range of commits, in a way that can be interrupted and repeated."""

import hashlib
import logging
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from matrix import __version__
from matrix.suite import task_folder
from matrix.suite.change import CannotRun, Unusable, check_usable
from matrix.suite.maker import Maker, is_unfinished
from matrix.suite.repository import Commit
from matrix.types.task import REVIEW_FILE
from matrix.util import cache_claims, fs, paths
from matrix.util.concurrency import lock, task_group, usable_cores
from matrix.util.errors import BadInput
from matrix.util.text import plural

log = logging.getLogger(__name__)

SUITE_FILE = """\
# The tasks that `matrix new suite` made from commits, but for those that have a {review_file}.
ids: ["{name}-{short_id}"]
"""
SHORT_ID = "[0-9a-f]" * 7  # a pattern that leaves out a task such as NAME-example
MAX_FAILURES_IN_A_ROW = 8  # of commits whose tests cannot be run; older ones seldom do better


class Outcome(Struct, frozen=True):
    """What became of one commit."""

    commit: str
    subject: str
    result: Literal["task", "review", "left out", "not tried"]
    reason: str  # in one line; for a task, the counts of its tests
    details: str = ""  # such as the end of a log


class Suite:
    """The suite `name`, whose tasks are `battery/NAME-COMMIT`."""

    def __init__(self, name: str, battery: Path, maker: Maker, limit: int | None) -> None:
        self.name, self.file = name, file_of(name)
        self.outcomes: dict[str, Outcome] = {}  # by commit
        self.gave_up = False
        self._battery, self._maker, self._limit = battery, maker, limit
        self._running = self._failures_in_a_row = 0
        self._drafts = cache_claims.Drafts()
        options = (__version__, str(battery.resolve()), name, maker.test_command, maker.image)
        key = hashlib.sha256(ascii((*options, maker.sandbox.cache_key)).encode()).hexdigest()[:16]
        self._journal = paths.cache() / "suites" / f"{key}.jsonl"

    @property
    def task_count(self) -> int:
        return sum(outcome.result in ("task", "review") for outcome in self.outcomes.values())

    def folder(self, commit: str) -> Path:
        """Return the folder of a commit's task."""
        return self._battery / f"{self.name}-{commit[:7]}"

    async def make(self, commits: Sequence[Commit]) -> None:
        """Go through the commits, one on each core, until the limit is reached."""
        async with lock(str(self.file.resolve()), "matrix new suite"):
            journal = fs.read_json_lines(self._journal, msgspec.json.Decoder(Outcome))
            earlier, pending = {outcome.commit: outcome for outcome in journal}, iter(commits)
            try:
                async with task_group() as group:
                    for _ in range(usable_cores()):
                        group.create_task(self._work(pending, earlier))
            finally:  # not sooner, since the next commit may have the same dependencies
                self._drafts.remove_unclaimed()
        self.outcomes = {c.id: self.outcomes[c.id] for c in commits if c.id in self.outcomes}

    def _known_outcome(self, commit: Commit, earlier: Outcome | None) -> Outcome | None:
        """Return a commit's outcome, if its paths or an earlier run tell it."""
        try:
            check_usable(commit, named=False)
        except Unusable as why:
            return Outcome(commit.id, "", "not tried", str(why))
        folder = self.folder(commit.id)
        if not folder.exists():
            return earlier if earlier and earlier.result == "left out" else None
        if not task_folder.is_from(folder, commit):
            return Outcome(commit.id, commit.subject, "left out", f"would replace {folder}")
        if is_unfinished(folder, commit):
            return None
        result: Literal["task", "review"] = "review" if (folder / REVIEW_FILE).exists() else "task"
        reason = earlier.reason if earlier and earlier.result == result else "was made earlier"
        return Outcome(commit.id, commit.subject, result, reason)

    async def _work(self, pending: Iterator[Commit], earlier: dict[str, Outcome]) -> None:
        """Take commits while more tasks are wanted, and try those whose outcome is not known."""
        # A commit in hand counts as a task. If it fails, its own worker takes another.
        while not self.gave_up and self.task_count + self._running < (self._limit or float("inf")):
            commit = next(pending, None)
            if commit is None:
                return
            if known := self._known_outcome(commit, earlier.get(commit.id)):
                self.outcomes[commit.id] = known
                if known.result in ("task", "review"):
                    self._write_suite_file()
                continue
            started = time.monotonic()
            self._running += 1
            outcome = self.outcomes[commit.id] = await self._try(commit)
            self._running -= 1
            progress = f"{self.task_count}{f'/{self._limit}' if self._limit else ''}"
            seconds = time.monotonic() - started
            log.info(
                "[%s] %s %s: %s (%.0f s)",
                *(progress, commit.short_id, outcome.result, outcome.reason, seconds),
            )

    async def _try(self, commit: Commit) -> Outcome:
        """Make one task, and record the outcome unless another try could change it."""
        try:
            with self._drafts.draft(given_up_by=Unusable):
                made = await self._maker.make(commit, self.folder(commit.id))
        except Unusable as error:
            reason, _, details = str(error).partition("\n")
            outcome = Outcome(commit.id, commit.subject, "left out", reason, details)
            if isinstance(error, CannotRun):
                self._failures_in_a_row += 1
                self.gave_up |= self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW
                return outcome
        else:
            self._write_suite_file()
            notes = [
                f"{plural(len(made.tests.fixed), 'test')} to fix, {len(made.tests.kept)} to keep"
            ]
            notes += [f"{made.tests.flaky} flaky"] if made.tests.flaky else []
            notes += ["model-written"] if made.author else []
            if made.doubts:
                notes = [f"its prompt {made.doubts[0]}", *notes[1:]]
            outcome = Outcome(
                commit.id, commit.subject, "review" if made.doubts else "task", ", ".join(notes)
            )
        self._failures_in_a_row = 0
        self._journal.parent.mkdir(parents=True, exist_ok=True)
        fs.append_json_line(self._journal, outcome)
        return outcome

    def _write_suite_file(self) -> None:
        try:
            if not self.file.exists():
                self.file.parent.mkdir(parents=True, exist_ok=True)
                with fs.atomic_write(self.file) as draft:
                    draft.write_text(
                        SUITE_FILE.format(
                            name=self.name, short_id=SHORT_ID, review_file=REVIEW_FILE
                        )
                    )
        except OSError as error:
            raise BadInput(f"cannot write {self.file}: {error}") from None


def file_of(name: str) -> Path:
    """Return the file that declares a suite."""
    return Path("conf/task", f"{name}.yaml")


def is_ours(name: str) -> bool:
    """Tell whether an earlier run made the suite of this name."""
    return f"{name}-{SHORT_ID}".encode() in (fs.read_plain_file(file_of(name), 2**16) or b"")
