"""Check whether a served model can drive an agent: its template, its window and a few calls."""

import json
from collections.abc import AsyncIterator, Iterator
from typing import Any

from msgspec.structs import replace

from matrix import registry
from matrix.doctor.finding import Finding, failed
from matrix.gateway import truncation
from matrix.gateway.prompted import with_tools_as_text
from matrix.gateway.template_check import check_template, first_fault, remedy_for_tools
from matrix.gateway.upstream import ask
from matrix.parsing.calls import find_calls
from matrix.runner.models import load_model
from matrix.types.backend import Model
from matrix.types.chat import Call, Decoding, Message, Refusal, Reply, Request, Tool
from matrix.types.plugin import servers
from matrix.types.record import Feature
from matrix.types.settings import Settings
from matrix.types.task import Task
from matrix.util.concurrency import lock
from matrix.util.errors import BadInput

HOLDER = "matrix doctor"  # of the server's lock, as a waiting sweep is told
REPLY_TOKENS = 2048  # room for a model that reasons first
LONG_PROMPT_WORDS = 4500  # past the windows of 2,048 and 4,096 tokens that servers default to
QUOTED_CHARS = 200
INDENTED = "def answer():\n    return 42\n"
SYSTEM = Message("system", ("You are a coding agent. Do what is asked by calling your tools.",))
CHAT_FEATURES: tuple[Feature, ...] = ("chat", "history")


def _tool(name: str, description: str, *parameters: str) -> Tool:
    strings = {key: {"type": "string", "description": f"The file's {key}."} for key in parameters}
    schema = {"type": "object", "properties": strings, "required": list(parameters)}
    return Tool(name, description, schema)


TOOLS = (
    _tool("read_file", "Read a file.", "path"),
    _tool("write_file", "Write a file.", "path", "content"),
)


async def examine_model(settings: Settings) -> AsyncIterator[Finding]:
    """Load an arm's model as a run would, and yield each finding as soon as it is known."""
    try:
        async with load_model(settings.agent, HOLDER) as model:
            model.facts = await check_template(model, with_tools=settings.parser != "prompted")
            template = list(_template_findings(model, settings))
            for finding in template:
                yield finding
            yield await _window_finding(model, settings)
            if not failed(template):
                async for finding in CallTests(model, settings).run():
                    yield finding
        if own_window := await _own_window_finding(settings):
            yield own_window
    except (Refusal, BadInput) as error:
        yield Finding("FAIL", "server", str(error))


def _template_findings(model: Model, settings: Settings) -> Iterator[Finding]:
    facts = model.facts
    faults = list(facts.template_faults)
    if settings.parser == "prompted":
        faults = [fault for fault in faults if fault.feature in CHAT_FEATURES]
    elif settings.parser != "observe":
        faults = [fault for fault in faults if fault.feature != "native_calls"]
    if faults:
        problems = "\n".join(fault.problem for fault in faults)
        yield Finding("FAIL", "template", problems, faults[0].remedy)
    elif facts.tools is False and settings.parser != "prompted":
        remedy = remedy_for_tools(model)
        yield Finding("FAIL", "template", "the server says that it takes no tools", remedy)
    elif facts.template_check == "impossible":
        yield Finding("note", "template", "not checked: the server shows no prompt and no counts")
    else:
        how = "in the rendered prompt" if facts.template_check == "rendered" else "by token counts"
        yield Finding("ok", "template", f"all parts of a conversation reach the model, seen {how}")
    if facts.template_prints_date:
        yield Finding("note", "template", "it prints the date, so prompts differ from day to day")


async def _window_finding(model: Model, settings: Settings) -> Finding:
    least = Task.min_context if settings.min_context is None else settings.min_context
    remedy = f"Load the model with a window of {least} tokens or more, for each slot."
    window = model.facts.context
    if window and least and window < least:
        return Finding("FAIL", "window", f"{window} tokens are too few for an agent", remedy)
    if window:
        return Finding("ok", "window", f"{window} tokens")
    request = Request((Message("user", ("word " * LONG_PROMPT_WORDS,)),), max_tokens=1)
    try:
        reply = await ask(model, request)
    except Refusal as refusal:
        if refusal.kind != "overflow":
            raise
        return Finding("FAIL", "window", f"{LONG_PROMPT_WORDS} words do not fit it", remedy)
    tokens = reply.usage.prompt_tokens
    is_short = tokens and tokens < LONG_PROMPT_WORDS * truncation.TOKENS_PER_WORD
    if is_short or (
        truncation.is_round(tokens) and await truncation.confirm_cut(model, request, reply)
    ):
        words = f"the server cut a prompt of {LONG_PROMPT_WORDS} words to {tokens} tokens"
        return Finding("FAIL", "window", words, remedy)
    return Finding("note", "window", f"the server does not tell; it took {LONG_PROMPT_WORDS} words")


