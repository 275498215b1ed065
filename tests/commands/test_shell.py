"""`matrix shell` and `matrix resume --again`, neither of which changes a result."""

import json
import termios

import pytest

from matrix.cli.completion.words import complete
from tests import tiny
from tests.conftest import User
from tests.terminal import terminal

WORK = "echo edited > given.txt; rm gone.txt; ln -s /etc/hostname link; mkfifo pipe"


@pytest.fixture(scope="module")
def failed(tmp_path_factory):
    """Return a user whose one cell has failed, and that cell's id."""
    user = User(tmp_path_factory.mktemp("shell"))
    task = tiny.task(user)
    for name in ("given", "gone", "kept"):
        user.write(f"battery/touch/workspace/{name}.txt", f"{name}\n")
    script = [{"tool_calls": [{"name": "$shell", "arguments": WORK}]}, "Done."]
    user.write("script.json", json.dumps(script))
    user(
        "run",
        "sweep=s",
        "backend=sim",
        "model=script",
        "backend.script=script.json",
        "client=loop",
        task,
    )
    [folder] = user.folder.glob("results/s/cells/*.failed")
    return user, folder.name[:16]


def evidence(user):
    files = (path for path in user.folder.glob("results/s/**/*") if path.is_file())
    return {path: path.read_bytes() for path in files if "again" not in path.parts}


def test_commands_on_standard_input_see_the_work_and_can_mend_it(failed):
    user, cell = failed
    before = evidence(user)
    commands = """pwd; cat given.txt kept.txt /oracle/run.sh; ls gone.txt 2>/dev/null
        oracle; echo status $?; echo x > done.txt; oracle; echo status $?; exit 7"""
    assert user("shell", cell[:6], stdin=commands, expect=7).stdout.splitlines() == [
        json.loads(next(user.folder.glob("results/s/cells/*/cell.json")).read_text())["workspace"],
        *("edited", "kept", "test -s done.txt", "[exit code 1]"),
        *("The oracle's verdict: failed.", "status 1", "The oracle's verdict: passed.", "status 0"),
    ]
    assert evidence(user) == before


def test_a_terminal_has_job_control_and_its_size_and_is_left_as_it_was(failed):
    user, cell = failed
    with terminal(user, "shell", cell) as shell:
        shell.expect(f"{cell[:8]} project")
        shell.type("sh -c 'echo started $((1+1)); exec sleep 600'\n")
        shell.expect("started 2")
        shell.type("\x1a")
        shell.expect("Stopped")
        shell.type("kill -9 %1; sh -c 'echo started $((1+2)); exec sleep 600'\n")
        shell.expect("started 3")
        shell.type("\x03")
        shell.expect(f"{cell[:8]} project")
        shell.type("echo status $? $(stty size)\n")
        shell.expect("status 130 30 120")
        termios.tcsetwinsize(shell.screen, (41, 97))
        shell.type("until [ \"$(stty size)\" = '41 97' ]; do sleep 0.1; done; oracle\n")
        shell.expect("verdict: failed")
        shell.type("exit 3\n")
        assert shell.wait() == 3
        assert termios.tcgetattr(shell.inside)[3] & termios.ICANON


def test_a_copy_keeps_links_and_overwrites_nothing(failed):
    user, cell = failed
    user("shell", cell, "--copy", "out/here")
    copy = user.folder / "out/here"
    assert sorted(path.name for path in copy.iterdir()) == ["given.txt", "kept.txt", "link", "pipe"]
    assert (copy / "link").is_symlink() and (copy / "given.txt").read_text() == "edited\n"
    assert "new or empty" in user("shell", cell, "--copy", "out", expect=2).stderr
    assert "among the results" in user("shell", cell, "--copy", "results/s/x", expect=2).stderr


def test_the_oracle_grades_the_edited_answer_of_a_prompt_task(user):
    user.write("battery/seven/task.yaml", "kind: prompt\n")
    user.write("battery/seven/prompt.md", "Set x to 7.")
    user.write("battery/seven/oracle/run.sh", "grep -q 'x = 7' answer.py\n")
    user.write("battery/seven/solution/answer.py", "x = 7\n")
    user("run", "sweep=s", "backend=sim", "model=solver", "task=seven")
    cell = next(user.folder.glob("results/s/cells/*")).name
    shown = user("shell", cell, stdin="oracle; echo 'x = 8' > answer.py; oracle", expect=1).stdout
    assert shown.index("verdict: passed") < shown.index("verdict: failed")
    next(user.folder.glob("results/s/tasks/*/prompt.md")).write_text("damaged")
    user.write("results/s/untrusted", "")
    assert "add --trust" in user("shell", cell, expect=2).stderr
    assert user("shell", cell, "--trust", stdin="cat answer.py").stdout.strip() == "x = 7"


def test_a_task_without_a_workspace_says_so(user):
    user("run", "sweep=s", "backend=sim", "model=solver", "task=library", "task.ids=1")
    cell = next(user.folder.glob("results/s/cells/*")).name
    assert "keeps no workspace" in user("shell", cell, expect=2).stderr


def test_a_cell_runs_again_and_keeps_its_verdict(failed, monkeypatch):
    user, cell = failed
    before = evidence(user)
    script = [{"tool_calls": [{"name": "$shell", "arguments": "echo new > done.txt"}]}, "Done."]
    user.write("script.json", json.dumps(script))
    printed = user("resume", "--again", cell[:5]).stdout
    assert "run again: passed" in printed and "verdict stays failed" in printed
    assert f"matrix show {cell}.again1" in printed
    assert "+new" in user("show", f"{cell}.again1").stdout
    original = user("show", cell).stdout
    assert "+new" not in original and f"{cell}.again1" in original
    assert user("shell", f"{cell}.again", stdin="cat done.txt").stdout == "new\n"
    assert user.sql("SELECT status FROM attempts") == [{"status": "failed"}]
    assert evidence(user) == before
    monkeypatch.chdir(user.folder)
    assert complete(f"matrix resume --again {cell[:2]}") == [cell]
    assert complete(f"matrix shell {cell}.") == [f"{cell}.1", f"{cell}.again1"]


def test_the_advice_for_an_imported_sweep_still_runs_only_that_cell(user):
    user("run", "sweep=s", "backend=sim", "model=solver", "client=loop", tiny.task(user))
    cell = next(user.folder.glob("results/s/cells/*")).name[:6]
    user.write("results/s/untrusted", "")
    advice = user("resume", "--again", cell, expect=2).stderr.rpartition(": matrix ")[2]
    assert "run again: passed" in user(*advice.split()).stdout
