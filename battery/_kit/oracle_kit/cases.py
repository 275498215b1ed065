"""Grades a function by a table of calls. The child only calls; the supervisor compares."""

import ast
import functools
import importlib
import os
import re

from .results import report
from .supervisor import Channel, open_workspace, supervise

CASE = re.compile(r"(?P<call>.*\S) +(?:-> +(?P<value>.+)|raises +(?P<error>\w+))")


def main(arguments: list[str]) -> int:
    module = arguments[0] if arguments else "answer"
    cases: dict[str, re.Match[str]] = {}
    with open(os.path.join(os.environ["ORACLE_DIR"], "cases.txt"), encoding="utf-8-sig") as file:
        for line in map(str.strip, file):
            if not line or line.startswith("#"):
                continue
            if not (case := CASE.fullmatch(line)) or case["call"] in cases:
                print(f"cases.txt: expected a new `CALL -> VALUE` or `CALL raises ERROR`: {line}")
                return 2
            cases[case["call"]] = case
    answers = supervise(list(cases), functools.partial(_call, module))
    return report({(module, call): _judge(case, answers[call]) for call, case in cases.items()})


def _call(module: str, calls: list[str], channel: Channel) -> None:
    open_workspace()
    names = vars(importlib.import_module(module))
    channel.send("loaded")
    for call in calls:
        try:
            answer = {"value": repr(_plain(eval(call, names)))}
        except Exception as error:
            answer = {
                "error": repr(error),
                "kinds": [kind.__name__ for kind in type(error).__mro__],
            }
        channel.send(answer)


def _plain(value: object) -> object:
    """A named tuple or a Counter is as good as the tuple or dict that it is."""
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    for kind in (list, tuple):
        if isinstance(value, kind):
            return kind(map(_plain, value))
    return value


def _judge(case: re.Match[str], answer: object) -> str | None:
    if not isinstance(answer, dict):
        return str(answer)
    if case["error"]:
        right = case["error"] in answer.get("kinds", [])
    else:
        right = _same(answer.get("value", ""), ast.literal_eval(case["value"]))
    got = answer["value"] if "value" in answer else f"raised {answer['error']}"
    return None if right else f"expected {case['value'] or case['error']}, got {got[:300]}"


def _same(shown: str, expected: object) -> bool:
    try:
        value = ast.literal_eval(shown)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return False
    return type(value) is type(expected) and value == expected
