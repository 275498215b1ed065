"""An attempt's status. The oracle decides, unless the fault was ours or the server's."""

from collections.abc import Sequence

from msgspec.structs import replace

from matrix.types.record import Attempt, Exchange, Grade


def before_grading(attempt: Attempt, exchanges: Sequence[Exchange], hung: bool) -> Attempt | None:
    """The verdict where the talk was no fair try, so that grading it would mislead."""
    talk = attempt.talk
    assert talk
    for exchange in exchanges:
        if exchange.refusal == "truncated":
            return invalid(attempt, "truncated", exchange.error)
        if exchange.refusal in ("server", "rejected"):
            return invalid(attempt, "server_error", exchange.error)
        if exchange.refusal == "overflow" and (role := exchange.role) != "agent":
            reason = f"the {role}'s model: {exchange.error}; raise roles.{role}.context"
            return invalid(attempt, "server_error", reason)
    if hung:
        return invalid(attempt, "server_error", "the server stopped answering")
    first = next((one for one in exchanges if one.purpose == "turn"), None)
    if first and first.refusal == "overflow":
        reason = (
            f"the client's opening prompt does not fit the window; raise context. {first.error}"
        )
        return replace(attempt, status="disqualified", cause="small_context", reason=reason)
    if talk.error:
        return invalid(attempt, "client_error", talk.error)
    # Also where it would pass: to keep only those would raise the rate.
    if attempt.model.spill and talk.stopped_by == "wall_s":
        return invalid(attempt, "spilled", f"it ran out of time. {attempt.model.spill}")
    return None


def after_grading(attempt: Attempt, grade: Grade) -> Attempt:
    attempt = replace(attempt, grade=grade)
    if grade.error:
        return invalid(attempt, "oracle_error", grade.error)
    return replace(attempt, status="passed" if grade.passed else "failed")


def invalid(attempt: Attempt, cause: str, reason: str) -> Attempt:
    return replace(attempt, status="invalid", cause=cause, reason=reason)
