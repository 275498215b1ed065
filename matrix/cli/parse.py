"""Find the tool calls and the ending in replies.

Reads JSON lines that have "text", and writes the same lines with "calls" and "ending".
"""

from __future__ import annotations

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from matrix.util.errors import BadInput

if TYPE_CHECKING:
    from matrix.types.chat import Tool


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "replies", nargs="?", type=Path, help="a file of JSON lines (default: standard input)"
    )
    parser.add_argument(
        "--tools",
        type=Path,
        metavar="FILE",
        help="a JSON list of the tools on offer, in OpenAI's or Anthropic's form",
    )


def main(args: Namespace) -> int:
    from matrix.parsing.calls import find_calls
    from matrix.parsing.endings import ending

    tools = _read_tools(args.tools) if args.tools else []
    for record in _read_records(args.replies):
        calls = [
            {"name": call.name, "arguments": json.loads(call.arguments)}
            for call in find_calls(record["text"], tools).calls
        ]
        record["calls"] = calls if args.tools else None  # without the tools, calls are unknown
        record["ending"] = ending(record["text"])
        print(json.dumps(record))
    return 0


def _read_records(path: Path | None) -> list[dict[str, Any]]:
    """Read every line first, so that a bad line is refused before anything is printed."""
    records = []
    for number, line in enumerate(_read_text(path).split("\n"), 1):
        if line.strip():
            record = _parse_json(line, f"line {number}")
            if not (isinstance(record, dict) and isinstance(record.get("text"), str)):
                raise BadInput(f'line {number}: expected an object whose "text" is a string')
            records.append(record)
    return records


def _read_tools(path: Path) -> list[Tool]:
    """Read a list of tools, or a request that has one, in OpenAI's or Anthropic's form."""
    from matrix.types.chat import Tool

    listed = _parse_json(_read_text(path), str(path))
    try:
        listed = listed["tools"] if isinstance(listed, dict) else listed
        tools = []
        for entry in listed:
            function = entry.get("function", entry)
            schema = function.get("parameters") or function.get("input_schema") or {}
            tools.append(Tool(str(function["name"]), "", dict(schema)))
        return tools
    except (AttributeError, KeyError, TypeError, ValueError):
        raise BadInput(f'{path}: expected a list of tools with "name" and "parameters"') from None


def _read_text(path: Path | None) -> str:
    """Read a file, or standard input if `path` is None."""
    try:
        return (path.read_bytes() if path else sys.stdin.buffer.read()).decode("utf-8-sig")
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path or 'the input'} is not UTF-8 text") from None


def _parse_json(text: str, where: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{where} is not JSON: {error}") from None
