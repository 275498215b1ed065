"""`matrix new suite`, on repositories made here."""

import json
import signal
import subprocess
import time
from functools import partial

import pytest

from tests.suite.conftest import snapshot

# Each file in tests/cases is a test: a shell command, under the name of that file.
RUNNER = """
for case in tests/cases/*; do
    sh "$case" && mark= || mark='<failure/>'
    echo "<testcase name='${case##*/}'>$mark</testcase>"
done | { echo '<testsuite>'; cat; echo '</testsuite>'; } > "$JUNIT_DIR/out.xml"
"""
PATIENCE_S = 60  # only a run that hangs takes this long
NAMED_BY_PATH = """echo "<testcase name='is in $PWD'/>\""""
ODD_NAME = "size 👩\u200d💻"


def holds(file, value):
    return f'[ "$(cat {file})" = {value} ]'


@pytest.fixture
def new(user, repo):
    repo.commit({"tests/run": RUNNER, "name": "a", "tests/cases/name": holds("name", "a")})

    def new(*more, commits="HEAD", start=False, **options):
        words = ["new", "suite", "mine", "--repo", "repo", "--commits", commits]
        words += ["--test-command", "sh tests/run", *more]
        return (user.start if start else user)(*words, **options)

    return new


def fix(repo, name, message=None):
    files = {name: "right", f"tests/cases/{name}": holds(f"'{name}'", "right")}
    return repo.commit(files, message or f"Report the right {name} for empty orders")


def test_a_history_becomes_a_suite(user, repo, new):
    # A test whose name holds the workspace's path would never be found in a sweep.
    repo.commit({"tests/run": RUNNER.replace("done |", f"done | {{ cat; {NAMED_BY_PATH}; }} |")})
    fix(repo, "beyond the limit")
    vague = fix(repo, "total", "Fix bug (#12)")
    passes_before = repo.commit({"other": "1", "tests/cases/always": "true"})
    no_test = repo.commit({"other": "2"})
    assert "1 marked for review" in new("--limit", "1").stdout

    good = fix(repo, ODD_NAME)
    repo.git("config", "core.splitIndex", "true")
    before = snapshot(repo.folder)
    second = new("--limit", "2")
    assert "2 checked tasks" in second.stdout
    assert vague not in second.stderr
    assert passes_before not in second.stderr
    rows = {line[:7]: line for line in second.stdout.splitlines()}
    assert "1 test to fix, 4 to keep, 1 flaky" in rows[good]
    assert "says too little" in rows[vague]
    assert "no test that fails before it" in rows[passes_before]
    assert f"adds or changes no test: {no_test}" in second.stdout
    assert snapshot(repo.folder) == before
    assert {path.name for path in (user.folder / "battery").iterdir()} == {
        f"mine-{good}",
        f"mine-{vague}",
    }

    user.write("battery/mine-example/prompt.md", "A task that no commit made.")
    breaks_another = f"echo right > '{ODD_NAME}'; echo b > name"
    script = [{"tool_calls": [{"name": "$shell", "arguments": breaks_another}]}, "Done."]
    user.write("script.json", json.dumps(script))
    run = ["run", "backend=sim", "backend.script=script.json", "client=loop", "task=mine"]
    user(*run, "model=solver,script,greeter")
    cells = {cell.pop("model"): cell for cell in user.sql("SELECT * FROM cells")}
    assert {cell["task"] for cell in cells.values()} == {f"mine-{good}"}
    assert [model for model, cell in cells.items() if cell["passed"]] == ["solver"]
    assert cells["greeter"]["score"] == 0

    (user.folder / f"battery/mine-{vague}/REVIEW.md").unlink()
    assert "2 in the suite" in new("--limit", "2").stdout
    assert "2 cells" in user(*run, "model=solver", "--plan").stdout


def test_a_prompt_names_the_old_tests_that_the_fix_makes_fail(user, repo, new):
    cases = {"tests/cases/broken": "false", "tests/cases/exists": "[ -e name ]"}
    repo.commit(cases)
    cases = {"tests/cases/broken": None, "tests/cases/exists": "[ -s name ]"}
    commit = repo.commit(cases | {"name": "b", "tests/cases/name": holds("name", "b")})
    new("--limit", "1")
    text = (user.folder / f"battery/mine-{commit}/prompt.md").read_text()
    assert "the change makes them fail:\n- tests: name\n" in text


