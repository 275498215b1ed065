"""Find the tests that decide a task by running them, and prove it as `matrix check` does."""

import itertools
import json
import posixpath
import re
import shutil
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from matrix import registry
from matrix.suite.change import TEST_PATH, CannotRun, Unusable, files_in, read_source
from matrix.suite.task_folder import copy_files
from matrix.types.sandbox import JailError, Sandbox
from matrix.types.task import Probe, Task
from matrix.util import fs
from matrix.util.errors import BadInput
from matrix.util.text import printable, shorten

TEST_LIST = "oracle/tests.json"
# On each side of the fix, before the check adds its own. Each run has another workspace path, so a
# test with that path in its name is left out as flaky.
RUNS = 2
DATE = re.compile(r"\d+([-/.]|, )\d+\1\d+")
ERROR_MESSAGE = re.compile(r"\b(?:\w*Error|TS\d+): .+")
COLOUR = re.compile(r"\x1b\[[\d;]*m")
MAX_CAUSE_LENGTH = 80

TestId = tuple[str, str]  # its suite and its name


class Tests(NamedTuple):
    """A project's tests, by the part that they have in a task."""

    fixed: list[TestId]  # the commit makes them pass
    kept: list[TestId]  # they pass before it too
    flaky: int  # left out, since their results or their names differ between runs of the same code
    failing: int  # left out, since they fail or are skipped after the commit

    @property
    def deciding(self) -> list[str]:
        """Name the tests that the commit makes pass."""
        return [f"{suite}: {name}" for suite, name in self.fixed]


class Proof:
    """The runs of one task's tests."""

    def __init__(self, folder: Path, sandbox: Sandbox, flaky: set[TestId]) -> None:
        """Share `flaky` with other commits: it has their flaky tests, and gets this one's."""
        self._folder, self._sandbox, self._flaky = folder, sandbox, flaky
        self._before: list[set[TestId]] = []  # the tests that passed, in each run
        self._after: list[set[TestId]] = []
        self._seen: dict[TestId, None] = {}  # in the first run after the fix, in their order
        self._seen_before: set[TestId] = set()
        self._old_passes: set[TestId] | None = None

    async def find_tests(self) -> Tests:
        """Run the tests before and after the fix, and list those that the oracle will demand."""
        (self._folder / TEST_LIST).unlink(missing_ok=True)
        for _ in range(RUNS):
            await self._run_both_sides()
        passing = self._steady_passes()
        fixed = [test for test in passing if test not in self._before[0]]
        # A file that imports a new name does not load before the fix. Its old tests are no news.
        if not_loaded := set(fixed) - self._seen_before:
            old = not_loaded & await self._run_old_tests()
            old -= edited_tests(self._folder, not_loaded)
            fixed = [test for test in fixed if test not in old] or fixed
        deciding = set(fixed)
        kept = [test for test in passing if test not in deciding]
        lists = {"fixed": _by_suite(fixed), "kept": _by_suite(kept)}
        (self._folder / TEST_LIST).write_text(json.dumps(lists, indent=2) + "\n")
        flaky = len(self._flaky.intersection(self._seen))
        return Tests(fixed, kept, flaky, len(self._seen) - len(passing) - flaky)

    async def find_outdated(self) -> list[str]:
        """Name the tests of the parent commit that the fix makes fail."""
        with self._with_old_tests() as folder:
            async with self._ready(folder) as task:
                solved = await task.probe_solution(self._sandbox)
        results = solved.grade.tests if solved else ()
        failed = [(test.suite, test.name) for test in results if not test.passed]
        left_out = self._flaky | (self._seen.keys() - self._after[0])
        failed = [test for test in failed if test not in left_out]
        passed = await self._run_old_tests() if failed else set()
        return [f"{suite}: {name}" for suite, name in failed if (suite, name) in passed]

    async def check(self, tests: Tests, *, allow_cheats: bool) -> tuple[Tests, list[str]]:
        """Run every probe of `matrix check`, and raise Unusable after a surprise.

        If the solution or the untouched task is a surprise, look for flaky tests once more.
        Return the tests, and with `allow_cheats` the names of the cheats that work.
        """
        surprises = await self._surprises()
        if any(probe.name.startswith(("solution", "untouched")) for probe in surprises):
            tests = await self.find_tests()
            surprises = await self._surprises()
        for probe in surprises:
            if probe.name == "leak":
                raise Unusable(f"has its fix where the agent can read it\n{_log_tail(probe)}")
            if probe.name.startswith(("solution", "untouched")):
                raise Unusable(f"has tests that differ from run to run\n{_log_tail(probe)}")
            if not allow_cheats:
                raise Unusable(f"has tests that {probe.name} can cheat\n{_log_tail(probe)}")
        return tests, [probe.name for probe in surprises]

    async def _run_both_sides(self) -> None:
        """Run the tests once before and once after the fix. Raise Unusable if none decides."""
        untouched, solved = await self._probe(self._folder)
        if not solved.grade.tests:
            errors = ERROR_MESSAGE.findall(COLOUR.sub("", solved.log)) or ["no JUnit XML names any"]
            cause = printable(shorten(errors[0].strip(), MAX_CAUSE_LENGTH))
            raise CannotRun(f"has no test that runs: {cause}\n{_log_tail(solved)}")
        if not _passes(solved):
            raise CannotRun(f"has no test that passes after it\n{_log_tail(solved)}")
        if untouched.grade.detail:  # such as a timeout, which leaves no list of tests
            raise Unusable(f"has tests that do not finish before it\n{_log_tail(untouched)}")
        self._seen = self._seen or {(test.suite, test.name): None for test in solved.grade.tests}
        self._flaky |= named_by_date(self._folder, self._seen)
        self._seen_before |= {(test.suite, test.name) for test in untouched.grade.tests}
        for runs, probe in ((self._before, untouched), (self._after, solved)):
            runs.append(_passes(probe))
            self._flaky |= runs[0] ^ runs[-1]
        if self._before[0].issuperset(self._steady_passes()):
            steady = " every time" if (self._after[0] - self._before[0]) & self._seen_before else ""
            raise Unusable(
                f"has no test that fails before it and passes after it{steady}\n{_log_tail(solved)}"
            )

    def _steady_passes(self) -> list[TestId]:
        return [test for test in self._seen if test in self._after[0] and test not in self._flaky]

    async def _run_old_tests(self) -> set[TestId]:
        """Return the tests that pass in the parent commit, as they were written then."""
        if self._old_passes is None:
            with self._with_old_tests() as folder:
                fs.remove_tree(folder / "solution")
                self._old_passes = _passes((await self._probe(folder))[0])
        return self._old_passes

    @contextmanager
    def _with_old_tests(self) -> Iterator[Path]:
        """Yield a copy of the task whose oracle runs all the tests of the parent commit."""
        with fs.temporary_folder(self._folder.parent) as scratch:
            folder = scratch / self._folder.name
            shutil.copytree(self._folder, folder, symlinks=True)
            for name in (TEST_LIST, "oracle/files"):
                fs.remove_tree(folder / name)
            old_tests = filter(TEST_PATH.search, files_in(folder / "workspace"))
            copy_files(old_tests, folder / "workspace", folder / "oracle/files")
            yield folder

    async def _probe(self, folder: Path) -> list[Probe]:
        """Run a task's oracle untouched, and then on its solution if it has one."""
        async with self._ready(folder) as task:
            return await task.probe(self._sandbox, thorough=False)

    async def _surprises(self) -> list[Probe]:
        """Return the probes that go wrong. A leak is the quickest to find, and needs no others."""
        async with self._ready(self._folder) as task:
            if (leak := await task.probe_leak(self._sandbox)) and leak.surprise:
                return [leak]
            probes = await task.probe(self._sandbox, thorough=True)
        # A deciding test that passes now without the fix is flaky, and doing nothing would score.
        return [
            probe
            for probe in probes
            if probe.surprise or (probe.name == "untouched" and probe.grade.score)
        ]

    @asynccontextmanager
    async def _ready(self, folder: Path) -> AsyncIterator[Task]:
        """Read a task afresh, since its files change between runs, and set it up with its image."""
        source = {"name": "battery", "path": str(folder.parent), "ids": [folder.name]}
        async with AsyncExitStack() as stack:
            try:
                (task,) = registry.tasks.build(source).tasks()
                await stack.enter_async_context(task.hold_image(self._sandbox.network_settings))
                await task.set_up(self._sandbox)
            except (BadInput, JailError) as error:
                details = str(error).replace(f"{folder.resolve()}/", "")
                raise CannotRun(f"cannot be set up\n{_quote(details)}") from None
            try:
                yield task
            except (BadInput, JailError) as error:
                raise CannotRun(f"cannot be run\n{_quote(str(error))}") from None


