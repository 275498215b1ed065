"""Add decoys to Python tests: checks that have to fail, among those that have to pass.

- A test ends with a failing check on a random number. It has passed only if it failed just there.
- A check against a literal gets two candidates in random order. Only the supervisor knows which is
  right, so the test's process can neither read the answer nor make up the outcome.
- Every other equality check is also tried on a wrong value.

The text is edited in place, so that line numbers stay as they are.
"""

import ast
import codecs
import itertools
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from .altered import altered, below, new_number
from .guard import files_under, oracle_path
from .results import SILENCED, Outcomes, void

Function = ast.FunctionDef | ast.AsyncFunctionDef
Edit = tuple[int, int, bytes]  # a range of the source, and what replaces it

EQUALITY = re.compile(r"assert(Dict|List|Tuple|MultiLine)?Equal")
# Other decorators may repeat a test, or swallow its failure.
PLAIN_DECORATOR = re.compile(
    r"[\w.]*\b(parametrize|patch|skip\w*|usefixtures|filterwarnings|asyncio)\b"
)
# Tests that use these mean some values to equal more than one thing.
MATCHERS = re.compile(rb"\bANY\b|approx|dirty_equals")
OWN_EQUALITY = re.compile(rb"def (__eq__|assertEqual)\b|addTypeEqualityFunc")
# Tests that use these may stop, or clean up differently, after a failure.
WATCHES_FAILURES = re.compile(rb"def run\(self, result|\bfailfast\b|\._outcome\b")
WILDCARD = "a result claims to equal a value that is wrong"


class Demand(NamedTuple):
    """What a test must show in order to pass."""

    number: str  # in the message of its last check
    checks: list[int]  # those with two candidates


class Decoys:
    """Test files with decoys, and the knowledge that judges their outcomes."""

    def __init__(self, sources: dict[str, bytes]) -> None:
        self.demands: dict[tuple[str, str], Demand] = {}  # by file, and `Class.test` or `test`
        self.right: dict[int, tuple[int, str]] = {}  # each check's right candidate, and its text
        self.numbers = itertools.count()
        # A test that another one calls must not end in a failure.
        self.called = set(re.findall(rb"(?<!def )\b(test\w*)\(", b"\n".join(sources.values())))
        self.matcher_modules = _matcher_modules(sources)
        self.sources = {name: self._rewrite(name, source) for name, source in sources.items()}

    def judge(self, answers: dict[tuple[str, str], object]) -> Outcomes:
        """Turn the children's answers, by file and test, into outcomes."""
        outcomes = {test: self._problem(*test, answer) for test, answer in answers.items()}
        return void(outcomes, SILENCED, WILDCARD)

    def _problem(self, file: str, name: str, answer: object) -> str | None:
        if not isinstance(answer, dict):
            return str(answer)
        if answer["wildcard"]:
            return WILDCARD
        demand = self.demands.get((file, name.partition("[")[0].replace("::", ".")))
        if demand and answer["passed"]:
            return SILENCED
        # An inherited test ends with the number of the class that defines it.
        numbers = [demand.number] if demand else [due.number for due in self.demands.values()]
        problems = [text for text in answer["problems"] if not any(n in text for n in numbers)]
        ended = answer["passed"] or len(problems) < len(answer["problems"])
        for check, candidate in answer["matches"]:
            if candidate != self.right[check][0]:
                problems.append(f"expected {self.right[check][1]:.600}")
        if problems or not ended:
            return "\n".join(problems)[-2000:] or "skipped"
        if demand and not {check for check, _ in answer["matches"]}.issuperset(demand.checks):
            return SILENCED
        return None

    def _rewrite(self, file: str, original: bytes) -> bytes:
        try:
            source = Source(original.removeprefix(codecs.BOM_UTF8), self.matcher_modules)
        except (SyntaxError, ValueError):  # not UTF-8, or not Python: the runner will say so
            return original
        edits: list[Edit] = []
        for owner, function in _functions(source.tree):
            demand = Demand(new_number(), [])
            takes_decoys = self._runs_straight(owner, function, source)
            for statement in _statements(function):
                hide = takes_decoys and statement in function.body
                edits += self._rewrite_check(statement, source, demand.checks if hide else None)
            if takes_decoys:
                name = f"{owner.name}.{function.name}" if owner else function.name
                self.demands[file, name] = demand
                edits.append(_last_check(function, source, demand.number))
        text = source.text
        for start, end, new in sorted(edits, reverse=True):
            text = text[:start] + new + text[end:]
        return text

    def _runs_straight(
        self, owner: ast.ClassDef | None, function: Function, source: "Source"
    ) -> bool:
        """Tell whether this is a test that, if it passes, runs each of its statements once."""
        decorators = function.decorator_list + (owner.decorator_list if owner else [])
        return (
            function.name.startswith("test")
            and function.name.encode() not in self.called
            and not source.watches_failures
            and source.indentation(function.body[0]).isspace()
            and all(PLAIN_DECORATOR.match(ast.unparse(node)) for node in decorators)
            and not any(isinstance(node, ast.Return) for node in _statements(function))
        )

    def _rewrite_check(
        self, statement: ast.stmt, source: "Source", hidden: list[int] | None
    ) -> list[Edit]:
        """Rewrite an equality check. If its literal is hidden, add its number to `hidden`."""
        if not (parts := _equality_check(statement)) or source.defines_equality:
            return []
        node, method, operands, rest = parts
        if source.uses_matchers and MATCHERS.search(source.of(node)):
            return []
        check, function = next(self.numbers), b"_equal"
        texts = [b"(%s)" % source.of(operand) for operand in operands]
        literals = [_candidates(operand) if hidden is not None else None for operand in operands]
        if literal := literals[1] or literals[0]:
            position = below(2)
            self.right[check] = position, literal[0]
            hidden.append(check)
            pair = ", ".join(literal[::-1] if position else literal)
            function, texts = b"_one_of", [texts[0 if literals[1] else 1], f"({pair})".encode()]
        elif source.uses_matchers:
            return []
        arguments = b", ".join([*texts, *map(source.of, rest)])
        call = b"%s(%d, %s)(%s" % (
            function,
            check,
            source.of(method) if method else b"None",
            arguments,
        )
        padding = b"\n" * (source.of(node).count(b"\n") - call.count(b"\n"))
        return [(*source.span(node), call + padding + b")")]


