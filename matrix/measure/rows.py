"""Make an attempt's rows in the database from its evidence."""

from collections.abc import Sequence
from hashlib import blake2b
from pathlib import Path

import msgspec
from msgspec import Struct

from matrix.measure.cause import cause
from matrix.measure.episode import read_episode
from matrix.measure.metrics import measure_all
from matrix.types.chat import Request, Usage
from matrix.types.episode import Episode
from matrix.types.record import SCORED, Attempt, Exchange, Test


class RequestRow(Struct):
    """One request to a model."""

    n: int
    role: str
    side: bool  # it is not one of the agent's turns
    purpose: str
    prompt_tokens: int | None
    cached_tokens: int | None
    completion_tokens: int | None
    started_s: float  # on the cell's clock
    first_token_s: float | None
    duration_s: float
    finish: str | None  # the reply's, the kind of refusal, or cut_off
    text: str | None
    reasoning: str | None
    seed: int | None
    asked: str  # JSON: the client's own decoding fields
    retries: int
    error: str | None


class CallRow(Struct):
    """One tool call."""

    request: int
    started_s: float  # on the cell's clock: when the reply with the call had arrived
    name: str
    arguments: str
    channel: str  # whether it was native, or written as text
    result: str | None
    # Why it failed: unknown_tool, bad_arguments, missing_file, refused or other. It is exit_code
    # for a command that only exited non-zero, which `tool_errors` does not count.
    error: str | None
    malformed: str | None  # what was wrong with its form: bad_json, unknown_tool or against_schema
    labels: dict[str, str]  # by the metric that gave each


class PromptRow(Struct):
    """What the client told the model in its first turn, besides the task."""

    system_prompt: str | None
    tools: list[str]  # their names
    tool_schemas: str  # JSON: each tool's name, description and parameters


class AttemptRow(Struct, kw_only=True):
    """One attempt, with the rows of its requests, calls and tests."""

    attempt: str  # its folder's name
    cell: str
    number: int
    status: str  # passed, failed, invalid or disqualified; pending or skipped without an attempt
    cause: str | None  # why it did not pass
    cause_request: int | None  # the request that shows the cause
    reason: str | None  # for a cell without a verdict, what went wrong and how to mend it
    detail: str | None  # more on the cause, from the task
    ending: str | None  # what the last message claims: finished, abandoned, asked or gave_up
    stopped_by: str | None  # the limit that ended it, if one did; it may have passed all the same
    passed: bool | None  # NULL unless passed or failed, so that `avg` leaves the other cells out
    score: float | None  # from 0 to 1, with credit for a task that was partly done
    wall_s: float | None  # the agent's time
    output_hash: str | None  # equal for repeats whose output is the same to the byte
    work_hash: str | None  # equal for cells that gave the oracle the same work
    flaky: bool  # the oracle gave two verdicts on this cell's work, or on the task's solution
    started: str
    reused_from: str | None  # the sweep that ran it, if this is a copy
    machine: str
    server: str | None
    server_version: str | None
    client_version: str | None
    network: str  # none, public, allowlist(HOSTS), one for each phase, or host
    time_multiplier: float
    task_digest: str
    model_digest: str | None
    quantisation: str | None
    model_size_gb: float | None  # the size of the weights on disk
    context: int | None  # the window that the model was loaded with
    sampler: str  # JSON: the model's own settings, overridden by the pinned ones
    truncation_check: str  # whether the server guarantees whole prompts, or that is only checked
    template_digest: str | None
    template_check: str | None  # how the chat template was checked: rendered, counted or impossible
    template_fault: str | None  # the first fault of the chat template that the cell met
    # The chat template prints the date, so replies may differ by day
    template_prints_date: bool | None
    spilled: bool  # the model did not fit the GPU
    peak_vram_mb: float | None  # the most memory in use on all GPUs, by any process
    matrix_version: str
    # A digest of the rules for endings and nudges that were in force when it ran
    ending_rules: str | None
    launch: str | None  # JSON: binary, flags and variables of a server that we started
    metrics: dict[str, float | None]
    text_metrics: dict[str, str | None]
    json_metrics: dict[str, str | None]
    metric_errors: dict[str, str]
    requests: list[RequestRow]
    tool_calls: list[CallRow]
    tests: list[Test]
    prompts: list[PromptRow]  # one, or none if no turn was asked for


