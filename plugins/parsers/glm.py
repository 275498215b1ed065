"""GLM: the name, then pairs of tags.

<tool_call>read<arg_key>path</arg_key><arg_value>a.py</arg_value></tool_call>
"""

from matrix import NAME, Parser, TaggedArguments

read = TaggedArguments(
    key=r"(?:<arg_key>\s*+)++(?P<key>[\w.-]++)(?=\s*+</?arg_)"
    r"(?:\s*+</arg_key>)*+(?:\s*+<arg_value>)*+",
    close="</arg_value>",
    end="</tool_call>",
    nested=r"<tool_call>[\w.-]++\s*+(?=<arg_key>)",
)

parser = Parser(
    "glm",
    rf"(?:<tool_call>\s*+|(?<![^\n>.:])(?={{tool}})){NAME}(?=\s*+(?:<arg_key>|</tool_call>))",
    read,
)
