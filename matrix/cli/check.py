"""Test each task's oracle, the hidden check that grades it. No model is called.

Each row is a probe, in which the oracle grades work whose right verdict is known. It must fail the
untouched task and every cheat, and pass the solution. The probes named `generic` are cheats that
matrix brings, and `leak` passes if the agent cannot read the solution anywhere. Any other verdict
is a surprise, and the command then exits with 1.
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import PurePath
from typing import TYPE_CHECKING

from matrix.util.errors import BadInput
from matrix.util.text import plural, printable

if TYPE_CHECKING:
    from matrix.runner.oracle_check import FullCheck
    from matrix.types.sandbox import Sandbox
    from matrix.types.settings import Settings
    from matrix.types.task import Task

PROBE_WIDTH = 26
LOG_LINES = 30  # of the oracle, under a surprise


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "tasks",
        nargs="*",
        metavar="TASK",
        help="a task, a suite, or a setting such as task.path=DIR, limits.oracle_s=600 or "
        "sandbox=none; without any, every task folder",
    )


def main(args: Namespace) -> int:
    import asyncio

    names = [name for word in args.tasks if "=" not in word for name in word.split(",") if name]
    return asyncio.run(_check(names, [word for word in args.tasks if "=" in word]))


async def _check(names: list[str], overrides: list[str]) -> int:
    """Print each task's rows as soon as it is checked, and return the exit status."""
    from matrix.runner.oracle_check import full_check

    tasks = _select_tasks(names, overrides)
    sandbox, limits = await _sandbox_and_limits(overrides)
    sandbox.check()
    width = max(len("task"), *(len(task.name) for task in tasks))
    probes, surprising = 0, []
    print(_row("task".ljust(width), "probe", "expected", "got", "score", verdict=""))
    async for result in full_check(tasks, sandbox, limits):
        print(*_rows(result, width), sep="\n", flush=True)
        probes += len(result.probes)
        if result.has_surprise:
            surprising.append(result.task)
    outcome = f"surprises in {', '.join(surprising)}" if surprising else "no surprises"
    print(f"\n{plural(len(tasks), 'task')}, {probes} probes: {outcome}")
    return 1 if surprising else 0


def _select_tasks(names: list[str], overrides: list[str]) -> list[Task]:
    from matrix.plan.tasks import by_name, select

    # A shell completes a task as `battery/NAME/`.
    choices = [f"task={PurePath(name).name}" for name in names]
    choices += [override for override in overrides if override.startswith("task=")]
    options = [override for override in overrides if not override.startswith("task=")]
    selected = [
        chosen for choice in choices or ["task=battery"] for chosen in select([choice, *options])
    ]
    return [chosen.task for chosen in by_name(selected).values()]


async def _sandbox_and_limits(overrides: list[str]) -> tuple[Sandbox, dict[str, float]]:
    """Return the sandbox and the limits that a run with these overrides would give its oracles."""
    from matrix.plan import network
    from matrix.plan.arms import settings_for
    from matrix.runner.oracle_check import ORACLE_LIMITS

    usable = ("task", "sandbox", *network.KEYS, *(f"limits.{limit}" for limit in ORACLE_LIMITS))
    for key in (override.partition("=")[0].lstrip("+") for override in overrides):
        if key not in usable and key.partition(".")[0] not in usable:
            raise BadInput(f"{key} has no effect on a check, which takes {', '.join(usable)}")
    first, *others = await settings_for(["model=any", *overrides])
    if any(_for_oracle(other) != _for_oracle(first) for other in others):
        raise BadInput("a check takes one sandbox, and one value of each limit and network key")
    return network.sandbox_of(first), first.limits


def _for_oracle(settings: Settings) -> tuple[object, ...]:
    return settings.sandbox, settings.limits, settings.network_settings


def _rows(result: FullCheck, width: int) -> Iterator[str]:
    """Yield a row for each probe, and under a surprise the end of the oracle's log."""
    task = result.task.ljust(width)
    if result.error:
        yield _row(task, got="error", verdict="SURPRISE")
        yield from _quote_log(result.error)
    for probe in result.probes:
        grade = probe.grade
        expected = {True: "pass", False: "fail", None: "either"}[probe.expected]
        got = "error" if grade.error else "pass" if grade.passed else "fail"
        score = "-" if grade.score is None else f"{grade.score:.2f}"
        verdict = "SURPRISE" if probe.surprise else "ok"
        yield _row(task, probe.name, expected, got, score, verdict=verdict)
        if probe.surprise and probe.max_score is not None:
            yield f"    doing nothing scores {probe.max_score:.2f}"
        if probe.surprise:
            yield from _quote_log(f"{probe.log.rstrip()}\n{grade.error or ''}")
    if result.unproven:
        yield _row(task, verdict="unproven: it has no solution")


def _row(
    task: str,
    probe: str = "-",
    expected: str = "-",
    got: str = "-",
    score: str = "-",
    *,
    verdict: str,
) -> str:
    """Format a row. The widths are fixed, since rows are printed before the next is known."""
    row = f"{task}  {probe:<{PROBE_WIDTH}}  {expected:<8}  {got:<5}  {score:>5}  {verdict}"
    return printable(row.rstrip())


def _quote_log(log: str) -> list[str]:
    lines = log.strip().splitlines()[-LOG_LINES:] or ["(the oracle printed nothing)"]
    return [printable(f"    | {line[:300]}") for line in lines]
