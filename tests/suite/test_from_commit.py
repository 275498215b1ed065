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


def test_a_commit_becomes_a_task(user, commit):
    commit(BEFORE)
    commit(AFTER, "Multiply {{ the }} sides\n\nSigned-off-by: tests <tests@localhost>")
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
