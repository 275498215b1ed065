"""Query the results of every sweep, also while one runs. SHOW TABLES lists the views.

It takes one query, and can neither change results nor read or write a file. In CSV, text that a
spreadsheet would run as a formula gets a leading apostrophe.
"""

import logging
import os
import sys
from argparse import ArgumentParser, Namespace

from matrix import database
from matrix.evidence.sweep import no_sweep_message
from matrix.live.published import running_sweeps
from matrix.util import paths, tables
from matrix.util.errors import BadInput
from matrix.util.text import listing, printable

log = logging.getLogger(__name__)

PRINTERS = {"table": tables.print_table, "csv": tables.print_csv, "json": tables.print_json}


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("query", help="in DuckDB's SQL; - reads it from standard input")
    parser.add_argument(
        "--format", choices=PRINTERS, default="table", help="how to print the rows (default: table)"
    )


def main(args: Namespace) -> int:
    from matrix.database.query import run_query

    encoded = sys.stdin.buffer.read() if args.query == "-" else os.fsencode(args.query)
    try:
        query = encoded.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput("the query is not UTF-8 text") from None
    with database.connect(paths.results()) as db:
        result = run_query(db, query)
        sweeps = run_query(db, "SELECT sweep, simulated FROM sweeps ORDER BY created DESC").rows
    PRINTERS[args.format](result.columns, result.rows, sys.stdout)
    sys.stdout.flush()
    _note_missing_or_simulated(sweeps)
    for sweep in running_sweeps(paths.results()):
        log.info(
            "The sweep %s is running. Its `pending` cells include those in progress.", sweep.name
        )
    return 0


def _note_missing_or_simulated(sweeps: tables.Rows) -> None:
    """Say on stderr if there is no sweep, or if some are simulated: the rows may not show it."""
    if not sweeps:
        log.info("%s", no_sweep_message(paths.results()))
    if simulated := [printable(str(name)) for name, is_simulated in sweeps if is_simulated]:
        log.info("Simulated sweeps, with no real model behind them: %s", listing(simulated, 4))