def edited_tests(folder: Path, tests: set[TestId]) -> set[TestId]:
    """Return those of these tests whose text the commit changes.

    In any language, a test's text is taken to reach from its name to the next test's name.
    """
    edited = set()
    for file in files_in(folder / "oracle/files"):
        new, old = (read_source(folder / tree / file) for tree in ("oracle/files", "workspace"))
        starts = defaultdict(list)
        for suite, name in tests if new != old else ():
            if suite in (file, posixpath.dirname(file) or "."):
                written = re.split(r" > |::", name.partition("[")[0])[-1].partition("/")[0]
                if match := re.search(rf"{re.escape(written)}[('\"`]", new):
                    starts[match.start()].append((suite, name))
        for start, end in itertools.pairwise([*sorted(starts), len(new)]):
            if new[start:end].rpartition("\n")[0].rstrip() not in old:
                edited.update(starts[start])
    return edited


def named_by_date(folder: Path, tests: Iterable[TestId]) -> set[TestId]:
    """Return the tests that will have another name tomorrow.

    Their names hold a date of this year that no test file spells out.
    """
    year, hidden = str(datetime.now(UTC).year), folder / "oracle/files"
    dates = {test: date[0] for test in tests for date in DATE.finditer(test[1]) if year in date[0]}
    texts = [read_source(hidden / file) for file in files_in(hidden)] if dates else []
    return {test for test, date in dates.items() if not any(date in text for text in texts)}


def _passes(probe: Probe) -> set[TestId]:
    return {(test.suite, test.name) for test in probe.grade.tests if test.passed}


def _by_suite(tests: list[TestId]) -> dict[str, list[str]]:
    suites = defaultdict(list)
    for suite, name in tests:
        suites[suite].append(name)
    return suites


def _log_tail(probe: Probe) -> str:
    """Quote the end of an oracle's log, without its passing tests."""
    lines = [line for line in probe.log.splitlines() if not line.startswith("ok ")]
    return _quote("\n".join([*lines, probe.grade.error or ""]))


def _quote(text: str) -> str:
    lines = COLOUR.sub("", text).strip().splitlines()[-16:]
    return printable("\n".join(f"    | {line[:200]}" for line in lines))
