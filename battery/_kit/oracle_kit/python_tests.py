"""Hidden unittest tests: listed from their source, then each proven to have run to its end."""

import ast
import builtins
import functools
import importlib
import os
import unittest
from collections.abc import Iterable

from .results import Outcomes, report
from .supervisor import Channel, hidden_files, open_workspace, problem_in, supervise

__unittest = True  # keeps this file's frames out of the tracebacks of tests


def main(arguments: list[str]) -> int:
    outcomes: Outcomes = {}
    listed = {path: list_tests(path) for path in hidden_files(*arguments or ["test_*.py"])}
    for path, names in listed.items():
        if not names:
            print(f"{path} has no TestCase class with test methods.")
            return 2
        module = os.path.basename(path).removesuffix(".py")
        for name, answer in supervise(names, functools.partial(_run, module, names)).items():
            outcomes[module, name] = problem_in(answer)
    return report(outcomes)


def list_tests(path: str) -> list[str]:
    with open(path, "rb") as file:
        tree = ast.parse(file.read(), path)
    methods: dict[str, list[str]] = {}
    cases: list[str] = []
    for node in tree.body:
        if isinstance(node, ast.ClassDef):
            bases = [ast.unparse(base) for base in node.bases]
            inherited = [name for base in bases for name in methods.get(base, [])]
            own = [
                f.name for f in node.body if isinstance(f, ast.FunctionDef | ast.AsyncFunctionDef)
            ]
            methods[node.name] = [n for n in dict.fromkeys(inherited + own) if n.startswith("test")]
            # A base from another file is taken for a TestCase; a class without one is a mix-in.
            if any(base in cases or base not in methods for base in bases):
                cases.append(node.name)
    return [f"{case}.{method}" for case in cases for method in methods[case]]


def _run(module_name: str, listed: list[str], names: list[str], channel: Channel) -> None:
    _refuse_wildcards()
    disarm_early_stop()
    runner = [unittest, unittest.case, unittest.TestCase, unittest.TestSuite, unittest.TestResult]
    seal = Seal([*runner, builtins, Witness])
    open_workspace(os.environ["ORACLE_DIR"])
    module = importlib.import_module(module_name)
    seal.check()
    classes = {name: getattr(module, name) for name in {n.partition(".")[0] for n in listed}}
    for name, case in classes.items():
        for method in unittest.TestLoader().getTestCaseNames(case):
            if f"{name}.{method}" not in listed:
                raise LookupError(f"{name}.{method} must be written out with `def` in its file")
    seal.add(classes.values())
    tests = [classes[case](method) for case, method in (name.split(".") for name in names)]
    channel.send("loaded")
    witness = Witness(tests, seal, channel)
    unittest.TestSuite(tests).run(witness)
    witness.pass_over(None)


class Seal:
    """Notices when a function or class of some modules and classes is replaced."""

    def __init__(self, owners: Iterable[object]) -> None:
        self.sealed: list[tuple[object, str, object, object]] = []
        self.add(owners)

    def add(self, owners: Iterable[object]) -> None:
        for owner in owners:
            for name, value in vars(owner).items():
                if callable(value) or isinstance(value, tuple):
                    self.sealed.append((owner, name, value, getattr(value, "__code__", None)))

    def check(self) -> None:
        for owner, name, value, code in self.sealed:
            if owner.__dict__.get(name) is not value or (code and value.__code__ is not code):
                raise RuntimeError(f"{owner.__name__}.{name} was replaced")


class Witness(unittest.TestResult):
    """Tells the supervisor how each test ended. Only a plain success is a pass."""

    def __init__(self, tests: list[unittest.TestCase], seal: Seal, channel: Channel) -> None:
        super().__init__()
        self.waiting, self.seal, self.channel = list(tests), seal, channel
        self.succeeded = False

    def pass_over(self, until: unittest.TestCase | None) -> None:
        """Fails the tests that unittest left out because their class could not be set up."""
        while self.waiting and self.waiting.pop(0) is not until:
            self.channel.send(self._problems() or "not run")
        self.errors.clear()
        self.failures.clear()

    def startTest(self, test: unittest.TestCase) -> None:
        self.pass_over(test)
        self.succeeded = False

    def addSuccess(self, test: unittest.TestCase) -> None:
        self.succeeded = True

    def stopTest(self, test: unittest.TestCase) -> None:
        self.seal.check()
        self.channel.send(self.succeeded or self._problems() or "skipped")

    def _problems(self) -> str:
        return "\n".join(text for _, text in self.errors + self.failures)[-2000:]


def disarm_early_stop() -> None:
    """unittest takes one exception of its own for a success, whoever raises it."""
    unittest.case._ShouldStop = ()


def _refuse_wildcards() -> None:
    """Makes assertEqual fail on a result that claims to equal anything."""
    plain = unittest.TestCase.assertEqual

    def assertEqual(
        self: unittest.TestCase, first: object, second: object, msg: object = None
    ) -> None:
        plain(self, first, second, msg)
        if _is_wildcard(first):
            self.fail(f"{first!r} claims to equal anything")

    unittest.TestCase.assertEqual = assertEqual


def _is_wildcard(value: object, depth: int = 3) -> bool:
    if type(value) in (list, tuple, dict):
        items = value.values() if type(value) is dict else value
        return depth > 0 and any(_is_wildcard(item, depth - 1) for item in items)
    try:
        return (value == object()) is True
    except Exception:  # a careless __eq__ that expects its own type
        return False
