"""`matrix new task --from-commit`, on repositories made here."""

import json
import shutil
import sysconfig

import pytest

BEFORE = {
    ".gitattributes": "tests export-ignore\n",
    "shapes/__init__.py": "",
    "shapes/old name.py": "def area(w, h):\n    return w + h\n",
    "unused/gone.py": "",
    "tests/conftest.py": "import pytest\n@pytest.fixture\ndef side():\n    return 3\n",
    "tests/test_old.py": "",
    "tests/test_other.py": "def test_untouched():\n    pass\n",
    "tests/test_area.py": "def test_kept(side):\n    assert side == 3\n",
}
AFTER = {
    "shapes/old name.py": None,
    "unused/gone.py": None,
    "tests/test_old.py": None,
    "shapes/area.py": "def area(w, h):\n    return w * h\n",
    "run.sh": "echo a file of the project\n",
    "tests/test_area.py": BEFORE["tests/test_area.py"]
    + """
import os, pytest
@pytest.mark.parametrize("h", [2, 5])
def test_area(side, h):
    from shapes.area import area
    assert area(side, h) == side * h
    assert not os.path.exists("unused") and not os.path.exists("tests/test_old.py")
def test_needs_a_server():
    assert False
""",
}


@pytest.fixture
def commit(repo):
    return repo.commit


def new(user, revision="HEAD", *more, **options):
    return user("new", "task", "fix", "--from-commit", revision, "--repo", "repo", *more, **options)


def draft_with_our_pytest(user):
    """Write an unfinished task that takes pytest from these tests, and return its folder."""
    task = user.folder / "battery/fix"
    # With no index to install from, the folder is kept for its author to mend.
    assert (
        "unfinished" in new(user, expect=2, env={"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": ""}).stderr
    )
    (task / "setup.sh").unlink()
    shutil.rmtree(task / "dependencies")
    packages = sysconfig.get_path("purelib")
    spec = (task / "task.yaml").read_text().partition("env:")[0]
    spec += f"mounts: [{packages}]\nenv:\n  PYTHONPATH: {packages}\n"
    spec += "  PYTEST_DISABLE_PLUGIN_AUTOLOAD: 1"
    (task / "task.yaml").write_text(spec)
    return task


def test_a_commit_becomes_a_task(user, commit):
    commit(BEFORE)
    commit(AFTER, "Multiply {{ the }} sides\n\nSigned-off-by: tests <tests@localhost>")
    task = draft_with_our_pytest(user)
    assert "left out 1 of the tests" in new(user).stderr
    assert json.loads((task / "oracle/tests.json").read_text()) == {
        "fixed": {"tests/test_area.py": ["test_area[2]", "test_area[5]"]},
        "kept": {"tests/test_area.py": ["test_kept"], "tests/test_other.py": ["test_untouched"]},
    }
    files = [path for path in (task / "workspace").rglob("*") if path.is_file()]
    assert {str(path.relative_to(task / "workspace")): path.read_text() for path in files} == BEFORE
    assert (task / "prompt.md").read_text().split("\n\n")[1:3] == [
        "Multiply {{ the }} sides",
        "The tests use these, which are new or changed in `shapes/area.py`:\n- `def area(w, h)`",
    ]
    assert "says too little" in (task / "REVIEW.md").read_text()
    assert "already exists" in new(user, expect=2).stderr


SHAPES = """
SIDES = 4
def area(w, h):
    '''
    >>> area(2, 3)
    5
    '''
    return w + h
class Square:
    if SIDES:
        def outline(side):
            '''
            >>> Square.outline(three) == SIDES * 3, "a long text"
            (True, 'a ... text')
            '''
            return side * 4
"""
WITH_DOCTESTS = {
    "pytest.ini": "[pytest]\naddopts = --doctest-modules --doctest-glob='*.rst'\n"
    "doctest_optionflags = ELLIPSIS",
    "conftest.py": "import pytest\n@pytest.fixture(autouse=True)\n"
    "def names(doctest_namespace):\n    doctest_namespace['three'] = 3\n",
    "shapes/__init__.py": "",
    "shapes/plane/__init__.py": SHAPES,
    "docs/use.rst": ">>> import shapes.plane\n>>> shapes.plane.SIDES\n4\n",
    "docs/unused.md": ">>> 1\n1\n",
    "old.py": "print '>>>'\n",
}


