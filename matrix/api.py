"""matrix from Python: run a sweep, and open the results."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from matrix import folders

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def run(*overrides: str) -> str:
    """Do what `matrix run` does with these overrides, and return the sweep's name.

    Raises BadInput where the command would exit 2. Cells may be left unscored: see their `status`.
    """
    from matrix import database
    from matrix.plan.plan import make
    from matrix.schedule import start

    async def work() -> str:
        sweep, running = start.begin(await make(overrides), overrides)
        await running
        return sweep.name

    name = _to_the_end(work())
    database.refresh(folders.results())
    return name


def results(folder: str | Path | None = None) -> DuckDBPyConnection:
    """A read-only DuckDB connection with the views of `matrix sql`, as they stand now."""
    from matrix import database

    return database.connect(Path(folder).resolve() if folder else folders.results())


def _to_the_end(work: Coroutine[None, None, str]) -> str:
    """On a loop of its own, in a thread of its own, since a notebook's is taken."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    with closing(loop), ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(loop.run_until_complete, task).result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(task.cancel)
            raise
