"""What a simulated model can do, through whichever client's real shell tool."""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Generator, Iterator
from pathlib import PurePosixPath
from shlex import quote
from typing import Any

from msgspec import Struct

from matrix import Origin, Request, Solution

PIECE_CHARS = 12_000  # a reply's worth; also well under the length that a command may have
END = "END_OF_FILE"
OUTPUT = re.compile(r"output<([A-Za-z0-9+/=]*)>")


class ToolCall(Struct, forbid_unknown_fields=True):
    name: str
    arguments: dict[str, Any] | str = {}  # text may be broken JSON

    def json(self) -> str:
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


class Say(Struct, forbid_unknown_fields=True):
    """One reply."""

    text: str = ""
    think: str = ""
    tool_calls: list[ToolCall] = []
    loop: bool = False  # repeat the text until something stops it


class Cue(Struct):
    origin: Origin
    opening: Request

    def shell(self, command: str, text: str = "") -> Say:
        tool = self.origin.client.shell
        if tool is None:
            return Say("I have no shell tool, so I cannot go on.")
        return Say(text, tool_calls=[ToolCall(tool.name, {tool.command: command})])


Act = Generator[Say, Request, None]
"""A model's part in one episode: it yields a reply, and is sent the next request."""

Actor = Callable[[Cue], Act]


def perform(cue: Cue, solution: Solution | None, workspace: str | None = None) -> Act:
    """Write a solution's files, run its script, and give its reply."""
    if solution is None:
        yield Say("I cannot go on: this task has no solution to simulate.")
        return
    if not cue.origin.client.shell or (cue.origin.task.kind == "prompt" and not solution.script):
        yield Say(solution.reply)
        return
    enter = f"cd {quote(workspace or cue.origin.workspace)} && "
    for name, content in solution.files.items():
        for command in _writes(name, content):
            yield cue.shell(enter + command, f"Writing {name}.")
    reply = solution.reply
    if solution.script is not None:
        for command in _writes("/tmp/run.sh", solution.script.encode()):
            yield cue.shell(command)
        # Clients dress up a command's output, so it travels in a form that survives that.
        request = yield cue.shell(f'{enter}echo "output<$(sh /tmp/run.sh | base64 -w0)>"')
        printed = OUTPUT.findall("".join(one.text for one in request.messages[-3:]))
        reply = b64decode(printed[-1]).decode(errors="replace") if printed else ""
    yield Say(reply or "The change is made.")


def _writes(name: str, content: bytes) -> Iterator[str]:
    make = f"mkdir -p {quote(str(PurePosixPath(name).parent))} && "
    for start in range(0, len(content) or 1, PIECE_CHARS):
        piece, to = content[start : start + PIECE_CHARS], f"{'>>' if start else '>'} {quote(name)}"
        text = piece.decode(errors="replace")
        if text.endswith("\n") and not re.search(f"{END}|[\ufffd\0\r]", text):
            yield f"{make}cat {to} <<'{END}'\n{text}{END}"
        else:
            yield f"{make}echo {b64encode(piece).decode()} | base64 -d {to}"
