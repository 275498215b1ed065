"""A later oracle's grade, laid over a stored attempt. The attempt's own folder never changes."""

from pathlib import Path

from msgspec.structs import replace

from matrix.evidence.ledger import Regraded
from matrix.evidence.sweep import Sweep
from matrix.types.record import SCORED, Attempt


def can_amend(attempt: Attempt) -> bool:
    """A later oracle overrules the earlier one, but cannot make up for a fault of the server."""
    return attempt.status in SCORED or attempt.cause == "oracle_error"


def amended(attempt: Attempt, amendment: Regraded) -> Attempt:
    task = replace(attempt.task, digest=amendment.task_digest)
    attempt = replace(attempt, grade=amendment.grade, task=task)
    if not can_amend(attempt):
        return attempt
    status = "passed" if amendment.grade.passed else "failed"
    return replace(attempt, status=status, cause=None, reason=None)


def log_file(sweep: Sweep, attempt: str) -> Path:
    """Where the latest amendment's oracle log is kept."""
    return sweep.folder / "regraded" / f"{attempt}.log"
