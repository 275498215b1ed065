"""Add a format of tool calls that a model writes as text.

matrix keeps reasoning, quotations and unknown tools away from a parser.

Copy this file to ./plugins, and try it:

    $ echo '[{"name": "shell", "parameters": {"properties": {"command": {}}}}]' > tools.json
    $ echo '{"text": "!shell `ls`"}' | matrix parse --tools tools.json
    "calls": [{"name": "shell", "arguments": {"command": "ls"}}]
"""

from matrix import Parser, Reading, Spot, Written, hookimpl


def read(spot: Spot) -> Reading:
    call = Written(spot.match["name"], {"command": spot.match["command"]})
    return Reading(spot.match.end(), [call])


@hookimpl
def register_parsers() -> list[Parser]:
    return [Parser("bang", r"!(?P<name>{tool}) `(?P<command>[^`\n]+)`", read)]
