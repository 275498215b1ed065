"""gpt-oss: a message addressed to a function. Its special tokens may have been stripped.

<|channel|>commentary to=functions.read <|constrain|>json<|message|>{"path": "a.py"}<|call|>
"""

from matrix import Parser, object_arguments

HEADER = r"(?:\s*+(?:<\|(?:channel|constrain|message)\|>|commentary|analysis|json|code)){0,12}"
ADDRESS = r"(?:(?<=commentary )|(?<=assistant )|(?<=analysis )|(?<=^ )|(?<![^\n>]))"

parser = Parser(
    "harmony",
    rf"{ADDRESS}to=(?:functions\.)?"
    rf"(?P<name>{{tool}}(?={HEADER}\s*+\{{)|[\w.-]{{1,128}}+){HEADER}\s*+(?=\{{)",
    object_arguments,
    wrappers=(
        *("<|start|>assistant", "<|channel|>commentary", "<|channel|>analysis", "<|call|>"),
        *("<|end|>", "assistantcommentary", "assistantanalysis"),
    ),
)
