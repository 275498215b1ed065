"""Delete sweeps for good, with all their evidence. It asks first, and refuses a running sweep.

A sweep that has reused their cells keeps its own copies. Of a link, only the link is removed.
"""

import asyncio
import sys
from argparse import ArgumentParser, Namespace

from matrix.cli.status import describe_size, local_time
from matrix.evidence.overview import read_overview
from matrix.evidence.sweep import Sweep, find_sweep
from matrix.runner.stored import manage
from matrix.util import paths
from matrix.util.errors import BadInput
from matrix.util.text import plural, printable


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("sweeps", nargs="+", metavar="SWEEP", help="the name of a sweep, in full")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")


def main(args: Namespace) -> int:
    results = paths.results()
    if not results.is_dir():
        find_sweep(results, None)  # raises the usual error
    try:
        with manage.trash_folder(results) as trash:
            sweeps = list(dict.fromkeys(manage.find_idle(results, name) for name in args.sweeps))
            if not (args.yes or _confirm(sweeps)):
                print("Nothing was removed.")
                return 1
            for sweep in sweeps:
                asyncio.run(manage.remove(sweep, trash))
                print(printable(f"Removed the sweep {sweep.name}."), flush=True)
            manage.update_database(results)  # first, since a large sweep's files take a while
    except OSError as error:
        raise BadInput(f"cannot remove {error.filename}: {error.strerror}") from None
    return 0


def _confirm(sweeps: list[Sweep]) -> bool:
    """Describe the sweeps, and ask on the terminal whether they should go."""
    if not sys.stdin.isatty():
        raise BadInput("there is no terminal to ask on; --yes removes without asking")
    for sweep in sweeps:
        print(printable(f"{sweep.name}: {_describe(sweep)}"), file=sys.stderr)
    question = f"Delete {plural(len(sweeps), 'sweep')} for good? [y/N] "
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _describe(sweep: Sweep) -> str:
    if sweep.folder.is_symlink():
        return f"a link to {sweep.folder.resolve()}, which stays"
    try:
        overview = read_overview(sweep)
    except BadInput as error:
        return str(error)
    scored = plural(overview.totals["passed"] + overview.totals["failed"], "scored cell")
    arms, created = plural(len(overview.manifest.arms), "arm"), overview.manifest.created
    return f"created {local_time(created)}, {arms}, {scored}, {describe_size(overview)}"
