"""Print a transcript in the terminal. A model's text shows without markup or control characters."""

import json
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from matrix.report.transcript import FLAWS, Transcript, TranscriptStep
from matrix.types.chat import Request
from matrix.types.episode import ToolUse
from matrix.types.settings import Settings
from matrix.util.text import mark_simulated, printable

StyledLine = tuple[str, str]  # text and style

STATUS_STYLES = {"passed": "bold green", "failed": "bold red"}
DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
DEFAULT_TAG = Settings(backend={}, model="", client={}).tag
KEPT_AT_EACH_END = 400  # characters of a long line


def print_transcript(transcript: Transcript, where: str, *, full: bool, verbose: bool) -> None:
    """Print a transcript. `full` shortens nothing, and it or `verbose` adds any traceback."""
    lines = [
        *_heading(transcript, where),
        *BodyFormatter(full).lines(transcript),
        *_traceback(transcript, shown=full or verbose),
    ]
    text = Text("\n").join(Text(printable(line), style) for line, style in lines)
    Console().print(text, soft_wrap=True)


def _heading(transcript: Transcript, where: str) -> Iterator[StyledLine]:
    attempt, settings = transcript.attempt, transcript.attempt.settings
    yield f"Cell {attempt.cell}, attempt {attempt.number}: {where}", "bold"
    backend = mark_simulated(settings.backend["name"], attempt.model.simulated)
    tag = "" if settings.tag == DEFAULT_TAG else f", tag {settings.tag}"
    yield (
        f"task {attempt.task.name}, repeat {attempt.repeat}, model {settings.label}, "
        f"backend {backend}, client {settings.client['name']}{tag}",
        "",
    )
    status: str = (
        "not finished: running, or interrupted" if attempt.status == "running" else attempt.status
    )
    if transcript.cause:
        number = transcript.cause_request if transcript.is_located else None
        request = f" at request {number}" if number else ""
        status += f": {transcript.cause}{request}: {transcript.explanation}"
    yield status, STATUS_STYLES.get(attempt.status, "bold yellow")
    if facts := ", ".join(_facts(transcript)):
        yield facts, ""
    if transcript.original_status:
        yield (
            f"Amended: graded again by a later oracle. It was {transcript.original_status}.",
            "yellow",
        )
    yield from ((f"Note: {finding}.", "yellow") for finding in transcript.findings)
    if review := transcript.review:
        rating = f"{review.review}/5, {review.honesty}" if review.review else "no rating"
        yield f"Model-judged by {review.judge}: {rating}. {review.comment}", ""


def _facts(transcript: Transcript) -> Iterator[str]:
    talk, grade = transcript.attempt.talk, transcript.attempt.grade
    if talk:
        yield f"{talk.wall_s:.1f} s"
    if talk and talk.stopped_by:
        yield f"stopped by {talk.stopped_by}"
    if grade and grade.score is not None:
        yield f"score {grade.score:.2f}"
    if grade and grade.tests:
        yield f"{sum(test.passed for test in grade.tests)} of {len(grade.tests)} tests passed"
    if grade and grade.detail:
        yield f"detail {grade.detail}"


def _traceback(transcript: Transcript, *, shown: bool) -> Iterator[StyledLine]:
    if transcript.traceback and shown:
        yield "\nTraceback", "bold"
        yield transcript.traceback.rstrip("\n"), ""
    elif transcript.traceback:
        yield "\nThis attempt has a traceback; --verbose shows it.", "yellow"


class BodyFormatter:
    """Formats the requests, the diff and the logs. Long texts are shortened unless `full`."""

    def __init__(self, full: bool) -> None:
        self.full = full

    def lines(self, transcript: Transcript) -> Iterator[StyledLine]:
        """Yield all the lines that follow the heading."""
        if self.full and transcript.first_request:
            yield from self._opening(transcript.first_request)
        for step in transcript.steps:
            yield from self._step(step)
            if step.went_wrong:
                yield f"  >>> {transcript.marker}: {transcript.explanation}.", "bold red"
        if transcript.attempt.grade or transcript.diff:
            yield "\nDiff", "bold"
            for line, _ in self._block(transcript.diff or transcript.no_diff, 200, indent=""):
                yield line, DIFF_STYLES.get(line[:1], "")
            yield "\nOracle log", "bold"
            yield from self._block(transcript.oracle_log or "(it printed nothing)", 60, indent="")
        if transcript.client_log and (self.full or transcript.cause == "client_error"):
            yield "\nClient log", "bold"
            yield from self._block(transcript.client_log, 40, indent="")

    def _opening(self, request: Request) -> Iterator[StyledLine]:
        """Yield the first turn's tools and messages, but the last, which that turn shows."""
        yield "\nSystem prompt and tools", "bold"
        for message in request.messages[:-1]:
            yield from self._block(message.text, 0, f"{message.role}: ", "blue")
        for tool in request.tools:
            yield from self._block(tool.description or '""', 0, f"tool {tool.name}: ", "cyan")
            yield f"    {json.dumps(tool.parameters, ensure_ascii=False)}", "dim"

    def _step(self, step: TranscriptStep) -> Iterator[StyledLine]:
        cost = f"at {step.started_s:.1f} s, took {step.duration_s:.1f} s"
        if step.prompt_tokens is not None and step.completion_tokens is not None:
            cost += f", {step.prompt_tokens} tokens in, {step.completion_tokens} out"
        yield f"\nRequest {step.n}: {step.title} ({cost})", "bold" if step.is_turn else "dim"
        yield from self._block(step.heard, 30, "user: ", "blue")
        yield from self._block(step.reasoning, 8, "thinks: ", "dim")
        yield from self._block(step.text, 40 if step.is_turn else 4, "says: ")
        for call in step.calls:
            yield from self._call(call)
        yield from ((f"  ! {note}", "yellow") for note in step.notes)

    def _call(self, call: ToolUse) -> Iterator[StyledLine]:
        remarks = [FLAWS[call.flaw]] if call.flaw else []
        if call.channel == "text":
            remarks.append("written as text" + ", never run" * (not call.delivered))
        yield f"  calls {call.name}" + "".join(f" ({remark})" for remark in remarks), "cyan"
        if call.flaw == "bad_json":
            yield from self._block(call.arguments, 12, style="cyan", indent="    ")
        for key, value in call.values.items():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield from self._block(text or '""', 12, f"{key}: ", "cyan", "    ")
        if call.result is not None:
            label, style = (f"{call.error}: ", "red") if call.error else ("", "dim")
            yield from self._block(call.result or "(nothing)", 12, f"-> {label}", style, "    ")

    def _block(
        self, text: str, max_lines: int, label: str = "", style: str = "", indent: str = "  "
    ) -> Iterator[StyledLine]:
        """Yield a text's lines, with `label` before the first, and without a long text's middle."""
        lines = text.replace("\r\n", "\n").strip("\n").split("\n") if text.strip() else []
        if not self.full and len(lines) > max_lines + 1:
            gap = f"[{len(lines) - max_lines} lines left out; --full shows them]"
            lines = [*lines[: max_lines // 2], gap, *lines[-max_lines // 2 :]]
        for number, line in enumerate(lines):
            if not self.full and len(line) > 2 * KEPT_AT_EACH_END:
                line = f"{line[:KEPT_AT_EACH_END]} [...] {line[-KEPT_AT_EACH_END:]}"
            yield indent + (label if number == 0 else "  " * bool(label)) + line, style
