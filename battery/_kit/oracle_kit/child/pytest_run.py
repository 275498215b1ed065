"""Run hidden pytest tests, and tell the supervisor how each ended."""

import itertools
import re
import unittest
from collections.abc import Generator

import pytest

from ..names import spelled
from . import Send, open_workspace
from .comparisons import Comparisons
from .unittest_run import Seal, disarm_early_stop

# Every test ends in a failure, and pytest's own tracebacks take too long to make.
OPTIONS = ["-qp", "no:cacheprovider", "-o", "addopts=", "--rootdir=.", "--tb=native"]


def main(send: Send, arguments: list[str], names: list[str] | None) -> None:
    disarm_early_stop()
    driver = Driver(names, send)
    open_workspace()
    pytest.main([*OPTIONS, *arguments], [driver])


class Driver:
    """A pytest plugin that runs the named tests in order or, given no names, lists them all."""

    def __init__(self, names: list[str] | None, send: Send) -> None:
        self.names, self.send, self.comparisons = names, send, Comparisons()
        runner = [pytest, pytest.Function, pytest.TestReport, unittest.case, unittest.TestCase]
        self.seal = Seal([*runner, Driver, Comparisons])
        self.collection_errors = ""
        self.problems: list[str] = []
        self.returned = False

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.collection_errors += report.longreprtext

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items = {"::".join(map(spelled, item.nodeid.split("::", 1))): item for item in session.items}
        if self.names is None:
            if items:  # otherwise pytest goes on to print why there are none
                self.send(list(items))
            return True
        session.config.option.maxfail = 0  # or each decoy would tear down the shared fixtures
        self.send("loaded")
        for name, following in itertools.pairwise([*self.names, None]):
            if item := items.get(name):
                self.problems, self.returned = [], False
                item.ihook.pytest_runtest_protocol(item=item, nextitem=items.get(following))
                self.seal.check()
                passed = self.returned and not self.problems
                self.send(self.comparisons.answer(passed, self.problems))
            else:
                self.send(f"not collected\n{self.collection_errors[-2000:]}")
        return True

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, object, None]:
        self.returned = (yield).excinfo is None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not report.passed:
            self.problems.append(_without_own_frames(report.longreprtext) or report.outcome)


def _without_own_frames(traceback: str) -> str:
    return re.sub(r'  File ".*/(_pytest|pluggy|oracle_kit)/.*\n(    .*\n)*', "", traceback)
