"""Mistral and Devstral: the name, then a JSON object. Servers often strip the markers.

[TOOL_CALLS]read[ARGS]{"path": "a.py"}
"""

from matrix import NAME, Parser, object_arguments

START = r"(?:\[TOOL_CALLS\]\s*+|(?<![^\n>}.:])(?={tool}[\s\[{])|(?<=[.:] )(?={tool}\[))"

parser = Parser(
    "mistral",
    rf"""{START}{NAME}(?:\[CALL_ID\]\w*+)?\s*+(?:\[ARGS\]\s*+)*+(?=\{{\s*+["'}}]|"\{{)""",
    object_arguments,
    wrappers=("[TOOL_CALLS]", "</s>"),
)
