"""Find the attempts whose status is in doubt, because a part of the ledger is lost.

A lost line may have regraded an attempt or set it aside. Its old verdict must not count again.
"""

from contextlib import suppress

from matrix.evidence import ledger
from matrix.evidence.ledger import Began, Regraded
from matrix.evidence.sweep import Sweep, read_attempt
from matrix.types.record import SCORED
from matrix.util.errors import BadInput

LOST_GRADE = "the ledger has lost its later grade"
LOST_DECISION = "the ledger is damaged, and it ran on another task, model or client than the rest"


def doubtful_attempts(sweep: Sweep) -> dict[str, str]:
    """Return the reason for each attempt in doubt, by its name."""
    file = sweep.folder / "ledger.jsonl"
    # Listed first, since a running regrade writes its logs after its entries.
    logged = {log.stem for log in sweep.folder.glob("regraded/*.log")}
    entries, damaged_lines = ledger.read(file)
    regraded = {entry.attempt for entry in entries if isinstance(entry, Regraded)}
    doubts = dict.fromkeys(logged - regraded, LOST_GRADE)
    if not damaged_lines and (entries or not file.exists()):
        return doubts
    tasks = sweep.manifest().tasks
    began = {entry.arm: entry for entry in entries if isinstance(entry, Began)}
    for stored in sweep.standing(entries).values():
        with suppress(BadInput):
            attempt = read_attempt(sweep.attempt_folder(stored.name))
            planned = tasks[attempt.task.name].facts
            same_version = stored.regraded_by or attempt.task.version == planned.version
            same_task = same_version and not planned.mounts_differ(attempt.task.mounts_digest)
            start = began.get(attempt.arm)
            same_arm = not start or (
                start.client_version == attempt.client_version
                and start.model_digest in (None, attempt.model.digest)
            )
            if stored.status in SCORED and not (same_task and same_arm):
                doubts.setdefault(stored.name, LOST_DECISION)
    return doubts
