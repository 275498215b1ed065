"""Hidden JavaScript tests: listed from their source, then run by node_child.cjs."""

import functools
import json
import os
import re

from .results import Outcomes, report
from .supervisor import Channel, hidden_files, problem_in, supervise

TEST = re.compile(r"""^\s*test\(\s*(["'`])((?:\\.|(?!\1).)*)\1\s*,""", re.MULTILINE)


def main(arguments: list[str]) -> int:
    outcomes: Outcomes = {}
    files = hidden_files(*arguments or ["*.test.js", "*.test.[cm]js"])
    for path, names in {path: list_tests(path) for path in files}.items():
        if not names or len(set(names)) < len(names):
            print(f"{path} needs tests, each with a name of its own in plain quotes.")
            return 2
        for name, answer in supervise(names, functools.partial(_run, path, names)).items():
            outcomes[os.path.basename(path), name] = problem_in(answer)
    return report(outcomes)


def list_tests(path: str) -> list[str]:
    with open(path, encoding="utf-8") as file:
        return [re.sub(r"\\(.)", r"\1", match[2]) for match in TEST.finditer(file.read())]


def _run(path: str, listed: list[str], names: list[str], channel: Channel) -> None:
    # The orders travel in a file that is emptied before any workspace code can read the token.
    orders = os.memfd_create("orders", 0)
    os.write(orders, json.dumps([path, listed, names, channel.descriptor, channel.token]).encode())
    os.lseek(orders, 0, os.SEEK_SET)
    os.set_inheritable(channel.descriptor, True)
    script = os.path.join(os.path.dirname(__file__), "node_child.cjs")
    os.execvp("node", ["node", script, str(orders)])
