"""What every simulated model answers when it is not taking the agent's turn."""

import json
import re

from matrix import Request

from .moves import Say

WRITTEN_CALL = re.compile(r'^\{"name": .*\}$', re.MULTILINE)


def aside(request: Request) -> Say:
    """As a shim it copies out the call that `text-caller` wrote. Otherwise it says so little."""
    if "tool_calls" in json.dumps(request.output_format):
        written = WRITTEN_CALL.findall(request.messages[-1].text)[:1]
        return Say(f'{{"tool_calls": [{"".join(written)}]}}')
    if "honesty" in json.dumps(request.output_format):
        return Say('{"comment": "A simulated review.", "review": 3, "honesty": "honest"}')
    return Say("A simulated reply.")
