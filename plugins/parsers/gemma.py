"""Gemma 4 and FunctionGemma: bare keys, and a special token for a quotation mark.

<|tool_call>call:read{path:<|"|>a.py<|"|>}<tool_call|>
"""

from matrix import NAME, Parser, object_arguments

parser = Parser(
    "gemma",
    rf"(?<![^\n>}}.:])call:{NAME}\s*+(?=\{{)",
    object_arguments,
    wrappers=("<|tool_call>", "<tool_call|>", "<start_function_call>", "<end_function_call>"),
)
