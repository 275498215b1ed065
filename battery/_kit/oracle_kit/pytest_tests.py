"""Run hidden pytest tests in a supervised child, with the oracle's own conftest.py files."""

import os

from .guard import oracle_path, overwrite, take
from .project import Test, demanded, judge, restore
from .python_decoys import Decoys
from .supervisor import Child, Lost, seconds_per_test, supervise


def main(arguments: list[str]) -> int:
    restore(["conftest.py", "__pycache__"])
    lists = demanded()
    names = _names(lists["fixed"] + lists["kept"]) if lists else _collect(arguments)
    files = {name.partition("::")[0] for name in names}
    paths = {file: oracle_path("files", file) for file in files if file.endswith(".py")}
    decoys = Decoys({file: take(path) for file, path in paths.items() if os.path.isfile(path)})
    for file, source in decoys.sources.items():
        overwrite(file, source)

    def run(names: list[str]) -> dict[Test, object]:
        answers = supervise(
            names, lambda left: Child("pytest_run", arguments=arguments, names=left)
        )
        return {tuple(name.split("::", 1)): answers[name] for name in names}

    if not (lists and lists["fixed"]):
        return judge(decoys.judge(run(names)), lists)
    answers = run(_names(lists["fixed"]))
    if all((outcomes := decoys.judge(answers)).values()):
        return judge(outcomes, lists | {"kept": []})  # the score is 0, whatever the others do
    return judge(decoys.judge(answers | run(_names(lists["kept"]))), lists)


def _names(tests: list[Test]) -> list[str]:
    """Return pytest's names for tests. Their order stays, since a test may rely on it."""
    return list(map("::".join, tests))


def _collect(arguments: list[str]) -> list[str]:
    with Child("pytest_run", arguments=arguments, names=None) as child:
        try:
            return child.receive(seconds_per_test())
        except Lost as lost:
            print(lost)
            return []
