"""A later oracle's grade, laid over a stored attempt. The attempt's own folder never changes."""

from pathlib import Path

from msgspec.structs import replace

from matrix.evidence.ledger import Regraded
from matrix.evidence.sweep import Sweep
from matrix.types.record import Attempt


def amended(attempt: Attempt, amendment: Regraded) -> Attempt:
    """For one of `Sweep.amendments`."""
    task = replace(attempt.task, digest=amendment.task_digest)
    return replace(
        attempt, task=task, grade=amendment.grade, status=amendment.status, cause=None, reason=None
    )


def log_file(sweep: Sweep, attempt: str) -> Path:
    """Where the latest amendment's oracle log is kept."""
    return sweep.folder / "regraded" / f"{attempt}.log"
