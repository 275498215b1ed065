"""What measuring one attempt gives: its rows in the database."""

from msgspec import Struct

from matrix.types.record import Test


class RequestRow(Struct):
    n: int
    role: str
    side: bool
    purpose: str
    prompt_tokens: int | None
    cached_tokens: int | None
    completion_tokens: int | None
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
    request: int
    name: str | None
    arguments: str | None
    channel: str  # native or text
    result: str | None
    error: str | None
    malformed: str | None = None  # bad_json, unknown_tool or against_schema
    reach: str | None = None  # what a refused call, or one for a missing file, was after


class Rows(Struct, kw_only=True):
    attempt: str  # its folder's name
    cell: str
    number: int
    status: str
    cause: str | None
    cause_request: int | None  # the request that shows it
    reason: str | None
    detail: str | None
    ending: str | None
    stopped_by: str | None
    passed: bool | None  # None unless passed or failed
    score: float | None
    wall_s: float | None
    output_hash: str | None  # equal for repeats whose output is the same to the byte
    started: str
    machine: str
    server: str | None
    server_version: str | None
    client_version: str | None
    task_digest: str
    model_digest: str | None
    quantisation: str | None
    context: int | None
    sampler: str  # JSON: the effective one, which is the model's own under what was pinned
    truncation_check: str
    spilled: bool
    peak_vram_mb: float | None
    garbled_forms: str | None = None  # JSON: each misspelling of the run folder, with its count
    metrics: dict[str, float | None]
    metric_errors: dict[str, str]
    requests: list[RequestRow]
    tool_calls: list[CallRow]
    tests: list[Test]
    matrix_version: str | None = None
    launch: str | None = None  # JSON: binary, flags and variables of a server that we started
