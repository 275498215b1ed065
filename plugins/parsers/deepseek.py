# ruff: noqa: RUF001, RUF002
"""DeepSeek V3 and V3.1. For DSML see `invoke`.

<｜tool▁call▁begin｜>read<｜tool▁sep｜>{"path": "a.py"}<｜tool▁call▁end｜>
"""

from matrix import NAME, Parser, object_arguments

SEPARATOR = "<[｜|]tool[▁_]sep[｜|]>"
START = r"(?:<[｜|]tool[▁_]call[▁_]begin[｜|]>\s*+|(?<![^\n>])(?=function<|{tool}<))"

parser = Parser(
    "deepseek",
    rf"{START}(?:function{SEPARATOR})?{NAME}(?:{SEPARATOR})?\s*+(?:```(?:json)?\s*+)?"
    r"""(?=\{|"\{)""",
    object_arguments,
    wrappers=(
        *("<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>"),
        *("<｜tool▁call▁begin｜>", "<｜tool▁call▁end｜>", "<｜end▁of▁sentence｜>"),
    ),
)
