"""GLM: the name, then pairs of tags.

<tool_call>read<arg_key>path</arg_key><arg_value>a.py</arg_value></tool_call>
"""

from matrix import NAME, Parser, TaggedArguments

read = TaggedArguments(
    key=r"(?:<arg_key>\s*+){1,3}+(?P<key>[\w.-]++)(?=\s*+</?arg_)"
    r"(?:\s*+</arg_key>)*+(?:(?:\s*+<arg_value>)++|\n?)",
    close="</arg_value>",
    end="</tool_call>",
    stray=r"</arg_key>|<arg_key>(?=\s*+<)",
    nested=r"<tool_call>[\w.-]++\s*+(?=<arg_key>)",
)

parser = Parser(
    "glm",
    rf"(?:<tool_call>\s*+|(?<![^\n>.:])(?={{tool}})){NAME}(?=\s*+(?:</?arg_|</tool_call>))",
    read,
)