async def _own_window_finding(settings: Settings) -> Finding | None:
    """Return a note if clients get a small window without matrix. Finding out may take a load."""
    backend = registry.backends.build(servers(settings.backend)[0])
    async with lock(backend.address(settings.model) or settings.model, HOLDER):
        window = await backend.default_context(settings.model)
    if not window or window >= (Task.min_context or 0):
        return None
    words = (
        f"without matrix, clients get a window of {window} tokens, and the server cuts a longer "
        "prompt without any warning. Most agents' first prompt is longer"
    )
    return Finding("note", "own window", words, backend.context_remedy)


class CallTests:
    """Asks the model for a few tool calls whose right form is known."""

    def __init__(self, model: Model, settings: Settings) -> None:
        self._model, self._parser = model, settings.parser
        self._decoding = (
            settings.decoding if settings.decoding.pinned() else Decoding(temperature=0)
        )

    async def run(self) -> AsyncIterator[Finding]:
        messages = [SYSTEM, Message("user", ("Read the file a.txt, and then the file b.txt.",))]
        reply = await self._ask(messages)
        yield (finding := self._judge("one call", reply, "read_file", {"path": "a.txt"}))
        if finding.state == "FAIL":
            return
        call = reply.calls[0]
        messages.append(replace(reply, calls=(call,)).as_message())
        messages.append(Message("tool", ("Now read b.txt.",), call_id=call.id))
        yield self._judge("two in a row", await self._ask(messages), "read_file", {"path": "b.txt"})

        task = (
            f"Write the file a.py. Its content must be exactly this string: {json.dumps(INDENTED)}"
        )
        reply = await self._ask([SYSTEM, Message("user", (task,))])
        yield self._judge("exact value", reply, "write_file", {"path": "a.py", "content": INDENTED})

    async def _ask(self, messages: list[Message]) -> Reply:
        """Return the reply as a client would get it under the arm's `parser`."""
        request = Request(tuple(messages), TOOLS, decoding=self._decoding, max_tokens=REPLY_TOKENS)
        if self._parser == "prompted":
            has_system_role = first_fault(self._model.facts, ["system"]) is None
            request = with_tools_as_text(request, system_role=has_system_role)
        reply = await ask(self._model, request)
        if reply.calls or self._parser == "observe":
            return reply
        parsed = find_calls(reply.text, TOOLS)
        return replace(reply, text=parsed.prose, calls=parsed.calls)

    def _judge(self, subject: str, reply: Reply, tool: str, expected: dict[str, str]) -> Finding:
        if not reply.calls:
            return Finding("FAIL", subject, *self._why_no_call(reply))
        call = reply.calls[0]
        arguments = _arguments(call)
        if (call.name, arguments) == (tool, expected):
            return Finding("ok", subject, f"{tool}({json.dumps(expected)})")
        words = f"expected {tool}({json.dumps(expected)})\ngot {call.name}({call.arguments})"
        if call.name == tool and _without_spaces(arguments) == _without_spaces(expected):
            remedy = (
                "White space was lost, so edits will break. If the same happens with "
                "parser=prompted, it is the model; if not, update the server."
            )
            return Finding("FAIL", subject, words, remedy)
        return Finding("FAIL", subject, words[: 2 * QUOTED_CHARS], self._model_remedy())

    def _why_no_call(self, reply: Reply) -> tuple[str, str]:
        """Return what the model did in place of a call, and the remedy."""
        text = repr(reply.text.strip()[:QUOTED_CHARS])
        if find_calls(reply.text, TOOLS).calls:
            remedy = "Add parser=repair, or parser=prompted. Clients by themselves will not see it."
            return f"the model wrote its call as text: {text}", remedy
        if reply.unparsed_calls or reply.finish == "malformed":
            return f"the server could not parse the call: {reply.note}", self._model_remedy()
        if reply.cut_short:
            remedy = "If it is reasoning, add decoding.think=false."
            return f"no call within {REPLY_TOKENS} tokens: {text}", remedy
        return f"the model made no call, and said: {text}", self._model_remedy()

    def _model_remedy(self) -> str:
        larger = "a larger model, or a larger quantisation."
        return f"Try {larger}" if self._parser == "prompted" else f"Try parser=prompted, {larger}"


def _arguments(call: Call) -> dict[str, Any]:
    try:
        arguments = json.loads(call.arguments)
    except ValueError:
        return {}
    return arguments if isinstance(arguments, dict) else {}


def _without_spaces(arguments: dict[str, Any]) -> dict[str, str]:
    return {key: "".join(str(value).split()) for key, value in arguments.items()}
