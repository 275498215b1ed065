"""Script the model that tests a client's adapter: a few calls whose right outcome is known."""

import json
from typing import Any, NamedTuple

from matrix.types.backend import Draft, Model, Origin
from matrix.types.chat import Request, Usage
from matrix.types.client import Client, ToolError
from matrix.types.record import ModelFacts

# An option, a file mention, quotes, and what shells and templates expand.
AWKWARD_PROMPT = (
    "--check this adapter: keep @notes.txt, \"both\" 'quotes', $HOME, `id`, {model} and é.\n"
    "    Then do as the model says."
)
PLAIN_PROMPT = "Do as the model says."
LAST_REPLY = "The check is over."
FILE = "proof.txt"
OUTPUT = "proof-4242"  # not in the command itself, so that an echo of that proves nothing


class Step(NamedTuple):
    """A call that the scripted model makes."""

    description: str
    tool: str
    arguments: dict[str, Any]
    error: ToolError | None  # how its result must read


def steps_for(client: Client) -> list[Step]:
    """Return one call that works, and one for each error that the adapter claims to know."""
    if not (shell := client.shell):
        return []
    works = f"echo proof-$((42 * 101)) | tee {FILE}"
    steps = [
        Step("a command that works", shell.name, {shell.command: works}, None),
        Step("a command that fails", shell.name, {shell.command: "sh -c 'exit 3'"}, "exit_code"),
        Step("a call to an unknown tool", "no_such_tool", {"a": 1}, "unknown_tool"),
        Step("a call with wrong arguments", shell.name, {"wrong": 1}, "bad_arguments"),
    ]
    if client.reads_text_calls:  # it may pass over a wrong call as prose
        steps = steps[:2]
    return [step for step in steps if step.error is None or step.error in client.errors]


def _can_call(client: Client, request: Request) -> bool:
    """Tell whether the client would run a call to its shell, in reply to this request."""
    offered = {tool.name for tool in request.tools}
    if client.shell and not offered:
        return client.reads_text_calls
    return bool(client.shell and client.shell.name in offered)


class ScriptedModel(Model):
    """A model that makes the calls of `steps` in order, and then says `LAST_REPLY`."""

    def __init__(self, steps: list[Step], context: int) -> None:
        self.facts = ModelFacts(context=context, tools=True, simulated=True)
        self._steps_left = list(steps)

    async def chat(self, request: Request, draft: Draft, origin: Origin | None = None) -> None:
        assert origin
        if origin.role == "shim":
            draft.say('{"tool_calls": []}')
        elif origin.purpose != "turn":
            draft.say("A check")
        elif not (self._steps_left and _can_call(origin.client, request)):
            draft.say(LAST_REPLY)
            if (shell := origin.client.shell) and shell.submit:
                draft.call(shell.name, json.dumps({shell.command: shell.submit}))
        elif request.tools:
            step = self._steps_left.pop(0)
            draft.call(step.tool, json.dumps(step.arguments))
        else:
            step = self._steps_left.pop(0)
            draft.say(json.dumps({"name": step.tool, "arguments": step.arguments}))
        draft.usage, draft.finish = Usage(100, completion_tokens=10), "stop"
