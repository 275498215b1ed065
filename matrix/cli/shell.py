"""Open a shell in a cell's jail, with the workspace as the agent left it.

In there, the command `oracle` grades the workspace with the task's present oracle, whose files are
in /oracle. It exits with 0 for passed, 1 for failed and 2 for an error. Commands may also come on
standard input. The workspace is a copy, so no evidence changes. On a terminal, this needs the
program `script` from util-linux.

Only the workspace is stored, and not the agent's home folder, /tmp or commits. There is none for
a conversation, a task in Harbor's format, or an attempt that was not graded or left a file too
large to keep.
"""

from __future__ import annotations

import asyncio
import logging
import os
import subprocess
from argparse import ArgumentParser, Namespace
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from matrix.cli import cell_argument
from matrix.cli.signals import run_until_signal
from matrix.util import paths
from matrix.util.errors import BadInput

if TYPE_CHECKING:
    from matrix.evidence.sweep import Sweep
    from matrix.types.record import Attempt, Cell
    from matrix.types.task import Task

log = logging.getLogger(__name__)


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("cell", help=cell_argument.HELP)
    parser.add_argument(
        "--copy",
        type=Path,
        metavar="DIR",
        help="only write the workspace to a new or empty folder; read it before you run any of it",
    )
    parser.add_argument("--sandbox", help="use this sandbox; a cell that had none gets the default")
    parser.add_argument(
        "--trust", action="store_true", help="run an imported sweep's setup scripts, this once"
    )


def main(args: Namespace) -> int:
    from matrix.evidence import lookup, trust
    from matrix.types.sandbox import JailError

    name = cell_argument.resolve(args.cell)
    sweep, cell = lookup.find_cell(paths.results(), name)
    folder = lookup.find_attempt(sweep, cell, name)
    if trust.refusal(sweep, "shell") and not args.trust:
        raise BadInput(
            f"the sweep {sweep.name} was imported, and this would run the scripts that it names.\n"
            f"Read manifest.json and tasks/ in {sweep.folder}. To allow it, add --trust"
        )
    if args.copy:
        _check_target(args.copy)
    try:
        return asyncio.run(run_until_signal(_open(sweep, cell, folder, args)))
    except JailError as error:
        raise BadInput(str(error)) from None
    except asyncio.CancelledError:
        return 130


async def _open(sweep: Sweep, cell: Cell, folder: Path, args: Namespace) -> int:
    """Restore the attempt's workspace, and then copy it or run the shell in it."""
    from matrix.evidence import secrets
    from matrix.evidence.sweep import Sweep, read_attempt
    from matrix.plan import tasks
    from matrix.runner.stored.regrade import choose_sandbox
    from matrix.runner.stored.shell import run_shell
    from matrix.runner.task_images import hold_stored_image
    from matrix.types.task import Stage

    manifest, attempt = sweep.manifest(), read_attempt(folder)
    holder = Sweep(folder.parent.parent)  # a cell that was run again has a folder of its own
    _require_graded(attempt)
    task = tasks.reload(cell.task, manifest.tasks[cell.task])
    sandbox = choose_sandbox(next(arm for arm in manifest.arms if arm.id == cell.arm), args.sandbox)
    sandbox.check()
    name = manifest.workspace or task.name
    async with AsyncExitStack() as stack:
        stage = stack.enter_context(
            Stage.temporary(sandbox, attempt.limits, attempt.settings.tag, workspace=name)
        )
        try:
            await stack.enter_async_context(hold_stored_image(task, sandbox, attempt.task))
            kept = _kept_task(holder, attempt.task.digest, task, stage.scratch)
            restored = await task.restore(stage, folder, kept)
        except BadInput as error:
            raise BadInput(f"{error}. To read the cell: matrix show {args.cell}") from None
        if secrets.is_work_masked(folder, attempt):
            log.warning("A secret in the agent's work is masked, as it is in the evidence.")
        if args.copy:
            _copy(restored.jail.workspace.host, args.copy)
            return 0
        if task.digest != attempt.task.digest:
            log.warning("The task has changed since. The workspace is the old one, the oracle new.")
        if os.isatty(0):
            log.info("%s, as the agent left it. Nothing that you change here is kept.", task.name)
            log.info("`oracle` grades it, and its files are in %s.", restored.oracle_files)
        return await run_shell(restored, stage.scratch, cell.id[:8])


def _require_graded(attempt: Attempt) -> None:
    """Raise BadInput unless the attempt got as far as the grading, which stores its work."""
    if not attempt.grade:
        state = "is not finished" if attempt.status == "running" else "ended before it was graded"
        raise BadInput(
            f"attempt {attempt.number} of {attempt.cell} {state}, so it has no workspace"
        )


def _kept_task(holder: Sweep, digest: str, task: Task, scratch: Path) -> Path:
    """Return a whole copy of the task as it was. Today's task will do, if it is still the same."""
    if holder.is_kept_whole(digest) is not False:
        return holder.kept(digest)
    if task.digest != digest:
        raise BadInput(f"{holder.kept(digest)} is damaged")
    task.keep(scratch / digest)
    return scratch / digest


def _check_target(target: Path) -> None:
    if target.resolve().is_relative_to(paths.results()):
        raise BadInput(f"--copy {target} would write among the results")
    if os.path.lexists(target) and not (target.is_dir() and not any(target.iterdir())):
        raise BadInput(f"--copy needs a new or empty folder, and {target} is not one")


def _copy(workspace: Path, target: Path) -> None:
    """Copy with `cp`, which unlike `shutil` takes pipes and very deep folders."""
    try:
        target.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"cannot make {target}: {error.strerror}") from None
    command = ["cp", "-RP", "--", f"{workspace}/.", str(target)]
    if errors := subprocess.run(command, capture_output=True).stderr:
        raise BadInput(
            f"the copy in {target} is incomplete: {os.fsdecode(errors.splitlines()[0])!r}"
        )
    log.info("The workspace is in %s.", target)
