"""Parse calls in which a model's special tokens mark the tool's name, and a JSON object follows.

Servers often strip special tokens from the text, so each opening also matches without them, at
places where a call is likely to start.
"""

# ruff: noqa: RUF001, RUF003

from matrix import NAME, Parser, object_arguments

# DeepSeek V3 and V3.1. For DSML, see `invoke` in xml_tags.py.
#   <｜tool▁call▁begin｜>read<｜tool▁sep｜>{"path": "a.py"}<｜tool▁call▁end｜>
DEEPSEEK_START = r"(?:<[｜|]tool[▁_]call[▁_]begin[｜|]>\s*+|(?<![^\n>])(?=function<|{tool}<))"
DEEPSEEK_SEPARATOR = "<[｜|]tool[▁_]sep[｜|]>"
DEEPSEEK = Parser(
    "deepseek",
    rf"{DEEPSEEK_START}(?:function{DEEPSEEK_SEPARATOR})?{NAME}(?:{DEEPSEEK_SEPARATOR})?"
    r"""\s*+(?:```(?:json)?\s*+)?(?=\{|"\{)""",
    object_arguments,
    wrappers=(
        *("<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>"),
        *("<｜tool▁call▁begin｜>", "<｜tool▁call▁end｜>", "<｜end▁of▁sentence｜>"),
    ),
)

# Gemma 4 and FunctionGemma. Keys have no quotes, and a special token quotes a string.
#   <|tool_call>call:read{path:<|"|>a.py<|"|>}<tool_call|>
GEMMA = Parser(
    "gemma",
    rf"(?<![^\n>}}.:])call:{NAME}\s*+(?=\{{)",
    object_arguments,
    wrappers=("<|tool_call>", "<tool_call|>", "<start_function_call>", "<end_function_call>"),
)

# gpt-oss, where a call is a message that is addressed to a function.
#   <|channel|>commentary to=functions.read <|constrain|>json<|message|>{"path": "a.py"}<|call|>
HARMONY_START = r"(?:(?<=commentary )|(?<=assistant )|(?<=analysis )|(?<=^ )|(?<![^\n>]))"
HARMONY_HEADER = (
    r"(?:\s*+(?:<\|(?:channel|constrain|message)\|>|commentary|analysis|json|code)){0,12}"
)
HARMONY = Parser(
    "harmony",
    rf"{HARMONY_START}to=(?:functions\.)?"
    # Without tokens the header may be joined to the name, so the tools on offer are tried first.
    rf"(?P<name>{{tool}}(?={HARMONY_HEADER}\s*+\{{)|[\w.-]{{1,128}}+){HARMONY_HEADER}\s*+(?=\{{)",
    object_arguments,
    wrappers=(
        *("<|start|>assistant", "<|channel|>commentary", "<|channel|>analysis", "<|call|>"),
        *("<|end|>", "assistantcommentary", "assistantanalysis"),
    ),
)

# Kimi K2, which numbers its calls.
#   <|tool_call_begin|>functions.read:0<|tool_call_argument_begin|>{"path": "a.py"}<|tool_call_end|>
KIMI_START = r"(?:<\|tool_call_begin\|>\s*+|(?<![^\n>}.:])(?=functions\.))"
KIMI = Parser(
    "kimi",
    rf"""{KIMI_START}{NAME}(?::\d++)?\s*+(?:<\|tool_call_argument_begin\|>\s*+)*+(?=\{{|"\{{)""",
    object_arguments,
    wrappers=(
        *("<|tool_calls_section_begin|>", "<|tool_calls_section_end|>"),
        *("<|tool_call_begin|>", "<|tool_call_end|>"),
    ),
)

# Mistral and Devstral.
#   [TOOL_CALLS]read[ARGS]{"path": "a.py"}
# A name on a line of its own counts only if it starts the reply. Further down it is often output.
MISTRAL_START = (
    r"(?:\[TOOL_CALLS\]\s*+|(?<![^\n>}.:])(?={tool}[ \[{])|(?<=[.:] )(?={tool}\[)|\A(?={tool}\n))"
)
MISTRAL = Parser(
    "mistral",
    rf"""{MISTRAL_START}{NAME}(?:\[CALL_ID\]\w*+)?\s*+(?:\[ARGS\]\s*+)*+(?=\{{\s*+["'}}]|"\{{)""",
    object_arguments,
    wrappers=("[TOOL_CALLS]", "</s>"),
)
