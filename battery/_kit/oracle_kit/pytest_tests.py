"""Hidden pytest tests, run in a supervised child with the oracle's own conftest.py files."""

import functools
import itertools
import unittest
from collections.abc import Generator

import pytest

from .project import demanded, judge, restore
from .python_tests import Seal, disarm_early_stop
from .supervisor import (
    Channel,
    Child,
    Lost,
    open_workspace,
    problem_in,
    seconds_per_test,
    supervise,
)


def main(arguments: list[str]) -> int:
    restore(["conftest.py", "__pycache__"])
    run = functools.partial(_run, arguments)
    if lists := demanded():
        names = ["::".join(test) for test in lists["fixed"] + lists["kept"]]
        names.sort(key=lambda name: name.split("::")[:-1])  # so that fixtures are shared
    else:
        with Child(functools.partial(run, None)) as child:
            try:
                names = child.receive(seconds_per_test())
            except Lost as lost:
                print(lost)
                names = []
    answers = supervise(names, run)
    return judge({tuple(name.split("::", 1)): problem_in(answers[name]) for name in names}, lists)


def _run(arguments: list[str], names: list[str] | None, channel: Channel) -> None:
    disarm_early_stop()
    driver = Driver(names, channel)
    open_workspace()
    pytest.main(["-qp", "no:cacheprovider", "-o", "addopts=", "--rootdir=.", *arguments], [driver])


class Driver:
    """A pytest plugin that runs the named tests in order or, given no names, lists them all."""

    def __init__(self, names: list[str] | None, channel: Channel) -> None:
        self.names, self.channel = names, channel
        runner = [pytest, pytest.Function, pytest.TestReport, unittest.case, unittest.TestCase]
        self.seal = Seal([*runner, Driver])
        self.collection_errors = self.problems = ""
        self.returned = False

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.collection_errors += report.longreprtext

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items = {item.nodeid: item for item in session.items}
        if self.names is None:
            if items:  # otherwise pytest goes on to print why there are none
                self.channel.send(list(items))
            return True
        self.channel.send("loaded")
        for name, following in itertools.pairwise([*self.names, None]):
            if item := items.get(name):
                self.problems, self.returned = "", False
                item.ihook.pytest_runtest_protocol(item=item, nextitem=items.get(following))
                self.seal.check()
                self.channel.send(self.problems[-2000:] or self.returned or "not run")
            else:
                self.channel.send(f"not collected\n{self.collection_errors[-2000:]}")
        return True

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, object, None]:
        self.returned = (yield).excinfo is None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not report.passed:
            self.problems += report.longreprtext or report.outcome
