"""Write a sweep as one archive, its views as Parquet or CSV, or its cells as ATIF trajectories.

An archive holds all finished attempts, and each task with its oracle and solution, but no secret.
In CSV, text that a spreadsheet would run as a formula gets a leading apostrophe. ATIF is Harbor's
trajectory format, in version 1.7; titles, compactions and other models' requests are its subagent
trajectories.
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from matrix.util import paths
from matrix.util.errors import BadInput
from matrix.util.text import mark_simulated, plural

if TYPE_CHECKING:
    from matrix.evidence.sweep import Sweep

SUFFIXES = {".zip": "zip", ".parquet": "parquet", ".csv": "csv"}  # the formats of a single file


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--sweep", help="the sweep to export (default: the latest)")
    parser.add_argument(
        "--format",
        choices=[*SUFFIXES.values(), "atif"],
        help="what to write (default: by the suffix of --output, or else zip)",
    )
    parser.add_argument(
        "-o", "--output", type=Path, help="a file; or a folder, for all views or for trajectories"
    )
    parser.add_argument(
        "--view", help="the view to write (default: cells to a file, and all to a folder)"
    )


def main(args: Namespace) -> int:
    import duckdb

    from matrix.evidence.sweep import find_sweep

    sweep = find_sweep(paths.results(), args.sweep)
    format = _choose_format(args)
    output = args.output or Path(sweep.name + (".zip" if format == "zip" else f"-{format}"))
    try:
        written = _export(sweep, output, format, args.view)
    except (OSError, duckdb.IOException) as error:
        raise BadInput(f"cannot write {output}: {getattr(error, 'strerror', error)}") from None
    simulated = any(arm.simulated for arm in sweep.manifest().arms)
    print(f"{output}: {written} of the sweep {mark_simulated(sweep.name, simulated)}")
    return 0


def _choose_format(args: Namespace) -> str:
    """Return the format that the options ask for, and check that they agree."""
    by_suffix = SUFFIXES.get(args.output.suffix.lower()) if args.output else None
    format: str = args.format or by_suffix or "zip"
    if args.output and args.output.suffix[1:].isalpha() and not (by_suffix or args.format):
        raise BadInput(f"{args.output} must end in one of {', '.join(SUFFIXES)}, or give --format")
    if by_suffix not in (None, format):
        raise BadInput(f"--format {format} does not write a {args.output.suffix} file")
    if args.view and format not in ("parquet", "csv"):
        raise BadInput("--view goes with --format parquet or csv")
    return format


def _export(sweep: Sweep, output: Path, format: str, view: str | None) -> str:
    """Write the sweep in one format, and describe what was written."""
    if format == "zip":
        from matrix import database
        from matrix.export import archive

        with suppress(BadInput):  # results that are read-only can still be packed
            database.refresh(sweep.folder.parent)  # it keeps what the user's plugins measure
        return plural(archive.write(sweep, output), "finished attempt")
    if format == "atif":
        from matrix.export import atif

        count = atif.write(sweep, output)
        return f"{count} {'trajectory' if count == 1 else 'trajectories'}"
    from matrix.export import tables

    single = output.suffix.lower() in SUFFIXES
    views = tables.write(sweep, output, format, view or ("cells" if single else None), single)
    return f"{len(views)} views" if len(views) > 1 else f"the view {views[0]}"
