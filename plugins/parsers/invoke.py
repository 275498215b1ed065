"""An `invoke` tag with a tag per parameter, as MiniMax and Claude's imitators write it.

    <invoke name="read"><parameter name="path">a.py</parameter></invoke>

DeepSeek's DSML is the same with a marker in every tag.
"""

from matrix import NAME, Parser, TaggedArguments

DSML = "｜DSML｜"  # noqa: RUF001
PREFIX = rf"(?:{DSML}|\|DSML\||\w{{1,12}}:)?"

read = TaggedArguments(
    key=rf"""<{PREFIX}parameter\s++name=["']?(?P<key>[\w.-]++)["']?(?:\s++\w++="\w*+")*+\s*+>""",
    close=f"</{PREFIX}parameter>",
    end=f"</{PREFIX}invoke>|(?=</{PREFIX}(?:function_calls|tool_calls?)>)",
    nested=r'<invoke name="[\w.-]++">\s*+(?=<parameter )',
)

parser = Parser(
    "invoke",
    rf"""<{PREFIX}invoke\s++name=["']?{NAME}["']?\s*+>(?=\s*+<(?:{PREFIX}param|/))""",
    read,
    wrappers=(
        *("<function_calls>", "</function_calls>", "<minimax:tool_call>", "</minimax:tool_call>"),
        *(f"<{DSML}function_calls>", f"</{DSML}function_calls>"),
        *(f"<{DSML}tool_calls>", f"</{DSML}tool_calls>"),
    ),
)
