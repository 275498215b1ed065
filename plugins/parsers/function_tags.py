"""A tag that names the function, then a tag per parameter or one JSON object.

<function=read><parameter=path>a.py</parameter></function>     Qwen3-Coder, Seed-OSS
<function=read>{"path": "a.py"}</function>                     Llama 3
<function name="read">{"path": "a.py"}</function>              Qwen 2.5
"""

from matrix import NAME, Parser, Reading, Spot, TaggedArguments, object_arguments

NAMED = r"""(?:\s*+=|\s++name\s*+=)\s*+["']?"""

tagged = TaggedArguments(
    key=rf"""<parameter{NAMED}(?P<key>[\w.-]++)["']?\s*+>""",
    close="</parameter>",
    end="</function>|(?=</tool_call>|</seed:tool_call>)",
    nested=r"<function=[\w.-]++>\s*+(?=<parameter=)",
    trim=True,
)


def read(spot: Spot) -> Reading:
    is_json = spot.text.startswith(("{", "'{", '"{'), spot.match.end())
    return object_arguments(spot) if is_json else tagged(spot)


parser = Parser(
    "function_tags",
    rf"""<(?:function|tool_call){NAMED}{NAME}["']?(?:>?\s*+(?:```(?:json)?\s*+)?|\s+arguments=)"""
    r"""(?=["']?\{|<parameter|</function>|</tool_call>)""",
    read,
    wrappers=("</function>", "<seed:tool_call>", "</seed:tool_call>"),
)
