"""Read the argument that names a cell, for `matrix show` and `matrix shell`."""

import io
import re

from matrix.util import paths
from matrix.util.errors import BadInput

HELP = (
    "a cell's id or the start of one, or a task of the latest sweep; ID.2 is the cell's second "
    "attempt, and ID.again its latest run by `matrix resume --again`"
)
CELL_ID = re.compile(r"[0-9a-f]*(\..*)?|(.*/)?[0-9a-f]{16}\..*")  # or an attempt's folder
MOST_LISTED = 20


def resolve(name: str) -> str:
    """Turn the name of a task into the id of its cell in the latest sweep. Keep any other name.

    A report's table shows tasks, not ids. If the task has several cells, the error lists them.
    """
    from matrix.evidence.sweep import find_sweep
    from matrix.util.tables import print_table

    if CELL_ID.fullmatch(name):
        return name
    sweep = find_sweep(paths.results(), None)
    manifest = sweep.manifest()
    cells = [cell for cell in manifest.cells() if cell.task == name]
    if len(cells) < 2:
        return cells[0].id if cells else name
    arms = {arm.id: arm.name for arm in manifest.arms}
    statuses = {cell: attempt.status for cell, attempt in sweep.standing().items()}
    rows = [
        (cell.id, arms[cell.arm], cell.repeat, statuses.get(cell.id, "not run")) for cell in cells
    ]
    rows.sort(key=lambda row: row[-1] != "failed")
    table = io.StringIO()
    print_table(("cell", "arm", "repeat", "status"), rows[:MOST_LISTED], table)
    if left_out := len(rows[MOST_LISTED:]):
        print(f"and {left_out} more", file=table)
    raise BadInput(
        f"{name} has {len(cells)} cells in the sweep {sweep.name}. Name one by its id:\n"
        + table.getvalue().rstrip()
    )