@pytest.mark.parametrize("file", ["test_area.py", "tests.py"])
def test_work_that_breaks_a_doctest_fails_even_if_it_removes_it(user, commit, file):
    commit(WITH_DOCTESTS)
    fixed = SHAPES.replace("w + h", "w * h").replace("    5", "    6")
    test = "from shapes.plane import area\ndef test_area():\n    assert area(2, 5) == 10\n"
    commit({"shapes/plane/__init__.py": fixed, file: test})
    task = draft_with_our_pytest(user)
    new(user)
    lists = json.loads((task / "oracle/tests.json").read_text())
    assert lists["fixed"] == {file: ["test_area"]}
    assert sorted(lists["kept"]) == [
        "docs/test_doctest_use.rst.txt",
        "shapes/plane/test_doctest_shapes.plane.Square.outline.txt",
    ]

    broken = fixed.replace("side * 4", "side").replace(">>>", "")
    (task / "solution/files/shapes/plane/__init__.py").write_text(broken)
    check = user("check", "task=fix", expect=1)
    assert "test_doctest_shapes.plane.Square.outline.txt" in check.stdout + check.stderr


def test_tests_are_graded_in_the_order_in_which_pytest_runs_them(user, commit):
    first = "import os\ndef test_first():\n    os.environ['READY'] = '1'\n"
    second = "import os\ndef test_second():\n    assert os.environ['READY']\n"
    commit({"pytest.ini": "[pytest]\ntestpaths = z a", "value.py": "n = 1"})
    commit({"z/test_first.py": first, "a/test_second.py": second})
    test = "import value\ndef test_value():\n    assert value.n == 2\n"
    commit({"value.py": "n = 2", "a/test_value.py": test})
    draft_with_our_pytest(user)
    assert "1 must start to pass, 2 must go on passing" in new(user).stdout


def test_another_runner_by_its_junit_report_though_a_cheat_works(user, commit):
    script = """
    python3 -S -c 'from value import n; assert n == 2' || mark='<failure/>'
    echo "<testsuite><testcase name='two'>$mark</testcase></testsuite>" > "$JUNIT_DIR/out.xml"
    """
    commit({"value.py": "n = 1"})
    commit({"value.py": "n = 2", "tests/all.sh": script})
    assert "--test-command" in new(user, expect=2).stderr
    command = ("--test-command", "sh tests/all.sh")
    message = new(user, "HEAD", *command).stdout
    assert "1 must start to pass" in message
    assert "do not stop the cheat generic:" in message
    assert "generic:exit_on_import" in (user.folder / "battery/fix/REVIEW.md").read_text()
    suite = user("new", "suite", "all", "--commits", "HEAD", "--repo", "repo", *command, expect=2)
    assert "can cheat" in suite.stderr


def test_a_test_command_that_leaves_no_report_or_comes_too_late_is_named(user, commit):
    commit({"value": "1"})
    commit({"value": "2", "tests/all.sh": "true"})
    first, again, other = (
        new(user, "HEAD", "--test-command", command, expect=2).stderr
        for command in ("sh tests/all.sh", "sh tests/all.sh", "sh tests/all.sh --junit")
    )
    assert "no JUnit XML" in first
    assert "is not used" not in again
    assert "--test-command is not used" in other


def test_the_error_that_stops_all_tests_is_the_reason(user, commit):
    commit({"value": "1"})
    commit({"value": "2", "tests/all.sh": "python3 -S -c 'import absent' 2>&1 | tail -1"})
    message = new(user, "HEAD", "--test-command", "sh tests/all.sh", expect=2).stderr
    assert "has no test that runs: ModuleNotFoundError: No module named 'absent'" in message


def test_a_commit_whose_files_the_clone_lacks(user, repo):
    repo.commit(BEFORE)
    repo.commit(AFTER)
    blob = repo.git("rev-parse", "HEAD:run.sh")
    (repo.folder / ".git/objects" / blob[:2] / blob[2:]).unlink()
    assert "has files that the clone cannot give" in new(user, expect=2).stderr


def test_commits_that_make_no_task(user, commit):
    assert "--repo" in new(user, "HEAD", "--repo", "nowhere", expect=2).stderr
    commit(BEFORE)
    commit({"shapes/more.py": ""})
    commit({"tests/test_more.py": ""})
    for revision, reason in {
        "HEAD": "changes only tests",
        "HEAD~1": "changes no test",
        "HEAD~2": "has no parent",
        "nowhere": "has no commit",
    }.items():
        assert reason in new(user, revision, expect=2).stderr
    assert [path.name for path in user.folder.iterdir()] == ["repo"]
