"""Every probe of many tasks, a task per core, as rows of text."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence

from msgspec import Struct

from matrix.cores import usable_cores
from matrix.errors import BadInput
from matrix.text import printable
from matrix.types.sandbox import JailError, Sandbox
from matrix.types.task import Probe, Task

LOG_LINES = 30
PROBE_WIDTH = 26


class Checked(Struct, frozen=True):
    task: str
    probes: list[Probe] = []
    error: str | None = None  # it could not be probed at all

    @property
    def surprises(self) -> int:
        return sum(probe.surprise for probe in self.probes) + bool(self.error)

    @property
    def unproven(self) -> bool:
        return not self.error and all(probe.name != "solution" for probe in self.probes)


async def check(
    tasks: Sequence[Task], sandbox: Sandbox, caps: Mapping[str, float]
) -> AsyncIterator[Checked]:
    """In the order given. `caps` beat each task's own limits."""
    cores = asyncio.Semaphore(usable_cores())

    async def one(task: Task) -> Checked:
        async with cores:
            try:
                await task.set_up(sandbox)
                return Checked(task.name, await task.within(caps).probe(sandbox, thorough=True))
            except (BadInput, JailError) as error:
                return Checked(task.name, error=str(error))

    for running in [asyncio.create_task(one(task)) for task in tasks]:
        yield await running


def header(width: int) -> str:
    return _row(width, "task", "probe", "expected", "got", "score", "")


def rows(checked: Checked, width: int) -> Iterator[str]:
    """A row for each probe, and under a surprise the end of the oracle's log."""
    if checked.error:
        yield _row(width, checked.task, "-", "-", "error", "-", "SURPRISE")
        yield from _indented(checked.error)
    for probe in checked.probes:
        grade = probe.grade
        expected = {True: "pass", False: "fail", None: "either"}[probe.expected]
        got = "error" if grade.error else "pass" if grade.passed else "fail"
        score = "-" if grade.score is None else f"{grade.score:.2f}"
        verdict = "SURPRISE" if probe.surprise else "ok"
        yield _row(width, checked.task, probe.name, expected, got, score, verdict)
        if probe.surprise:
            yield from _indented(f"{probe.log.rstrip()}\n{grade.error or ''}")
    if checked.unproven:
        yield _row(width, checked.task, "-", "-", "-", "-", "unproven: it has no solution")


def _row(
    width: int, task: str, probe: str, expected: str, got: str, score: str, verdict: str
) -> str:
    cells = (
        f"{task:<{width}}  {probe:<{PROBE_WIDTH}}  {expected:<8}  {got:<5}  {score:>5}  {verdict}"
    )
    return printable(cells.rstrip())


def _indented(log: str) -> list[str]:
    lines = log.strip().splitlines()[-LOG_LINES:] or ["(the oracle printed nothing)"]
    return [printable(f"    | {line[:300]}") for line in lines]
