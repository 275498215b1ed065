"""Describe what goes wrong in an attempt without being the model's doing.

A fault is an error that a plugin raised, a server that failed, or an arm that cannot be tried
fairly. It costs its attempt the score, and never ends the sweep. Only a full disk does that.
"""

import logging
import re
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from matrix.evidence.sweep import StoredAttempt, Sweep, read_attempt
from matrix.types.record import SCORED, TRACEBACK, Exchange, ModelFacts, Talk, TemplateFault
from matrix.types.settings import Settings
from matrix.util.credentials import storable
from matrix.util.errors import BadInput
from matrix.util.fs import is_full_disk
from matrix.util.text import printable
from matrix.util.wordings import meaning_of

log = logging.getLogger(__name__)

UNEXPLAINED = "unexplained_error"  # the cause when it is unknown whether the model is to blame
FILES_CHANGED = "files_changed"  # the cause when the task's or the client's `live_files` changed
STATUS_PREFIX = re.compile(r"^(HTTP \d+|an error inside the reply): ")  # before a server's words


@dataclass(frozen=True)
class Fault:
    """Why an attempt cannot be scored."""

    cause: str  # one of those in docs/methods/guarantees.md, such as `server_error`
    reason: str  # the same in words, with the remedy if there is one
    status: Literal["invalid", "disqualified"] = "invalid"
    phase: str = ""  # if it comes from an error: what was under way
    traceback: str = ""  # of that error

    @classmethod
    def from_error(cls, error: Exception, phase: str, cause: str) -> Self:
        """Make a fault of an error, and log its traceback at DEBUG. Re-raise a full disk."""
        reason = f"{describe(error)} (in {phase})"
        return cls(cause, reason, phase=phase, traceback=log_traceback(error, phase))

    def keep_in(self, folder: Path) -> Self:
        """Add the traceback, if there is one, to an attempt's folder. Return the fault."""
        if self.traceback:
            with (folder / TRACEBACK).open("a", encoding="utf-8") as file:
                print(self.traceback, file=file)
        return self


def template_fault(fault: TemplateFault | None, settings: Settings) -> Fault | None:
    """Turn a fault of the chat template into the attempt's, unless the arm allows it."""
    if fault is None or settings.allow_broken_template:
        return None
    reason = (
        f"{settings.label}: {fault.problem}\n{fault.remedy} "
        "To measure it as it is, add allow_broken_template=true."
    )
    return Fault(fault.cause, reason, "disqualified")


def fault_in_talk(
    talk: Talk, exchanges: Sequence[Exchange], model: ModelFacts, server_fault: Fault | None
) -> Fault | None:
    """Return the fault that made a talk no fair try, if any. A grade of it would mislead.

    `server_fault` is what the checks of the server found after the talk.
    """
    for exchange in exchanges:  # first, since any other fault would give the cell another try
        if exchange.refusal == "unexplained":
            return Fault(UNEXPLAINED, exchange.error)
    for exchange in exchanges:
        if exchange.refusal == "truncated":
            return Fault("truncated", exchange.error)
        if exchange.refusal in ("server", "rejected"):
            return Fault("server_error", exchange.error)
        if exchange.refusal == "overflow" and (role := exchange.role) != "agent":
            reason = f"the {role}'s model: {exchange.error}; raise roles.{role}.context"
            return Fault("server_error", reason)
    if server_fault:
        return server_fault
    first_turn = next((exchange for exchange in exchanges if exchange.purpose == "turn"), None)
    if first_turn and first_turn.refusal == "overflow":
        reason = "the client's opening prompt does not fit the window; raise context."
        return Fault("small_context", f"{reason} {first_turn.error}", "disqualified")
    if talk.error:
        return Fault("client_error", talk.error)
    # Even if its work would pass: keeping only the time-outs that pass would raise the rate.
    if model.spill and talk.stopped_by == "wall_s":
        return Fault("spilled", f"it ran out of time. {model.spill}")
    return None


def may_run_again(sweep: Sweep, stored: StoredAttempt) -> bool:
    """Tell whether `matrix resume` may try a cell again, given the attempt that counts for it.

    After an unexplained error that could be a second chance for the model. So it may only once the
    error is listed as one that the model cannot cause.
    """
    if stored.status != "invalid":
        return stored.status not in SCORED
    try:
        attempt = read_attempt(sweep.attempt_folder(stored.name))
    except BadInput:
        return True
    if attempt.cause != UNEXPLAINED:
        return True
    message = STATUS_PREFIX.sub("", attempt.reason or "")
    return meaning_of(message) in ("outage", "rejected")


@contextmanager
def warn_on_error(step: str) -> Iterator[None]:
    """Run a step that no result depends on. If it raises, warn and go on."""
    try:
        yield
    except Exception as error:
        log_traceback(error, step)
        log.warning("%s", printable(f"{step} failed: {describe(error)}"))


@contextmanager
def refuse_on_error(step: str) -> Iterator[None]:
    """Run a check before a sweep. If a plugin raises in it, end the command with the cause."""
    try:
        yield
    except BadInput:
        raise
    except Exception as error:
        log_traceback(error, step)
        raise BadInput(f"{step} failed: {describe(error)}. --verbose shows where") from error


def log_traceback(error: Exception, phase: str) -> str:
    """Log the traceback of a caught error at DEBUG, and return it. Re-raise a full disk."""
    if is_full_disk(error):
        raise error
    text = storable(f"Error in {phase}:\n{''.join(traceback.format_exception(error))}")
    log.debug("%s", printable(text))
    return text


def describe(error: Exception) -> str:
    """Return an error's type and message."""
    return storable(f"{type(error).__name__}: {error}")