class Source:
    """A file's text and its syntax tree."""

    def __init__(self, text: bytes, matcher_modules: set[str]) -> None:
        self.text = text.replace(b"\r\n", b"\n") + b"\n\n"
        self.tree = ast.parse(self.text.decode())
        self.lines = self.text.splitlines(keepends=True)
        self.starts = [0, *itertools.accumulate(map(len, self.lines))]
        imports = " ".join(re.findall(r"(?m)^ *(?:from|import) .*", text.decode()))
        imported = {"conftest", *re.findall(r"\w+", imports)}
        self.uses_matchers = bool(MATCHERS.search(text) or imported & matcher_modules)
        self.watches_failures = bool(WATCHES_FAILURES.search(text))
        self.defines_equality = bool(OWN_EQUALITY.search(text))

    def span(self, node: ast.AST) -> tuple[int, int]:
        start, end = self.starts[node.lineno - 1], self.starts[node.end_lineno - 1]
        return start + node.col_offset, end + node.end_col_offset

    def of(self, node: ast.AST) -> bytes:
        return self.text[slice(*self.span(node))]

    def indentation(self, node: ast.AST) -> bytes:
        return self.lines[node.lineno - 1][: node.col_offset]


def _matcher_modules(tests: dict[str, bytes]) -> set[str]:
    """Return the names of the oracle's modules that may lend a test a value of loose equality."""
    texts = dict(tests)
    for path in files_under(oracle_path()):
        if path.endswith(".py") and os.path.isfile(path):
            with open(path, "rb") as file:
                texts[path] = file.read()
    return {
        os.path.basename(path.removesuffix(".py").removesuffix("/__init__"))
        for path, text in texts.items()
        if MATCHERS.search(text) or OWN_EQUALITY.search(text)
    }


def _functions(tree: ast.Module) -> Iterator[tuple[ast.ClassDef | None, Function]]:
    """Yield the test functions, and the methods of classes with the class of each."""
    for node in tree.body:
        if isinstance(node, ast.ClassDef):
            yield from ((node, method) for method in node.body if isinstance(method, Function))
        elif isinstance(node, Function) and node.name.startswith("test"):
            yield None, node


def _statements(parent: ast.AST) -> Iterator[ast.AST]:
    """Yield a function's statements at any depth, but not those of what it defines."""
    for node in ast.iter_child_nodes(parent):
        if not isinstance(node, Function | ast.ClassDef | ast.expr):
            yield node
            yield from _statements(node)


def _equality_check(statement: ast.AST) -> tuple[ast.expr, ast.expr | None, list, list] | None:
    """Return a check's expression, its assert method, its two operands and its other arguments."""
    match statement:
        case ast.Assert(test=ast.Compare(ops=[ast.Eq()]) as test):
            return test, None, [test.left, *test.comparators], []
        case ast.Expr(ast.Call(ast.Attribute(ast.Name("self"), name), [_, _, *_]) as call):
            if EQUALITY.fullmatch(name) and not any(isinstance(a, ast.Starred) for a in call.args):
                return call, call.func, call.args[:2], call.args[2:] + call.keywords
    return None


def _candidates(node: ast.expr) -> tuple[str, str] | None:
    """Return the text of a literal and that of a decoy, or None if this is no literal."""
    try:
        value = ast.literal_eval(node)
        texts = ascii(value), ascii(altered(value))
        right, wrong = map(ast.literal_eval, texts)
    except (ValueError, TypeError, SyntaxError):
        return None
    return texts if right == value != wrong else None


def _last_check(function: Function, source: Source, number: str) -> Edit:
    """Return the edit that ends a test with a failing check, on the blank line after it if any."""
    uses_unittest = re.search(rb"self\.assertEqual\(", source.of(function))
    check = f"self.assertEqual({number}, 0)" if uses_unittest else f"assert not {number}, {number}"
    if b"self.subTest(" in source.of(function):  # whose failures could be silenced apart
        check = f"with self.subTest(): {check}"
    start, following = source.starts[function.end_lineno], source.lines[function.end_lineno]
    end = start + len(following) * following.isspace()
    return start, end, source.indentation(function.body[0]) + check.encode() + b"\n"