def measure(folder: Path, attempt: Attempt, exchanges: Sequence[Exchange]) -> AttemptRow:
    """Measure the attempt whose evidence is in `folder`."""
    episode = read_episode(folder, attempt, exchanges)
    talk, model, grade = attempt.talk, attempt.model, attempt.grade
    failure, values = cause(episode), measure_all(episode)
    return AttemptRow(
        attempt=folder.name,
        cell=attempt.cell,
        number=attempt.number,
        status=attempt.status,
        cause=failure.name,
        cause_request=failure.request,
        reason=attempt.reason,
        detail=grade.detail if grade else None,
        ending=episode.ending,
        stopped_by=talk.stopped_by if talk else None,
        passed=attempt.status == "passed" if attempt.status in SCORED else None,
        score=score(attempt),
        wall_s=talk.wall_s if talk else None,
        work_hash=grade.work if grade else None,
        flaky=bool(grade and grade.flaky),
        output_hash=_output_hash(episode),
        started=attempt.started,
        reused_from=attempt.reused_from,
        machine=attempt.machine,
        server=attempt.server,
        server_version=model.server_version,
        client_version=attempt.client_version,
        network=attempt.network
        or ("host" if attempt.settings.sandbox["name"] == "none" else "none"),
        time_multiplier=attempt.time_multiplier,
        task_digest=attempt.task.version,
        model_digest=model.digest,
        quantisation=model.quantisation,
        model_size_gb=model.size_bytes / 1e9 if model.size_bytes else None,
        context=model.context,
        sampler=_json(model.sampler | _sent_settings(episode)),
        truncation_check=model.truncation_check,
        template_digest=model.template_digest,
        template_check=model.template_check,
        template_fault=talk.template_fault.problem if talk and talk.template_fault else None,
        template_prints_date=model.template_prints_date,
        spilled=model.spill is not None,
        peak_vram_mb=attempt.peak_vram_mb,
        matrix_version=attempt.matrix_version,
        ending_rules=attempt.ending_rules,
        launch=_json(model.launch) if model.launch else None,
        metrics=values.numbers,
        text_metrics=values.texts,
        json_metrics=values.json,
        metric_errors=values.errors,
        requests=[_request_row(exchange) for exchange in exchanges],
        tool_calls=_call_rows(episode, values.call_labels),
        tests=list(grade.tests) if grade else [],
        prompts=[_prompt_row(request)] if (request := episode.first_request) else [],
    )


def score(attempt: Attempt) -> float | None:
    """Return the oracle's score, or else 1 for a pass and 0 for a failure. None if not scored."""
    if attempt.status not in SCORED:
        return None
    if attempt.grade and attempt.grade.score is not None:
        return attempt.grade.score
    return float(attempt.status == "passed")


def _sent_settings(episode: Episode) -> dict[str, object]:
    """Return the decoding settings that the arm pinned, or that it took from its client."""
    decoding = episode.attempt.settings.decoding
    if decoding.from_client and episode.turns:
        sent = episode.turns[0].exchange.request.decoding
        decoding = msgspec.structs.replace(sent, seed=decoding.seed)
    return (decoding.extra or {}) | decoding.pinned()


def _output_hash(episode: Episode) -> str | None:
    """Hash all that the model said and called, without the call ids, which differ on every run."""
    output = [
        (turn.reply.text, [(call.name, call.arguments) for call in turn.reply.calls])
        for turn in episode.turns
    ]
    return blake2b(msgspec.json.encode(output), digest_size=8).hexdigest() if output else None


def _request_row(exchange: Exchange) -> RequestRow:
    reply = exchange.reply
    usage = reply.usage if reply else Usage()
    return RequestRow(
        n=exchange.n,
        role=exchange.role,
        side=exchange.purpose != "turn",
        purpose=exchange.purpose,
        prompt_tokens=usage.prompt_tokens,
        cached_tokens=usage.cached_tokens,
        completion_tokens=usage.completion_tokens,
        started_s=exchange.started_s,
        first_token_s=exchange.first_token_s,
        duration_s=exchange.duration_s,
        finish=exchange.finish,
        text=reply.text if reply else None,
        reasoning=reply.reasoning if reply else None,
        seed=exchange.request.decoding.seed,
        asked=_json(exchange.request.asked),
        retries=len(exchange.retries),
        error=exchange.error or None,
    )


def _prompt_row(request: Request) -> PromptRow:
    system = "\n\n".join(message.text for message in request.messages if message.role == "system")
    return PromptRow(system or None, [tool.name for tool in request.tools], _json(request.tools))


def _call_rows(episode: Episode, labels: dict[str, list[str | None]]) -> list[CallRow]:
    replied_s = {
        exchange.n: exchange.started_s + exchange.duration_s for exchange in episode.exchanges
    }
    return [
        CallRow(
            request=call.request,
            started_s=replied_s[call.request],
            name=call.name,
            arguments=call.arguments,
            channel=call.channel,
            result=call.result,
            error=call.error,
            malformed=call.flaw,
            labels={name: label for name in labels if (label := labels[name][index]) is not None},
        )
        for index, call in enumerate(episode.calls)
    ]


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
