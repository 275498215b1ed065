"""Kimi K2: the name with a number, then a JSON object.

<|tool_call_begin|>functions.read:0<|tool_call_argument_begin|>{"path": "a.py"}<|tool_call_end|>
"""

from matrix import NAME, Parser, object_arguments

START = r"(?:<\|tool_call_begin\|>\s*+|(?<![^\n>}.:])(?=functions\.))"

parser = Parser(
    "kimi",
    rf"""{START}{NAME}(?::\d++)?\s*+(?:<\|tool_call_argument_begin\|>\s*+)*+(?=\{{|"\{{)""",
    object_arguments,
    wrappers=(
        *("<|tool_calls_section_begin|>", "<|tool_calls_section_end|>"),
        *("<|tool_call_begin|>", "<|tool_call_end|>"),
    ),
)
