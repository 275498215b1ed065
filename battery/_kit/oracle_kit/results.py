"""Turns outcomes into the oracle's log, its JUnit file and its exit status."""

import os
import re
import shutil

# For each (suite, test): why it failed, or None when it passed.
Outcomes = dict[tuple[str, str], str | None]


def report(outcomes: Outcomes) -> int:
    if not outcomes:
        print("The oracle has no tests.")
        return 2
    for (suite, name), problem in outcomes.items():
        print(_printable(f"{'ok  ' if problem is None else 'FAIL'} {suite}: {name}"))
        if problem:
            print(_printable("     " + problem.strip().replace("\n", "\n     ")))
    passes = sum(problem is None for problem in outcomes.values())
    print(f"{passes}/{len(outcomes)} passed")
    _write_junit(outcomes)
    return 0 if passes == len(outcomes) else 1


def _write_junit(outcomes: Outcomes) -> None:
    folder = os.environ["RESULT_DIR"]
    os.chmod(folder, 0o700)
    for entry in os.scandir(folder):  # whatever is there came from the code under test
        if entry.is_dir(follow_symlinks=False):
            shutil.rmtree(entry)
        else:
            os.unlink(entry)
    with open(os.path.join(folder, "junit.xml"), "x", encoding="utf-8") as file:
        file.write(f'<testsuite name="oracle" tests="{len(outcomes)}">\n')
        for (suite, name), problem in outcomes.items():
            failure = "" if problem is None else f"<failure>{_xml(problem)}</failure>"
            file.write(f'<testcase classname="{_xml(suite)}" name="{_xml(name)}">')
            file.write(f"{failure}</testcase>\n")
        file.write("</testsuite>\n")


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def _xml(text: str) -> str:
    return re.sub('[&<>"]', lambda match: f"&#{ord(match[0])};", _printable(text))
