"""Define the public API, which `from matrix import ...` offers.

It has the names that plugins are written with, and two functions: `run` and `results`.
"""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from matrix.util import paths

# isort: off
# Any plugin: its hooks, its errors for bad input, and the settings that it is given.
from matrix.hookspecs import hookimpl as hookimpl
from matrix.util.errors import BadInput as BadInput
from matrix.util.errors import unknown as unknown
from matrix.types.settings import Limits as Limits
from matrix.types.settings import RoleName as RoleName
from matrix.types.settings import Settings as Settings

# Anything that talks to a model: the one conversation format.
from matrix.types.chat import Call as Call
from matrix.types.chat import Decoding as Decoding
from matrix.types.chat import Image as Image
from matrix.types.chat import Message as Message
from matrix.types.chat import Refusal as Refusal
from matrix.types.chat import Reply as Reply
from matrix.types.chat import Request as Request
from matrix.types.chat import Tool as Tool
from matrix.types.chat import Usage as Usage
from matrix.parsing.reasoning import split_reasoning as split_reasoning
from matrix.parsing.reasoning import without_reasoning as without_reasoning

# A client adapter: its contract, ways to install the program, and its conformance test.
from matrix.types.client import Client as Client
from matrix.types.client import Edit as Edit
from matrix.types.client import Installed as Installed
from matrix.types.client import Launch as Launch
from matrix.types.client import Scene as Scene
from matrix.types.client import Shell as Shell
from matrix.types.client import ToolError as ToolError
from matrix.types.record import Capability as Capability
from matrix.types.record import Purpose as Purpose
from matrix.types.record import StoppedBy as StoppedBy
from matrix.clients.packaged import Packaged as Packaged
from matrix.clients.setup.configurable import Configurable as Configurable
from matrix.clients.setup.deliver import Place as Place
from matrix.clients.setup.deliver import Places as Places
from matrix.types.setup import McpServer as McpServer
from matrix.types.setup import SetupRefused as SetupRefused
from matrix.clients.install import npm_package as npm_package
from matrix.clients.install import pip_package as pip_package
from matrix.clients.install import processor as processor
from matrix.clients.install import starter as starter
from matrix.clients.local_build import own_build as own_build
from matrix.doctor import assert_conforms as assert_conforms

# A backend.
from matrix.types.backend import Backend as Backend
from matrix.types.backend import Draft as Draft
from matrix.types.backend import Model as Model
from matrix.types.backend import Origin as Origin
from matrix.types.record import ModelFacts as ModelFacts

# A parser for tool calls that are written as text, and helpers for their arguments.
from matrix.types.parser import Parser as Parser
from matrix.types.parser import Reading as Reading
from matrix.types.parser import Spot as Spot
from matrix.types.parser import Written as Written
from matrix.parsing.arguments import NAME as NAME
from matrix.parsing.arguments import TaggedArguments as TaggedArguments
from matrix.parsing.arguments import as_arguments as as_arguments
from matrix.parsing.arguments import object_arguments as object_arguments
from matrix.parsing.calls import find_calls as find_calls

# A metric: the evidence that it reads, and ways to read a closing message.
from matrix.types.episode import Episode as Episode
from matrix.types.episode import Metric as Metric
from matrix.types.episode import ToolUse as ToolUse
from matrix.types.episode import Turn as Turn
from matrix.types.episode import metric as metric
from matrix.types.record import Attempt as Attempt
from matrix.types.record import Exchange as Exchange
from matrix.parsing.endings import claims_success as claims_success
from matrix.parsing.endings import ending as ending
from matrix.parsing.endings import language_of as language_of
from matrix.parsing.endings import prose as prose

# A task. The names for conversation tasks come from their plugin, through `matrix/__init__.py`.
from matrix.types.task import Probe as Probe
from matrix.types.task import Solution as Solution
from matrix.types.task import Stage as Stage
from matrix.types.task import Task as Task
from matrix.types.task import TaskSource as TaskSource
from matrix.types.task import Trial as Trial
from matrix.types.record import Grade as Grade
from matrix.types.record import TaskFacts as TaskFacts
from matrix.types.record import Test as Test

# A customer, who plays the other side of a dialogue.
from matrix.types.customer import Customer as Customer
from matrix.types.customer import CustomerFault as CustomerFault
from matrix.types.customer import Said as Said
from matrix.types.customer import Visit as Visit

# A sandbox, and the jails that tasks and clients run programs in.
from matrix.types.sandbox import Finished as Finished
from matrix.types.sandbox import Folder as Folder
from matrix.types.sandbox import Jail as Jail
from matrix.types.sandbox import JailError as JailError
from matrix.types.sandbox import JailSpec as JailSpec
from matrix.types.sandbox import Process as Process
from matrix.types.sandbox import Sandbox as Sandbox

# A policy, which picks the cells to run, and the statistics of the built-in ones.
from matrix.types.policy import Decision as Decision
from matrix.types.policy import Policy as Policy
from matrix.types.policy import Result as Result
from matrix.types.policy import SweepState as SweepState
from matrix.types.record import Cell as Cell
from matrix.stats.task_order import tasks_per_look as tasks_per_look
from matrix.stats.race import run_race as run_race
# isort: on

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def run(*overrides: str) -> str:
    """Do what `matrix run` does with these overrides, and return the sweep's name.

    Raises BadInput where the command would exit 2. Cells may be left unscored: see their `status`.
    """
    from matrix import database
    from matrix.plan.plan import make_plan
    from matrix.runner.progress import warn_of_failed_metrics
    from matrix.runner.sweep import prepare_sweep

    async def work() -> str:
        sweep, running = prepare_sweep(await make_plan(overrides), overrides)
        await running
        return sweep.name

    name = _run_in_thread(work())
    with database.connect(paths.results(), threads=1) as db:
        warn_of_failed_metrics(db, name)
    return name


def results(folder: str | Path | None = None) -> DuckDBPyConnection:
    """Open a read-only DuckDB connection with the views of `matrix sql`, as they stand now."""
    from matrix import database

    return database.connect(Path(folder).resolve() if folder else paths.results())


def _run_in_thread(work: Coroutine[None, None, str]) -> str:
    """Run a coroutine on a new loop in a new thread, since a notebook already runs a loop."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    with closing(loop), ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(loop.run_until_complete, task).result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(task.cancel)
            raise
