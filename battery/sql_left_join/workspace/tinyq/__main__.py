"""Run a query over a folder of CSV files."""

import argparse
import sys

from . import Database, QueryError
from .csvfiles import load_folder


def table(result):
    lines = [result.columns]
    lines += [["NULL" if value is None else str(value) for value in row] for row in result.rows]
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def main():
    parser = argparse.ArgumentParser(prog="tinyq", description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("sql")
    parser.add_argument("--explain", action="store_true")
    args = parser.parse_args()
    db = Database()
    try:
        load_folder(db, args.folder)
        print(db.explain(args.sql) if args.explain else table(db.query(args.sql)))
    except QueryError as error:
        sys.exit(f"tinyq: {error}")


if __name__ == "__main__":
    main()
