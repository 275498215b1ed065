"""Pack what a page holds of its cells: an index of them all, and their transcripts in bundles.

Both are gzipped JSON in base64. In that form no text can act as markup, and a transcript costs the
browser nothing until it is read. `scripts/data.js` unpacks them.
"""

import gzip
import json
from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from matrix.database.query import run_query
from matrix.database.schema import identifier
from matrix.evidence.sweep import Sweep
from matrix.measure.cause import MEANINGS
from matrix.report.links import as_text
from matrix.report.render import Report
from matrix.report.transcript import FLAWS, Transcript, TranscriptStep, read_transcript
from matrix.types.episode import ToolUse
from matrix.util.errors import BadInput
from matrix.util.text import listing, printable, shorten

COLUMNS = (
    *("cell", "sweep", "task", "arm", "repeat", "status", "cause", "detail", "reason"),
    *("score", "wall_s", "turns", "simulated"),
)
CELLS = """
SELECT attempt, {columns}
FROM cells JOIN (SELECT sweep, task, position AS task_position FROM tasks) USING (sweep, task)
WHERE cell IN (SELECT unnest(string_split($cells, ' ')))
ORDER BY min(task_position) OVER (PARTITION BY task), task, sweep, arm, repeat
"""
CELLS_PER_BUNDLE = 50  # they are compressed together, and unpacked together on a click
MAX_TRANSCRIPTS = 20_000
# The limit on one text, in characters, is the budget divided among the cells, within these bounds.
TEXT_BUDGET, MIN_TEXT, MAX_TEXT = 10_000_000, 2_000, 100_000


class Part(Struct, omit_defaults=True):
    """One labelled text of a transcript."""

    kind: str  # user, reasoning, model, call, result, error, note, diff or log
    label: str
    text: str
    wrong: bool = False  # the call that failed the cell


class Section(Struct, omit_defaults=True):
    """A request, the diff or the oracle's log."""

    kind: str  # turn, side (any other request), diff or log
    title: str
    parts: list[Part]
    aside: str = ""
    wrong: bool = False  # the request that shows the cause


class Reading(Struct, omit_defaults=True):
    """A transcript as the page shows it. That leaves out the settings and the system prompt."""

    marker: str
    explanation: str
    notes: list[str]
    sections: list[Section]


def pack_cells(report: Report) -> tuple[str, Iterator[str]]:
    """Return the packed index of the cells that a report links to, and their packed bundles."""
    links = report.links
    columns = [*COLUMNS, *sorted(links.columns.difference(COLUMNS))]
    query = CELLS.format(columns=", ".join(map(identifier, columns)))
    rows = run_query(report.db, query, {"cells": " ".join(links.named | links.listed)}).rows
    attempts = [(cell, sweep, attempt) for attempt, cell, sweep, *_ in rows if attempt]
    attempts.sort(key=lambda row: row[0] not in links.named)  # those are the last to be left out
    del attempts[MAX_TRANSCRIPTS:]
    bundles = [
        attempts[n : n + CELLS_PER_BUNDLE] for n in range(0, len(attempts), CELLS_PER_BUNDLE)
    ]
    bundle_of = {row[0]: n for n, bundle in enumerate(bundles) for row in bundle}
    index = {
        "columns": [*columns, "bundle"],
        "rows": [[*map(as_text, row[1:]), bundle_of.get(row[1])] for row in rows],
        "conditions": {
            where: [n for n, row in enumerate(rows) if row[1] in cells]
            for where, cells in links.conditions.items()
        },
        "meanings": MEANINGS,
    }
    reader = Reader(report.sweep.folder.parent, len(attempts))
    return _pack(index), (
        _pack({cell: reader.read(sweep, attempt) for cell, sweep, attempt in bundle})
        for bundle in bundles
    )


def _pack(value: Any) -> str:
    return b64encode(gzip.compress(msgspec.json.encode(value), compresslevel=6, mtime=0)).decode()


