"""Read one attempt's transcript, for `matrix show` and the HTML report."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from matrix.evidence import journal
from matrix.evidence.ledger import Regraded, Reviewed
from matrix.evidence.sweep import Sweep, read_attempt
from matrix.measure import metrics, regrades
from matrix.measure.cause import MEANINGS, cause
from matrix.measure.episode import read_episode
from matrix.types.chat import Request
from matrix.types.episode import Ending, Episode, ToolUse, Turn
from matrix.types.record import DIFF, ORACLE_LOG, TRACEBACK, Attempt, Exchange
from matrix.util.text import read_log

CUT_OFF_NOTES = {"length": "cut off at its length", "looped": "cut off: it loops"}
FLAWS = {
    "bad_json": "malformed: its JSON is broken",
    "unknown_tool": "malformed: there is no such tool",
    "against_schema": "malformed: its arguments do not fit the tool's schema",
}


class TranscriptStep(Struct, frozen=True):
    """One request, and what came of it."""

    n: int
    title: str  # such as "turn 3", "compaction" or "shim"
    is_turn: bool
    heard: str  # the user's message just before it
    reasoning: str
    text: str
    calls: list[ToolUse]
    notes: list[str]  # what went wrong with the request or its reply
    finish: str | None
    started_s: float
    duration_s: float
    prompt_tokens: int | None
    completion_tokens: int | None
    went_wrong: bool  # this is the request that shows the cause


class Transcript(Struct, frozen=True, kw_only=True):
    """An attempt's requests, the point where it went wrong, its diff and its logs."""

    attempt: Attempt  # with any amendment applied
    original_status: str | None  # set if there is an amendment
    cause: str | None
    cause_request: int | None
    explanation: str | None  # the cause in words
    is_located: bool  # if not, `cause_request` is only the last, and the mistake may be earlier
    wrong_call: ToolUse | None  # the call that shows the cause, if the oracle named one
    ending: Ending | None
    findings: list[str]  # the metrics' notes
    first_request: Request | None  # of the first turn, with the system prompt and the tools
    steps: list[TranscriptStep]
    diff: str
    no_diff: str  # what to show in place of an empty diff
    oracle_log: str
    client_log: str
    traceback: str  # of an error in matrix or a plugin while the attempt ran
    review: Reviewed | None  # model-judged

    @property
    def marker(self) -> str:
        """Return the words that go before the explanation, at the request of the cause."""
        return "It went wrong here" if self.is_located else "It ended here"


class LedgerAnnotations(NamedTuple):
    """What a sweep's ledger says about its attempts, by their names."""

    regraded: dict[str, Regraded]
    reviewed: dict[str, Reviewed]


def read_transcript(folder: Path) -> Transcript:
    """Read the attempt in `folder`, which may be complete, running or interrupted."""
    sweep, stored = Sweep(folder.parent.parent), read_attempt(folder)
    ledger = sweep.folder / "ledger.jsonl"
    annotations = _read_annotations(sweep, ledger.stat().st_size if ledger.exists() else 0)
    amendment = annotations.regraded.get(folder.name)
    attempt = regrades.amended(stored, amendment) if amendment else stored
    episode = read_episode(folder, attempt, journal.read(folder))
    failure = cause(episode)
    oracle_log = regrades.log_file(sweep, folder.name) if amendment else folder / ORACLE_LOG
    call = episode.wrong_call
    wrong_call = call if call and call.request == failure.request else None
    meaning = MEANINGS.get(failure.name or "")
    if wrong_call:
        meaning = f"the call to {wrong_call.name} is not the one that the task needed"
    return Transcript(
        attempt=attempt,
        original_status=stored.status if amendment else None,
        cause=failure.name,
        cause_request=failure.request,
        explanation=attempt.reason or meaning,
        is_located=failure.name != "wrong" or wrong_call is not None,
        wrong_call=wrong_call,
        ending=episode.ending,
        findings=metrics.notes(episode),
        first_request=episode.first_request,
        steps=_steps(episode, failure.request),
        diff=read_log(folder / DIFF),
        no_diff="(nothing changed)" if (folder / DIFF).exists() else "(no diff was stored)",
        oracle_log=read_log(oracle_log),
        client_log=read_log(folder / "client.log"),
        traceback=read_log(folder / TRACEBACK),
        review=annotations.reviewed.get(folder.name),
    )


@lru_cache(maxsize=4)
def _read_annotations(sweep: Sweep, ledger_size: int) -> LedgerAnnotations:
    """Read the ledger once for all of a report's transcripts. It only grows, so size is the key."""
    reviews = {review.attempt: review for review in sweep.entries(Reviewed)}
    return LedgerAnnotations(sweep.regrades(), reviews)


def _steps(episode: Episode, cause_request: int | None) -> list[TranscriptStep]:
    turns = {turn.exchange.n: turn for turn in episode.turns}
    results = {call.result for call in episode.calls}  # some clients send them as the user
    steps, turn_number = [], 0
    for exchange in episode.exchanges:
        is_turn = exchange.role == "agent" and exchange.purpose == "turn"
        if is_turn:
            turn_number += 1
            title = f"turn {turn_number}{', after a nudge' * exchange.nudge}"
        else:
            title = exchange.purpose if exchange.role == "agent" else exchange.role
        reply, turn = exchange.reply, turns.get(exchange.n)
        user_message = _last_user_message(exchange)
        step = TranscriptStep(
            n=exchange.n,
            title=title,
            is_turn=is_turn,
            heard=user_message if is_turn and user_message not in results else "",
            reasoning=reply.reasoning if reply else "",
            text=reply.text if reply else "",
            calls=turn.calls if turn else [],
            notes=_step_notes(exchange, turn),
            finish=exchange.finish,
            started_s=exchange.started_s,
            duration_s=exchange.duration_s,
            prompt_tokens=reply.usage.prompt_tokens if reply else None,
            completion_tokens=reply.usage.completion_tokens if reply else None,
            went_wrong=exchange.n == cause_request,
        )
        steps.append(step)
    return steps


def _last_user_message(exchange: Exchange) -> str:
    messages = exchange.request.messages
    return messages[-1].text if messages and messages[-1].role == "user" else ""


def _step_notes(exchange: Exchange, turn: Turn | None) -> list[str]:
    notes = [f"tried again after: {fault}" for fault in exchange.retries]
    if exchange.refusal or exchange.error:
        notes.append(": ".join(filter(None, [exchange.refusal, exchange.error])))
    if exchange.finish in CUT_OFF_NOTES:
        notes.append(CUT_OFF_NOTES[exchange.finish])
    if exchange.reply and not exchange.whole:
        calls = exchange.reply.calls
        notes += (f"never sent: {call.name} {call.arguments[:200]}" for call in calls)
    if turn and turn.broken:
        notes.append(f"calls that could not be used: {turn.broken}. {turn.reply.note}".strip())
    if turn and turn.stranded:
        notes.append(f"calls left in the reasoning: {turn.stranded}")
    return notes
