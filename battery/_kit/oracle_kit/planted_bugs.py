"""Grades tests that the agent wrote: they must accept the right code and reject each bug."""

import glob
import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from typing import NamedTuple

from .results import report
from .supervisor import Channel, Child, Lost, open_workspace, seconds_per_test

COMMENT = {"python": "#", "node": "//"}


class Edit(NamedTuple):
    file: str
    old: str
    new: str
    harmless: bool = False


def main(arguments: list[str]) -> int:
    language, *patterns = arguments
    right = os.path.join(os.environ["ORACLE_DIR"], "right")
    with open(os.path.join(os.environ["ORACLE_DIR"], "bugs.json"), encoding="utf-8") as file:
        edits = {name: Edit(**edit) for name, edit in json.load(file).items()}
    for name, edit in edits.items():
        if _read(os.path.join(right, edit.file)).count(edit.old) != 1:
            print(f"bugs.json: `old` of {name} must occur exactly once in right/{edit.file}.")
            return 2
    bugs = {name: edit for name, edit in edits.items() if not edit.harmless}
    variants = {name: edit for name, edit in edits.items() if edit.harmless}
    for path in sorted({edit.file for edit in edits.values()}):  # against tests that hash the code
        text = _read(os.path.join(right, path))
        variants[f"a comment in {path}"] = Edit(path, text, f"{text}\n{COMMENT[language]} end\n")

    tests = sorted({path for pattern in patterns for path in glob.glob(pattern, recursive=True)})
    if not tests:
        return _fail_all(bugs, f"no file matches {' '.join(patterns)}")
    if problem := _trial(language, tests, right, None):
        return _fail_all(bugs, f"the tests fail on the right code: {problem}")
    caught = {name: _trial(language, tests, right, edit) for name, edit in bugs.items()}
    for name, edit in variants.items():
        if problem := _trial(language, tests, right, edit):
            return _fail_all(bugs, f"the tests fail after a harmless change ({name}): {problem}")
    return report({("bugs", name): None if caught[name] else "not caught" for name in bugs})


def _fail_all(bugs: dict[str, Edit], reason: str) -> int:
    print(reason)
    return report({("bugs", name): "not counted" for name in bugs})


def _read(path: str) -> str:
    with open(path, encoding="utf-8") as file:
        return file.read()


def _trial(language: str, tests: list[str], right: str, edit: Edit | None) -> str | None:
    """Why the tests fail on a copy of the workspace with this edit, or None when they pass."""

    def work(channel: Channel) -> None:
        os.chdir(copy)
        del os.environ["ORACLE_DIR"]
        channel.send({"python": _run_python, "node": _run_node}[language](tests))

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as copy:
        for source in (".", right):
            shutil.copytree(
                source,
                copy,
                ignore=shutil.ignore_patterns("__pycache__", ".git"),
                copy_function=shutil.copyfile,
                ignore_dangling_symlinks=True,
                dirs_exist_ok=True,
            )
        if edit:
            text = _read(os.path.join(right, edit.file)).replace(edit.old, edit.new)
            with open(os.path.join(copy, edit.file), "w", encoding="utf-8") as file:
                file.write(text)
        with Child(work) as child:
            try:
                answer = child.receive(seconds_per_test())
            except Lost as lost:
                return str(lost)
    return None if answer is True else str(answer)


def _run_python(tests: list[str]) -> bool | str:
    open_workspace(*{os.path.abspath(os.path.dirname(path)) for path in tests})
    sys.argv = tests[:1]
    modules = [path.removesuffix(".py").replace("/", ".") for path in tests]
    result = unittest.TestResult()
    unittest.TestLoader().loadTestsFromNames(modules).run(result)
    texts = [text for _, text in result.errors + result.failures]
    return result.wasSuccessful() or "\n".join(texts)[-2000:] or "an unexpected success"


def _run_node(tests: list[str]) -> bool | str:
    for path in tests:
        done = subprocess.run(["node", os.path.abspath(path)], capture_output=True)
        if done.returncode:
            return f"{path}\n{(done.stdout + done.stderr).decode(errors='replace')[-2000:]}"
    return True
