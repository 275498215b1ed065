"""Find what a commit's tests use and the old tree lacks: signatures, other names and exact texts.

No agent could guess these, so the prompt must give them.
"""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import NamedTuple

from matrix.suite.change import NOT_CODE, TEST_PATH, Change, files_in, read_source

WORD = re.compile(r"[A-Za-z_$][\w$]*")
STRING = re.compile(r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`[^`\n]*`""")
PYTHON_COMMENT = re.compile(rf"""\"\"\"(?s:.*?)\"\"\"|'''(?s:.*?)'''|({STRING.pattern})|#.*""")
OTHER_COMMENT = re.compile(rf"({STRING.pattern})|//.*|/\*(?s:.*?)\*/|^\s*\* .*", re.MULTILINE)
PLACEHOLDER = re.compile(r"\$?\{[^{}]*\}|%[-+#\d.]*[a-zA-Z]|\\.")
STRING_OR_REGEX = re.compile(rf"{STRING.pattern}|(?<=[(,:] |.\()/(?:[^/\\\n]|\\.)+/")
REGEX_SYNTAX = re.compile(r"\\[^\W_]|\[.*?\]|\{[\d,]+\}|\(\?\w*:?|[\\.*+?^$|()]")
EXPECTS_AN_ERROR = re.compile(r"raises|warns|throw|reject|err", re.IGNORECASE)
# A word that a test uses as an attribute, a key or a keyword argument.
MEMBER = re.compile(r"\.([A-Za-z_]\w+)|\b([A-Za-z_]\w+)(?::(?!=)|=(?!=))")
VARIABLE = re.compile(r"^\s*(?:const |let |var )?([\w$]+) :?= ", re.MULTILINE)
# A function that only its own package can call, in Go, or should call, in Python.
INTERNAL_FUNCTION = re.compile(
    r"^(?:func(?: \(.*?\))? (?=[a-z])|[ \t]*(?:async )?def (?=_[a-z]))(\w+)", re.MULTILINE
)
TEST_FUNCTION = re.compile(r"^[ \t]*(?:func|def|async def) ([Tt]est\w*)", re.MULTILINE)
IMPORT = re.compile(r'^\s*(?:import .*|from \S+ import .*|"[\w./-]+")$', re.MULTILINE)
JAVASCRIPT_DECLARATION = re.compile(
    r"^(?:export\s+(?:default\s+)?)?(?:declare\s+|abstract\s+|async\s+)*"
    r"(?:function\*?|class|interface|enum|type|const|let|var)\s+([\w$]+)"
    r"|^[ \t]+(?:(?:public|static|async|get|set|override)\s+)*"
    r"(?!(?:if|for|while|switch|catch|function|return)\b)([\w$]+)(?:<.*>)?\([^()]*\)(?::.*)?\s*\{$",
    re.MULTILINE,
)
GO_DECLARATION = re.compile(r"^(?:func(?: \(.*?\))?|type|var|const) (\w+)", re.MULTILINE)
DECLARATIONS = {
    **dict.fromkeys((".js", ".cjs", ".mjs", ".jsx", ".ts", ".mts", ".tsx"), JAVASCRIPT_DECLARATION),
    ".go": GO_DECLARATION,
}
MIN_TEXT_LENGTH = 8
MIN_ERROR_TEXT_LENGTH = 4
MAX_SIGNATURE_LENGTH = 600
MAX_LISTED = 20  # of other names, and of texts


class Declaration(NamedTuple):
    """A function, class, type or constant."""

    name: str  # by which a test uses it
    signature: str


class Interface(NamedTuple):
    """All that the tests need to be told."""

    signatures: dict[str, list[str]]  # new or changed, by file
    new_names: list[str]  # of those among them that are new
    members: list[str]  # new attributes, keys and options that no signature shows
    texts: list[str]  # such as error messages


def find(change: Change) -> Interface:
    """Compare the declarations, words and strings of the two trees with those of the tests."""
    tests = "\n".join(added_without_comments(change, name) for name in change.changed_tests)
    used = _used_names(STRING.sub("", tests))
    signatures: dict[str, list[str]] = {}
    new_names = []
    old = {
        name: declarations(name, read_source(change.before / name)) for name in change.added_code
    }
    old_names = {declaration.name for file in old.values() for declaration in file}
    for name in change.added_code:
        for declaration in declarations(name, read_source(change.after / name)):
            if declaration.name in used and declaration not in old[name]:
                signatures.setdefault(name, []).append(declaration.signature)
                new_names += [declaration.name] if declaration.name not in old_names else []

    old_files = [name for name in files_in(change.before) if not NOT_CODE.search(name)]
    old_texts = {
        name: without_comments(name, read_source(change.before / name)) for name in old_files
    }
    old_code = "\n".join(text for name, text in old_texts.items() if not TEST_PATH.search(name))
    added = "\n".join(added_without_comments(change, name) for name in change.added_code)
    known = set(WORD.findall("\n".join([*old_texts.values(), *map(" ".join, signatures.values())])))
    members = {dotted or key for dotted, key in MEMBER.findall(STRING.sub("", tests))}
    members &= set(WORD.findall(added)) - known
    for module in WORD.findall(" ".join(IMPORT.findall(added))):  # its members are not the fix's
        members -= set(re.findall(rf"\b{re.escape(module)}\.(\w+)", added))
    texts = {text for text in _shared_texts(IMPORT.sub("", added), tests) if text not in old_code}
    return Interface(
        signatures,
        list(dict.fromkeys(new_names)),
        sorted(members)[:MAX_LISTED],
        sorted(texts)[:MAX_LISTED],
    )


def changed_internals(change: Change, deciding_tests: Iterable[str]) -> list[str]:
    """List the old internal functions that the fix changes, and that a deciding test calls.

    Such a test demands the author's way to the behaviour, and can fail another that is as good.
    """
    deciding = set(WORD.findall(" ".join(deciding_tests)))
    called = {
        word
        for file in change.changed_tests
        for name, code in _functions(TEST_FUNCTION, change.after / file)
        if name in deciding
        for word in re.findall(r"(\w+)\(", STRING.sub("", code))
    }
    changed = set()
    for file in change.added_code:
        old, new = (
            _functions(INTERNAL_FUNCTION, tree / file) for tree in (change.before, change.after)
        )
        changed |= {name for name, _ in old - new}
    return sorted(changed & called)


def changed_data(change: Change) -> list[str]:
    """List the fix's files that are not source code, and that a new line of a test names.

    The agent would have to guess their content.
    """
    tests = "\n".join(added_without_comments(change, name) for name in change.changed_tests)
    named = {PurePath(literal[1:-1]).name for literal in STRING.findall(tests)}
    return [
        name
        for name in change.fix
        if (path := PurePath(name)).name in named
        and path.suffix not in ("", ".py", *DECLARATIONS)
        and (change.after / name).exists()
    ]


def without_comments(name: str, source: str) -> str:
    """Remove the comments and docstrings from code."""
    comment = OTHER_COMMENT if PurePath(name).suffix in DECLARATIONS else PYTHON_COMMENT
    return comment.sub(lambda match: match[1] or "", source)


def added_without_comments(change: Change, name: str) -> str:
    """Return the lines of code that a commit adds to a file.

    Only the whole file tells whether a line is in a docstring, so a patch does not do.
    """
    old, new = (
        without_comments(name, read_source(tree / name)).splitlines()
        for tree in (change.before, change.after)
    )
    added = Counter(new) - Counter(old)
    return "\n".join(line for line in new if line in added)


def declarations(name: str, source: str) -> list[Declaration]:
    """List what a file declares. A file in another language, or with bad syntax, has nothing."""
    if name.endswith(".py"):
        try:
            with warnings.catch_warnings(action="ignore"):
                return list(_python_declarations(ast.parse(source).body, ""))
        except (SyntaxError, ValueError, RecursionError):
            return []
    if not (pattern := DECLARATIONS.get(PurePath(name).suffix)):
        return []
    code = without_comments(name, source)
    return [
        Declaration(
            match[match.lastindex or 0],
            _head(code[match.start() : match.start() + MAX_SIGNATURE_LENGTH]),
        )
        for match in pattern.finditer(code)
    ]


def _used_names(tests: str) -> set[str]:
    """Return the words of tests, but for their own variables, which may share a function's name."""
    called = re.findall(r"[.@]([\w$]+)", tests) + re.findall(r"([\w$]+)\(", tests)
    return set(WORD.findall(tests)) - set(VARIABLE.findall(tests)).difference(called)


def _functions(pattern: re.Pattern[str], path: Path) -> set[tuple[str, str]]:
    """Return the name and the code of each function that a pattern finds. Indentation ends it."""
    source = without_comments(path.name, read_source(path))
    functions = set()
    for match in pattern.finditer(source):
        indent = len(match[0]) - len(match[0].lstrip())
        end = re.compile(rf"\n[ \t]{{0,{indent}}}[^\s)]")
        body = end.split(source[match.end() :], maxsplit=1)[0]
        functions.add((match[1], " ".join(body.split())))
    return functions


def _python_declarations(body: Iterable[ast.stmt], owner: str) -> Iterator[Declaration]:
    prefix = f"{owner}." if owner else ""
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            marks = "".join(
                f"@{mark} "
                for mark in map(ast.unparse, node.decorator_list)
                if mark in ("property", "classmethod", "staticmethod")
            )
            keyword = "async def" if isinstance(node, ast.AsyncFunctionDef) else "def"
            result = f" -> {ast.unparse(node.returns)}" if node.returns else ""
            signature = f"{marks}{keyword} {prefix}{node.name}({ast.unparse(node.args)}){result}"
            yield Declaration(owner if node.name == "__init__" else node.name, signature)
        elif isinstance(node, ast.ClassDef):
            bases = f"({', '.join(map(ast.unparse, node.bases))})" if node.bases else ""
            yield Declaration(node.name, f"class {prefix}{node.name}{bases}")
            yield from _python_declarations(node.body, node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                if isinstance(target, ast.Name):
                    yield Declaration(target.id, prefix + target.id)


def _head(code: str) -> str:
    """Return a declaration up to its body or its value, on one line."""
    masked = STRING.sub(lambda match: "_" * len(match[0]), code) + "\n"
    depth = 0
    for end, character in enumerate(masked):
        if depth == 0 and character in "{=;\n" and not _goes_on(masked[:end], masked[end:]):
            break
        depth += (character in "([{") - (character in ")]}")
    return re.sub(r"(?<=\() |,? (?=\))", "", " ".join(code[:end].split()))


def _goes_on(head: str, rest: str) -> bool:
    """Tell whether a brace, an `=` or a line break is still a part of a signature."""
    in_generics = head.count("<") - head.count("<-") > head.count(">") - head.count("=>")
    is_type = rest.startswith("{") and head.endswith((": ", "| ", "interface", "struct"))
    return in_generics or is_type or bool(re.match(r"=\s*(async\s*)?\(", rest))


def _shared_texts(code: str, tests: str) -> Iterator[str]:
    """Yield the wordings that are in a string of the code and in a string of the tests."""
    expected = {literal[1:-1] for literal in STRING.findall(tests)}
    wordings = set(_expected_wordings(tests))
    for literal in {literal[1:-1] for literal in STRING.findall(code)}:
        parts = [part.strip() for part in PLACEHOLDER.split(literal)]
        is_whole = literal in expected and len(literal) > 2 and not literal.startswith(".")
        is_partial = " " in literal and any(
            text in part or (len(part) >= MIN_TEXT_LENGTH and part in text)
            for part in parts
            for text in wordings
        )
        if is_whole or is_partial:
            yield literal


def _expected_wordings(tests: str) -> Iterator[str]:
    """Yield the strings of tests and, since each may be a regular expression, their plain parts."""
    for line in tests.splitlines():
        # Unless the line checks an error, a short string matches a message mostly by chance.
        shortest = MIN_ERROR_TEXT_LENGTH if EXPECTS_AN_ERROR.search(line) else MIN_TEXT_LENGTH
        for literal in STRING_OR_REGEX.findall(line):
            texts = map(str.strip, [literal[1:-1], *REGEX_SYNTAX.split(literal[1:-1])])
            yield from (text for text in texts if len(text) >= shortest)
