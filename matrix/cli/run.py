"""Plan a sweep and run it. A comma sweeps a key, as in client=pi,opencode."""

import asyncio
import logging
import shlex
import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from matrix import folders
from matrix.text import printable
from matrix.types.settings import Limits

if TYPE_CHECKING:
    from matrix.plan.plan import Plan

log = logging.getLogger(__name__)


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("-m", "--multirun", action="store_true", help="as in Hydra; not needed")
    parser.add_argument("--plan", action="store_true", help="print the arms and the cell count")
    parser.add_argument("--cfg", choices=["job"], help="print each arm's config")


def main(args: Namespace) -> int:
    from matrix.plan.plan import make

    plan = asyncio.run(make(args.overrides))
    for notice in plan.notices:
        log.warning("%s", notice)
    if plan.protocol and plan.protocol.stop_early and not args.plan:
        warn_of_power(plan)  # or it would stop after one block, and seem to have found a tie
    if args.cfg or args.plan:
        (print_config if args.cfg else print_plan)(plan)
        return 0

    from matrix.cli import ending
    from matrix.schedule import start

    sweep = start.sweep_for(plan, folders.results())
    command = shlex.join(["matrix", "run", *args.overrides])
    return ending.see_through(start.run(plan, sweep, command), sweep)


def print_plan(plan: "Plan") -> None:
    from matrix.database.formats import print_table

    rows = [
        (
            arm.name,
            arm.settings.backend["name"] + " (simulated)" * arm.simulated,
            arm.settings.label,
            arm.settings.client["name"],
            arm.settings.tag,
            len(arm.tasks),
            arm.size,
        )
        for arm in plan.arms
    ]
    print_table(("arm", "backend", "model", "client", "tag", "tasks", "cells"), rows, sys.stdout)
    print(f"\n{len(plan.arms)} arms, {len(plan.tasks)} tasks, {plan.size} cells")
    warn_of_power(plan)


def warn_of_power(plan: "Plan") -> None:
    from matrix.plan import power
    from matrix.stats import protocol

    repeats = max(max(arm.tasks.values()) for arm in plan.arms)
    declared = len(protocol.pairs(plan.protocol, plan.arms)) if plan.protocol else 0
    if warning := power.warning(len(plan.tasks), repeats, len(plan.arms), plan.protocol, declared):
        log.warning("%s", warning)


def print_config(plan: "Plan") -> None:
    import msgspec
    import yaml

    for arm in plan.arms:
        config = msgspec.to_builtins(arm.settings) | {"task": list(arm.tasks)}
        config["limits"] = msgspec.to_builtins(Limits(**arm.settings.limits))
        config["repeats"] = max(arm.tasks.values())
        if plan.protocol:
            config["protocol"] = msgspec.json.decode(msgspec.json.encode(plan.protocol))
        text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
        print(f"---  # {printable(arm.name)}\n{text}", end="")
