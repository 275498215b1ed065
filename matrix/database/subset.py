"""Open a temporary copy of the database that lacks some arms, for `matrix report --arms`."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from matrix.database import files, schema

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# A protocol's verdicts are corrected for each other, and a race is among all arms. So a sweep keeps
# those only if it keeps every arm that takes part. The rest of its protocol stays, and so does its
# plan, because they tell the tests whether the run may have stopped early.
REMOVE_ARMS = """
CREATE TEMP TABLE no_verdicts AS
SELECT c.sweep FROM store.comparisons c
JOIN store.left_out l ON l.sweep = c.sweep AND l.arm_id IN (c.subject, c.baseline)
UNION SELECT sweep FROM store.races SEMI JOIN store.left_out USING (sweep);
DELETE FROM store.comparisons WHERE sweep IN (FROM no_verdicts);
DELETE FROM store.races WHERE sweep IN (FROM no_verdicts);
UPDATE store.protocols SET question = NULL, changes = ['not shown'],
    protocol = json_merge_patch(protocol, '{"question": null, "subject": null, "baseline": null}')
WHERE sweep IN (FROM no_verdicts);

DELETE FROM store.arms WHERE (sweep, arm_id) IN (FROM store.left_out);
DELETE FROM store.cells WHERE (sweep, arm_id) IN (FROM store.left_out);
UPDATE store.cells SET reason = 'the reason is not shown'
WHERE status = 'skipped' AND sweep IN (SELECT sweep FROM store.left_out);
UPDATE store.sweeps SET commands = [] WHERE sweep IN (SELECT sweep FROM store.left_out);
DELETE FROM store.loads l WHERE sweep IN (SELECT sweep FROM store.left_out) AND NOT EXISTS (
    FROM store.arms a WHERE a.sweep = l.sweep AND l.model IN (a.model, a.settings ->> 'model')
);
"""


@contextmanager
def without_arms(results: Path, arms: Sequence[tuple[str, str]]) -> Iterator[DuckDBPyConnection]:
    """Yield a read-only connection in which every view ignores these (sweep, arm id) pairs."""
    files.refresh(results)
    with TemporaryDirectory() as folder:
        copy = Path(shutil.copy(results / files.INDEX, folder))
        with schema.attach(copy, "READ_WRITE") as db:
            db.executemany("INSERT INTO store.left_out VALUES (?, ?)", arms)
            db.execute(REMOVE_ARMS)
        with files.open_read_only(copy, None) as db:
            yield db
