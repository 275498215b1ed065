"""Try models and agents on tasks. A comma compares values, as in client=pi,opencode.

Each combination of values is an arm, each try at a task is a cell, and the whole run is a sweep.
It exits with 0 if every cell passed, failed or was skipped, and with 1 if any is pending, invalid
or disqualified.

All cells of a model run together, so that it loads once. Its arms take turns of eight cells, so
that a server that slows down affects them alike, and its prompt cache stays warm. One sweep runs on
a server at a time, and a second on the same machine waits for it.

With sweep=NAME of an existing sweep, any backend, model, client or task that you leave out is taken
from its earlier command.

--plan estimates the time from your earlier cells of the same arm or model. It leaves out grading,
the judge, and any arm that has nothing to go by.
"""

import asyncio
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from matrix.util.text import mark_simulated, plural, printable

if TYPE_CHECKING:
    from matrix.evidence.manifest import Arm
    from matrix.plan.plan import Plan


EXAMPLES = """\
examples:
  matrix run experiment=demo
  matrix run model=qwen3-coder:30b,devstral client=pi,opencode task=liveness
  matrix run backend=llama_server model=./m.gguf task=core repeats=3 context=65536
  matrix run backend=openai backend.url=http://box:8000/v1 model=M decoding=greedy

`matrix list` shows what there is to choose, and `--cfg job` the keys with their values."""


def arguments(parser: ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = EXAMPLES, RawDescriptionHelpFormatter
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="such as model=NAME")
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="accepted as in Hydra, but not needed"
    )
    parser.add_argument("--plan", action="store_true", help="only print the arms, cells and hours")
    parser.add_argument("--cfg", choices=["job"], help="only print each arm's settings")
    parser.add_argument(
        "-cd", "--config-dir", type=Path, metavar="DIR", help="a further folder like ./conf"
    )


def main(args: Namespace) -> int:
    from matrix.plan.plan import make_plan

    plan = asyncio.run(make_plan(args.overrides, args.config_dir))
    if args.cfg or args.plan:
        (print_config if args.cfg else print_plan)(plan)
        plan.announce(preview=args.plan)
        return 0

    from matrix.cli import run_sweep
    from matrix.runner.sweep import prepare_sweep

    options = [f"--config-dir={args.config_dir}"] if args.config_dir else []
    sweep, work = prepare_sweep(plan, [*args.overrides, *options])
    return run_sweep.run_and_summarise(work, sweep)


def print_plan(plan: "Plan") -> None:
    """Print a table of the arms, and the size of the sweep."""
    from matrix.plan.estimate import describe_duration
    from matrix.util.tables import print_table

    tagged = len({arm.settings.tag for arm in plan.arms}) > 1
    rows = [
        (
            arm.name,
            mark_simulated(arm.settings.backend["name"], arm.simulated),
            arm.settings.label,
            arm.settings.client["name"],
            *[arm.settings.tag] * tagged,
            len(arm.tasks),
            arm.size,
        )
        for arm in plan.arms
    ]
    header = ("arm", "backend", "model", "client", *["tag"] * tagged, "tasks", "cells")
    print_table(header, rows, sys.stdout)
    counts = {"arm": len(plan.arms), "task": len(plan.tasks), "cell": plan.size}
    print("\n" + ", ".join(plural(count, noun) for noun, count in counts.items()))
    print(describe_duration(plan))


def print_config(plan: "Plan") -> None:
    """Print a YAML document for each arm, with the value of every key."""
    import msgspec
    import yaml

    from matrix.plan.settings import with_defaults

    protocol = plan.protocol and msgspec.structs.asdict(plan.protocol)
    budget = plan.budget_s and f"{plan.budget_s:.0f}s"
    sweep_wide = {"sweep": plan.sweep, "reuse": plan.reuse, "budget": budget, "protocol": protocol}
    sweep_wide |= {"hydra/launcher": None} | plan.launcher
    for arm in plan.arms:
        config = with_defaults(arm.settings) | _task_keys(plan, arm) | sweep_wide
        plain = msgspec.json.decode(msgspec.json.encode(config | plan.variables[arm.id]))
        text = yaml.safe_dump(plain, sort_keys=False, allow_unicode=True)
        print(f"---  # {printable(arm.name)}\n{text}", end="")


def _task_keys(plan: "Plan", arm: "Arm") -> dict[str, Any]:
    """Return the keys that depend on an arm's tasks. A list means that they differ."""
    from matrix.plan.keys import option_defaults

    values: dict[str, list[Any]] = {}
    for name in arm.tasks:
        task, source = plan.tasks[name].task, plan.tasks[name].source
        options = option_defaults("task", source["name"]) | source
        del options["name"], options["ids"]  # `task` lists what they select
        own = {f"task.{option}": value for option, value in options.items()}
        if arm.settings.min_context is None:
            own["min_context"] = task.min_context
        for key, value in own.items():
            if value not in values.setdefault(key, []):
                values[key].append(value)
    distinct = {key: items if len(items) > 1 else items[0] for key, items in values.items()}
    return {"task": list(arm.tasks), **distinct, "repeats": max(arm.tasks.values())}
