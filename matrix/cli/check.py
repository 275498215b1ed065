"""Test the oracles: each must fail the untouched task and every cheat, and pass the solution."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matrix.types.sandbox import Sandbox
    from matrix.types.task import Task


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "tasks",
        nargs="*",
        metavar="TASK",
        help="a task, a suite, or an override such as task.path=DIR or sandbox=none; "
        "without any, the whole battery",
    )


def main(args: Namespace) -> int:
    import asyncio

    from matrix import registry

    chosen = [word.partition("=")[2] for word in args.tasks if word.startswith("sandbox=")]
    tasks = _select([word for word in args.tasks if not word.startswith("sandbox=")])
    sandbox = registry.sandboxes.build({"name": chosen[-1] if chosen else "bubblewrap"})
    sandbox.check()
    return asyncio.run(_check(tasks, sandbox))


def _select(words: list[str]) -> list[Task]:
    from pathlib import PurePath

    from matrix.plan.tasks import select

    overrides = [word for word in words if "=" in word]
    names = [name for word in words if "=" not in word for name in word.split(",") if name]
    # A shell completes a task as `battery/NAME/`.
    picks = [f"task={PurePath(name).name}" for name in names]
    picks += [word for word in overrides if word.startswith("task=")]
    options = [word for word in overrides if not word.startswith("task=")]
    found = [one.task for pick in picks or ["task=battery"] for one in select([pick, *options])]
    return list({task.name: task for task in found}.values())


async def _check(tasks: list[Task], sandbox: Sandbox) -> int:
    from matrix.check import thorough

    width = max(len("task"), *(len(task.name) for task in tasks))
    probes, surprising = 0, []
    print(thorough.header(width))
    async for checked in thorough.check(tasks, sandbox):
        print(*thorough.rows(checked, width), sep="\n", flush=True)
        probes += len(checked.probes)
        surprising += [checked.task] if checked.surprises else []
    outcome = f"surprises in {', '.join(surprising)}" if surprising else "no surprises"
    print(f"\n{len(tasks)} task{'s' * (len(tasks) != 1)}, {probes} probes: {outcome}")
    return 1 if surprising else 0
