"""Why a cell failed: exactly one cause, with the request that shows it."""

from typing import NamedTuple

from matrix.types.episode import Episode, Turn
from matrix.types.record import StoppedBy

STOPS: dict[StoppedBy, str] = {
    "wall_s": "timeout",
    "requests": "limit",
    "output_tokens": "limit",
    "memory_mb": "limit",
    "processes": "limit",
    "looped": "looped",
    "overflow": "context_overflow",
}
SIGNS = {"looped": "looped", "output_tokens": "length", "overflow": "overflow"}
FINISHES = {"length": "limit", "looped": "looped"}

MEANINGS = {
    "timeout": "the cell ran out of time",
    "limit": "a limit on requests, output, memory or processes was reached",
    "looped": "the model repeated itself until it was cut off",
    "context_overflow": "the conversation outgrew the context window",
    "lost_call": "a tool call was written as text or left in the reasoning, and never ran",
    "malformed_call": "a tool call was broken, or named a tool that does not exist",
    "empty_reply": "the model said nothing",
    "abandoned": "the model announced an action and stopped",
    "asked": "the model waited for an answer from the user",
    "gave_up": "the model said that it could not go on",
    "wrong": "the work was handed in, and the oracle rejected it",
}


class Cause(NamedTuple):
    name: str | None
    request: int | None


def cause(episode: Episode) -> Cause:
    attempt = episode.attempt
    if attempt.status == "failed":
        return _stopped(episode) or _ended(episode)
    refused = [exchange.n for exchange in episode.exchanges if exchange.refusal]
    return Cause(attempt.cause, refused[-1] if refused and attempt.cause else None)


def _stopped(episode: Episode) -> Cause | None:
    """It did not end of its own accord."""
    talk, agent = episode.attempt.talk, episode.agent
    stop = talk.stopped_by if talk else None
    if not stop:
        return None
    showing = [one for one in agent if stop in SIGNS and one.finish == SIGNS[stop]] or agent
    return Cause(STOPS[stop], showing[-1].n if showing else None)


def _ended(episode: Episode) -> Cause:
    final = episode.final
    if final is None:
        return Cause("empty_reply", None)
    n = final.exchange.n
    if final.reply.finish in FINISHES:
        return Cause(FINISHES[final.reply.finish], n)
    # If no call ever worked, the first that did not is the cause, whatever was said afterwards.
    acted = any(call.delivered and not (call.flaw and call.failed) for call in episode.calls)
    for turn in [final] if acted else [final, *episode.turns]:
        if fault := _call_fault(turn):
            return Cause(fault, turn.exchange.n)
    if episode.attempt.grade and episode.attempt.grade.cause:
        return Cause(episode.attempt.grade.cause, n)
    if not (final.calls or episode.ending):
        return Cause("empty_reply", n)
    return Cause("wrong" if episode.ending in (None, "finished") else episode.ending, n)


def _call_fault(turn: Turn) -> str | None:
    if turn.stranded or any(not call.delivered for call in turn.calls):
        return "lost_call"
    return "malformed_call" if turn.broken or any(call.flaw for call in turn.calls) else None
