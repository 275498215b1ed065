"""Merge archives from `matrix export` into the results. Nothing in them is run.

A sweep that you have already gains the new attempts, and loses nothing. Another sweep of the same
name is renamed to NAME-MACHINE. An archive is refused if it has other results for the same attempt,
or scores from another version of a task, model, server or client.

It is also refused if it is damaged, has a newer format, has a path that leads outside it, has over
2,000,000 entries, or unpacks to over both 1 GiB and 200 times its size. These checks do not prove
who made it. An archive can name programs and scripts, so commands that would run those need
--trust.
"""

import asyncio
import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from matrix.util import paths
from matrix.util.errors import BadInput
from matrix.util.text import plural, printable


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "archives", nargs="+", type=Path, metavar="FILE.zip", help="an archive from matrix export"
    )


def main(args: Namespace) -> int:
    from matrix import database
    from matrix.export.merge import import_archive

    results = paths.results()
    if missing := [file for file in args.archives if not file.is_file()]:
        raise BadInput(f"there is no file {missing[0]}")
    for file in args.archives:
        try:
            sweep, attempts, changed = asyncio.run(import_archive(file, results))
        except OSError as error:
            raise BadInput(f"cannot write to {results}: {error.strerror}") from None
        manifest = sweep.manifest()
        simulated = any(arm.simulated for arm in manifest.arms)
        origin = f"{manifest.machine}, simulated" if simulated else manifest.machine
        added = plural(attempts, "new attempt") if changed else "nothing new"
        print(printable(f"{file}: {added} in the sweep {sweep.name} (from {origin})"))
    database.refresh(results)
    print(printable(f"\nNext: matrix report --sweep {shlex.quote(sweep.name)}"))
    return 0
