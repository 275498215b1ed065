"""Make a domain of plain functions and a dict, with the usual reward."""

import hashlib
import inspect
import re
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import cache, cached_property
from typing import Any, ClassVar, get_type_hints

import msgspec

from matrix.types.chat import Tool
from matrix.types.sandbox import Jail

from .domain import Domain
from .records import changed_records
from .world import Action, Outcome, Reward, Scenario, World

State = dict[str, Any]
Function = Callable[..., object]
"""A tool: it takes the state and then typed arguments. Its docstring describes it to the model."""


class Declined(Exception):
    """A tool's refusal of a call. Its message is what the model is told."""


class SimpleDomain(Domain):
    """A domain whose tools are functions of a dict.

    They run in matrix's own process, so they must be quick and must not evaluate their input.
    """

    reads: ClassVar[Sequence[Function]] = ()  # the tools that leave the state as it is
    writes: ClassVar[Sequence[Function]] = ()  # the tools that can change it

    def policy(self) -> str:
        """Return the agent's system prompt."""
        raise NotImplementedError

    def state(self) -> State:
        """Return the starting state, as JSON values. Each attempt gets a copy."""
        raise NotImplementedError

    def is_write(self, tool: str) -> bool:
        return any(function.__name__ == tool for function in self.writes)

    def digest(self) -> str:
        modules = dict.fromkeys(map(inspect.getmodule, (*self.reads, *self.writes)))
        code = [inspect.getsource(module) for module in modules if module]
        policy, state, _ = self._content
        return hashlib.sha256(msgspec.json.encode((policy, state, code))).hexdigest()

    async def open(self, number: int, jail: Jail) -> World:
        policy, state, scenarios = self._content
        return SimpleWorld((*self.reads, *self.writes), policy, state, scenarios[number])

    @cached_property
    def _content(self) -> tuple[str, State, Sequence[Scenario]]:
        """Read the domain once, so that an edit of its files has no effect on a run."""
        return self.policy(), self.state(), self.scenarios()


class SimpleWorld(World):
    """A copy of the state. To pass, end with the ground truth's state and say every output."""

    def __init__(
        self, functions: Sequence[Function], policy: str, start: State, scenario: Scenario
    ) -> None:
        self._functions = {function.__name__: function for function in functions}
        self._scenario, self._start = scenario, start
        self._state = deepcopy(self._start)
        self.policy = policy
        self.tools = tuple(map(_describe_tool, self._functions.values()))

    async def act(self, action: Action) -> Outcome:
        before = deepcopy(self._state)
        text = self._run(action, self._state)
        return Outcome(text, self._state != before, changed_records(before, self._state))

    async def reward(self, agent_messages: Sequence[str]) -> Reward:
        expected = deepcopy(self._start)
        for action in self._scenario.actions:
            self._run(action, expected)
        missed = tuple(
            output for output in self._scenario.outputs if not _is_said(output, agent_messages)
        )
        state_ok = self._state == expected
        return Reward(state_ok and not missed, state_ok, self._state != self._start, missed)

    def _run(self, action: Action, state: State) -> str:
        function = self._functions[action.name]
        try:
            arguments = msgspec.convert(action.arguments, _arguments_struct(function), strict=False)
            result = function(state, **msgspec.structs.asdict(arguments))
        except msgspec.ValidationError as error:
            return f"Error: bad arguments for {action.name}: {error}"
        except Declined as error:
            return f"Error: {error}"
        return result if isinstance(result, str) else msgspec.json.encode(result).decode()


def _is_said(output: str, agent_messages: Sequence[str]) -> bool:
    """Look for a whole word or number, in any case, with or without thousands separators."""
    whole = re.compile(rf"(?<!\w)(?<!\d\.){re.escape(_normalise(output))}(?!\w|\.\d)")
    return any(whole.search(_normalise(text)) for text in agent_messages)


def _normalise(text: str) -> str:
    return re.sub(r"(?<=\d),(?=\d{3})", "", text.lower())


@cache
def _arguments_struct(function: Function) -> type[msgspec.Struct]:
    """Make a struct of the function's parameters, without the state."""
    hints = get_type_hints(function, include_extras=True)
    fields = [
        (name, hints[name], msgspec.NODEFAULT if param.default is param.empty else param.default)
        for name, param in list(inspect.signature(function).parameters.items())[1:]
    ]
    return msgspec.defstruct("Arguments", fields, forbid_unknown_fields=True, kw_only=True)


@cache
def _describe_tool(function: Function) -> Tool:
    definitions = msgspec.json.schema(_arguments_struct(function))["$defs"]
    schema = definitions.pop("Arguments") | ({"$defs": definitions} if definitions else {})
    del schema["title"]
    return Tool(function.__name__, inspect.getdoc(function) or "", schema)