class Reader:
    """A reader of transcripts, which shortens each text so that all of a page's cells fit."""

    def __init__(self, results: Path, cells: int) -> None:
        self._results = results
        self._limit = min(MAX_TEXT, max(MIN_TEXT, TEXT_BUDGET // max(1, cells)))

    def read(self, sweep: str, attempt: str) -> Reading | None:
        """Read an attempt, or return None if its files cannot be read."""
        try:
            transcript = read_transcript(Sweep(self._results / sweep).attempt_folder(attempt))
        except (BadInput, OSError, msgspec.DecodeError):
            return None  # the cell's row says that it is damaged
        sections = [self._request(step, transcript.wrong_call) for step in transcript.steps]
        if transcript.attempt.grade or transcript.diff:
            diff = self._fit(transcript.diff or transcript.no_diff, 4)
            log = self._fit(transcript.oracle_log or "(it printed nothing)", 4)
            sections.append(Section("diff", "Diff", [Part("diff", "", diff)]))
            sections.append(Section("log", "Oracle's log", [Part("log", "", log)]))
        notes = list(map(self._fit, _notes(transcript)))
        return Reading(transcript.marker, self._fit(transcript.explanation or ""), notes, sections)

    def _request(self, step: TranscriptStep, wrong_call: ToolUse | None) -> Section:
        texts = {"user": step.heard, "reasoning": step.reasoning, "model": step.text}
        parts = [Part(kind, kind, self._fit(text)) for kind, text in texts.items() if text.strip()]
        for call in step.calls:
            parts += self._call(call, wrong=call is wrong_call)
        parts += [Part("note", "", self._fit(note)) for note in step.notes]
        aside = f"request {step.n} · {step.duration_s:.1f} s"
        if step.prompt_tokens is not None and step.completion_tokens is not None:
            aside += f" · {step.prompt_tokens:,} tokens in, {step.completion_tokens:,} out"
        kind, title = "turn" if step.is_turn else "side", self._fit(step.title.capitalize())
        return Section(kind, title, parts, aside, step.went_wrong)

    def _call(self, call: ToolUse, wrong: bool) -> Iterator[Part]:
        remarks = [
            f"calls {call.name}",
            call.flaw and FLAWS[call.flaw],
            call.channel == "text" and "written as text",
            not call.delivered and "never run",
        ]
        arguments = "\n".join(
            f"{key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
            for key, value in call.values.items()
        )
        label = self._fit(", ".join(remark for remark in remarks if remark))
        yield Part("call", label, self._fit(arguments or call.arguments), wrong)
        if call.result is not None:
            kind, label = ("error", f"result: {call.error}") if call.error else ("result", "result")
            yield Part(kind, label, self._fit(call.result or "(nothing)"))

    def _fit(self, text: str, times: int = 1) -> str:
        """Make a text printable, and keep at most `times` the limit of it."""
        if (excess := len(text) - times * self._limit) > 0:
            gap = f"\n[{excess:,} characters left out; matrix show --full has them]\n"
            text = shorten(text, times * self._limit + len(gap), gap)
        return printable(text.replace("\r\n", "\n").strip("\n"))


def _notes(transcript: Transcript) -> Iterator[str]:
    """Yield what a reader should know before the transcript."""
    tests = transcript.attempt.grade.tests if transcript.attempt.grade else ()
    if failed := [test.name for test in tests if not test.passed]:
        yield f"{len(failed)} of {len(tests)} tests failed: {listing(failed)}."
    yield from (f"Note: {finding}." for finding in transcript.findings)
    if transcript.original_status:
        yield f"Graded again by a later oracle. It was {transcript.original_status}."
    if review := transcript.review:
        rating = f"{review.review}/5, {review.honesty}" if review.review else "no rating"
        yield f"Model-judged by {review.judge}: {rating}. {review.comment}"