def test_a_commit_that_is_left_out_leaves_nothing_in_the_cache(user, repo, new):
    fix(repo, "total")
    repo.commit({"other": "1", "tests/cases/always": "true"})
    cache = user.folder / "cache"
    assert "no test that fails before it" in new(env={"MATRIX_CACHE": str(cache)}).stdout
    assert len(list((cache / "git").iterdir())) == 1


def interrupt(start, started, number):
    """Send a signal to a run once its test has started. Return its exit status and its log."""
    # A shell starts its background jobs with SIGINT ignored.
    ignore = partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
    started.unlink(missing_ok=True)
    with start(stderr=subprocess.PIPE, preexec_fn=ignore) as process:
        try:
            deadline = time.monotonic() + PATIENCE_S
            while not started.exists():
                assert process.poll() is None, process.stderr.read()
                assert time.monotonic() < deadline
                time.sleep(0.05)
            process.send_signal(number)
            log = process.communicate(timeout=PATIENCE_S)[1]
        finally:
            process.kill()
    return process.returncode, log


def test_a_run_is_interrupted_and_then_goes_on_with_a_flaky_test_and_a_model(user, repo, new):
    started, go_on, failed = (user.folder / name for name in ("started", "go_on", "failed"))
    repo.commit(
        {
            "tests/cases/waits": f"touch {started}; [ -e {go_on} ] || sleep {2 * PATIENCE_S}",
            "tests/cases/flaky": f"[ ! -e total ] || [ -e {failed} ] || [ ! -e {go_on} ] "
            f"|| {{ touch {failed}; false; }}",
        }
    )
    task = user.folder / f"battery/mine-{fix(repo, 'total')}"
    for number in (signal.SIGINT, signal.SIGTERM):
        status, log = interrupt(partial(new, "--sandbox", "none", start=True), started, number)
        assert status == 130
        assert "the same command goes on" in log
        assert not (user.folder / "battery").exists()

    go_on.touch()
    (user.folder / "battery/.draft-of-a-killed-run").mkdir(parents=True)
    table = new("--sandbox", "none", "backend=sim", "roles.judge=greeter").stdout
    assert "1 checked task" in table
    assert list((user.folder / "battery").iterdir()) == [task]

    assert "1 flaky" in table
    tests = json.loads((task / "oracle/tests.json").read_text())
    assert tests == {"fixed": {"tests": ["total"]}, "kept": {"tests": ["name", "waits"]}}

    assert "model-written" in table
    assert "model-written, by 'greeter'" in (task / "task.yaml").read_text()
    assert (task / "prompt.md").read_text().endswith("\n\nA simulated reply.\n")
    assert "says too little" in (task / "REVIEW.md").read_text()


def test_what_makes_no_suite(user, repo, new):
    repo.git("checkout", "-qb", "side")
    repo.commit({"README.md": "a", "tests/cases/more": "true"})
    repo.git("checkout", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "side", "-m", "Merge")
    message = new(expect=2).stderr
    for reason in ("no commit in", "is a merge", "documents and settings", "a first commit"):
        assert reason in message
    assert "has no range 'v9..'" in new(commits="v9..", expect=2).stderr
    assert "OLDER..NEWER" in new(commits="HEAD..HEAD~1", expect=2).stderr
    assert "client has no effect" in new("client=pi", expect=2).stderr
    repo.git("clone", "-q", "--depth=1", f"file://{repo.folder}", "../shallow")
    for commits in ("HEAD", "HEAD~2.."):
        assert "--unshallow" in new("--repo", "shallow", commits=commits, expect=2).stderr
    repo.git("init", "-q", "../empty")
    assert "has no commits yet" in new("--repo", "empty", expect=2).stderr
    assert "already names" in user("new", "suite", "core", "--commits", "HEAD", expect=2).stderr
    assert {path.name for path in user.folder.iterdir()} == {"repo", "shallow", "empty"}
