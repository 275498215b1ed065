"""Tables from CSV files, whose first line names the columns."""

import csv
import re
from pathlib import Path

from .catalog import QueryError


def value_of(cell):
    if cell == "":
        return None
    return int(cell) if re.fullmatch(r"-?\d+", cell) else cell


def load_folder(db, folder):
    for path in sorted(Path(folder).glob("*.csv")):
        with path.open(newline="", encoding="utf-8-sig") as file:
            lines = [line for line in csv.reader(file) if line]
        if not lines:
            raise QueryError(f"{path.name} has no header")
        db.create(path.stem, lines[0], [tuple(map(value_of, line)) for line in lines[1:]])
