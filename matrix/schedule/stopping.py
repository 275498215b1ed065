"""`protocol.stop_early`: asks the database what is settled, and keeps the skips true to that.

The tests themselves are in matrix/stats, where the reports read them too.
"""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from matrix import database
from matrix.errors import BadInput
from matrix.evidence.ledger import Entry, Frozen, Reopened, skips
from matrix.evidence.manifest import Cell, Manifest
from matrix.evidence.sweep import Sweep
from matrix.schedule.policy import Decision, Known, Policy, everything, until_known
from matrix.types.protocol import Protocol

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

log = logging.getLogger(__name__)

ORDERS = """
SELECT sweep, list(task ORDER BY place) FROM store.task_order
WHERE list_contains($1, sweep) GROUP BY sweep
"""
ANSWERS = """
SELECT sweep, arm_id, list(DISTINCT answer) FROM store.questions
WHERE list_contains($1, sweep) GROUP BY ALL HAVING count(answer) = count(*)
"""


def known(db: DuckDBPyConnection, sweeps: Sequence[str]) -> dict[str, Known]:
    answers: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for sweep, arm, found in db.execute(ANSWERS, [sweeps]).fetchall():
        answers[sweep][arm] = found
    orders = db.execute(ORDERS, [sweeps]).fetchall()
    return {sweep: Known(order, answers[sweep]) for sweep, order in orders}


def policy(sweep: Sweep, protocol: Protocol | None) -> Policy:
    def look(manifest: Manifest, pending: Sequence[Cell], done: Mapping[str, str]) -> Decision:
        return until_known(_known_now(sweep), manifest, pending, done)

    return look if protocol and protocol.stop_early else everything


def check_amendment(sweep: Sweep, protocol: Protocol) -> None:
    """The test holds only for an order of tasks that was fixed before any result was seen."""
    earlier = [entry.protocol for entry in sweep.entries(Frozen)]
    if not protocol.stop_early or not (earlier or sweep.stored()):
        return
    if not earlier or not all(one.stop_early for one in earlier):
        raise BadInput(
            f"{sweep.name} has run without protocol.stop_early, which must hold from the first "
            "cell on. Leave it off, or start a new sweep"
        )
    if protocol.seed != earlier[0].seed:
        raise BadInput(
            f"{sweep.name} takes its tasks in the order of protocol.seed={earlier[0].seed}, "
            "which cannot be changed. Keep it, or start a new sweep"
        )


def skipped(sweep: Sweep, manifest: Manifest) -> list[Cell]:
    reasons = skips(sweep.entries(Entry))
    return [cell for cell in manifest.cells() if cell.id in reasons] if reasons else []


def reopen(sweep: Sweep, manifest: Manifest, protocol: Protocol | None) -> None:
    """New arms, tasks, repeats, grades or questions may need cells that were skipped."""
    if cells := skipped(sweep, manifest):
        settled = _known_now(sweep).answers if protocol and protocol.stop_early else {}
        if needed := [cell.id for cell in cells if cell.arm not in settled]:
            sweep.note(Reopened(needed))
            log.info("%d skipped cells may be needed after all", len(needed))


def _known_now(sweep: Sweep) -> Known:
    with database.connect(sweep.folder.parent) as db:
        return known(db, [sweep.name])[sweep.name]
