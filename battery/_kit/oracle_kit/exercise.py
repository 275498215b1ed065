"""An exercise's tests under its language's own runner, which must report enough passes."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from xml.etree import ElementTree

from .project import restore
from .results import Outcomes, report

Results = Iterator[tuple[str, bool]]


def main(arguments: list[str]) -> int:
    form, count, command, *untrusted = arguments
    restore(untrusted)
    with tempfile.TemporaryDirectory() as folder:
        status = subprocess.run(
            command, shell=True, env=os.environ | {"REPORTS": folder}
        ).returncode
        results = [result for text in _reports(folder) for result in _read(form, text)]
    outcomes: Outcomes = {}
    for name, passed in results:
        while ("exercise", name) in outcomes:
            name += "'"
        outcomes["exercise", name] = None if passed else "failed"
    for number in range(len(outcomes), int(count)):
        outcomes["exercise", f"test {number + 1} of {count}"] = "not run"
    if status and not any(outcomes.values()):
        outcomes["exercise", "exit status"] = f"the runner ended with status {status}"
    return report(outcomes)


def _reports(folder: str) -> Iterator[str]:
    for name in sorted(os.listdir(folder)):
        with open(os.path.join(folder, name), encoding="utf-8", errors="replace") as file:
            yield file.read()


def _read(form: str, text: str) -> list[tuple[str, bool]]:
    try:
        return list(READERS[form](text))
    except (ValueError, ElementTree.ParseError):  # the runner died while writing
        return []


def _go(text: str) -> Results:
    print(text[-4000:])
    for status, name in re.findall(r"--- (PASS|FAIL|SKIP): (\w+) \(", text):
        yield name, status == "PASS"


def _cargo(text: str) -> Results:
    print(text[-4000:])
    for name, status in re.findall(r"(?m)^test (\S+).* \.\.\. (ok|FAILED|ignored)", text):
        yield name, status == "ok"


def _jest(text: str) -> Results:
    for file in json.loads(text)["testResults"]:
        for test in file["assertionResults"]:
            if test["status"] != "pending":  # optional by design, and left out of the count too
                yield test["fullName"], test["status"] == "passed"


def _catch(text: str) -> Results:
    for case in ElementTree.fromstring(text).iter("TestCase"):
        yield case.attrib["name"], case.find("OverallResult[@success='true']") is not None


def _junit(text: str) -> Results:
    for case in ElementTree.fromstring(text).iter("testcase"):
        yield case.attrib["name"], not {"failure", "error", "skipped"} & {mark.tag for mark in case}


READERS = {"go": _go, "cargo": _cargo, "jest": _jest, "catch": _catch, "junit": _junit}
