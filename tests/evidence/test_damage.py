"""Damaged files cost their own cell and nothing else, and no rate mixes two oracles."""

import os
import shutil
import subprocess
import sys
import threading

import pytest
from matrix.plugins.tasks.folder.task import FolderTask
from msgspec.structs import replace

from matrix.evidence.ledger import Regraded
from matrix.evidence.lost_ledger import doubtful_attempts
from matrix.evidence.sweep import find_sweep
from matrix.types.record import Grade
from matrix.util import fs
from matrix.util.text import printable
from tests import synthetic, tiny
from tests.conftest import COMMAND
from tests.released.test_format_1 import FIXTURE

CELLS = "SELECT status, cause FROM cells ORDER BY cell"
PASSED, DAMAGED = ("passed", None), ("invalid", "damaged_evidence")
HARMS = {
    "empty": lambda file: file.write_bytes(b""),
    "zeros": lambda file: file.write_bytes(bytes(file.stat().st_size)),
    "first line": lambda file: file.write_bytes(file.read_bytes().partition(b"\n")[0]),
}


def forget_database(study):
    shutil.rmtree(study.sweep.folder.parent / ".cache")


def overturn(study):
    study.write("battery/touch/oracle/run.sh", "grep -q finished done.txt\n")
    study.write("battery/touch/solution/done.txt", "finished\n")


@pytest.mark.parametrize(
    ("name", "harm"),
    [("changes.jsonl", "empty"), ("journal.jsonl", "empty"), ("journal.jsonl", "zeros")],
)
def test_a_damaged_attempt_is_not_regraded_and_runs_again(study, name, harm):
    study.run("repeats=2")
    HARMS[harm](study.sweep.attempt_folder(study.sweep.stored()[0].name) / name)
    [problem] = study.regrade().problems
    assert f"{name} is damaged" in problem
    assert not study.sweep.entries(Regraded)
    forget_database(study)
    assert study.rows(CELLS) == [DAMAGED, PASSED]
    [[reason]] = study.rows("SELECT reason FROM cells WHERE status = 'invalid'")
    assert f"cannot be read: {name} is damaged" in reason and str(study.sweep.folder) not in reason
    study.resume()
    assert study.rows(CELLS) == [PASSED, PASSED]


def test_resume_finds_damage_that_came_after_the_database_was_built(study):
    study.run()
    assert study.rows(CELLS) == [PASSED]
    HARMS["first line"](next(study.sweep.folder.glob("cells/*/journal.jsonl")))
    study.resume()
    assert study.rows("SELECT status, attempts FROM cells") == [("passed", 2)]


@pytest.mark.parametrize("harm", HARMS)
def test_damage_shows_in_format_1_too(user, harm):
    shutil.copytree(FIXTURE, user.folder, dirs_exist_ok=True)
    HARMS[harm](next(user.folder.glob("results/files/cells/*.passed/journal.jsonl")))
    assert len(user.sql("FROM cells WHERE cause = 'damaged_evidence'")) == 1


def test_an_emptied_copy_of_the_oracle_passes_nobody(study):
    study.run("model=greeter")
    HARMS["empty"](next(study.sweep.folder.glob("tasks/*/oracle/run.sh")))
    study.run("model=greeter", "repeats=2")
    assert study.rows("SELECT status FROM cells") == [("failed",)] * 2


def test_a_damaged_starting_state_changes_no_verdict(study):
    study.write("battery/touch/workspace/given.txt", "given\n")
    study.write("battery/touch/oracle/run.sh", "test -s done.txt -a -s given.txt\n")
    study.run()
    HARMS["empty"](next(study.sweep.folder.glob("tasks/*/workspace/given.txt")))
    study.write("battery/touch/oracle/run.sh", "test -s given.txt -a -s done.txt\n")
    result = study.regrade()
    assert (result.graded, result.overturned) == (1, [])


@pytest.mark.parametrize("harm", ["empty", "zeros"])
def test_a_damaged_manifest_loses_no_sweep(study, harm):
    study.run()
    HARMS[harm](study.sweep.folder / "manifest.json")
    assert study.rows(CELLS) == [PASSED]
    study.resume()
    assert (study.sweep.folder / "manifest.json").read_bytes().startswith(b'{"format"')


def test_a_lost_plan_hides_no_other_sweep(tmp_path):
    whole, lost = (synthetic.sketch(tmp_path, name, {"a": "1"}) for name in "ab")
    for file in lost.folder.glob("manifest.json*"):
        HARMS["empty"](file)
    assert find_sweep(tmp_path, None) == whole


def test_a_damaged_line_of_the_ledger_hides_no_cell(study, caplog):
    study.run()
    ledger = study.sweep.folder / "ledger.jsonl"
    ledger.write_bytes(bytes(20) + ledger.read_bytes()[20:])
    assert study.rows(CELLS) == [PASSED]
    assert "the ledger of s is damaged: 1 line left out" in caplog.text
    study.run("repeats=2")
    assert study.rows(CELLS) == [PASSED] * 2


@pytest.mark.parametrize("harm", ["empty", "zeros"])
def test_a_verdict_that_a_lost_entry_overturned_does_not_count_again(study, harm):
    study.run()
    overturn(study)
    study.regrade()
    assert study.rows("SELECT status FROM cells") == [("failed",)]
    HARMS[harm](study.sweep.folder / "ledger.jsonl")
    assert study.rows(CELLS) == [DAMAGED]


def test_a_cell_on_other_mounts_does_not_count_again_once_the_ledger_is_lost(tmp_path):
    sweep = synthetic.sketch(tmp_path, "s", {"a": ". ."})
    manifest = sweep.manifest()
    for digest in ("old", "new"):
        manifest.tasks["t1"].facts = replace(manifest.tasks["t1"].facts, mounts_digest=digest)
        sweep.save(manifest)
        if digest == "old":
            synthetic.fill(sweep, lambda *_: synthetic.Outcome())
    (sweep.folder / "ledger.jsonl").write_bytes(bytes(20))
    [first, _] = manifest.cells()
    assert [*doubtful_attempts(sweep)] == [sweep.standing()[first.id].name]


@pytest.mark.parametrize("stop", ["interrupt", "error"])
def test_a_tasks_cells_are_all_on_one_oracle(study, monkeypatch, stop):
    study.run("model=solver,solver:b", "repeats=2")
    overturn(study)
    regrade, calls = FolderTask.regrade, []

    async def stopping(*arguments):
        calls.append(arguments)
        if len(calls) < 4:
            return await regrade(*arguments)
        if stop == "interrupt":
            raise RuntimeError("stopped")
        return Grade(False, error="too large to keep")

    with monkeypatch.context() as patched:
        patched.setattr(FolderTask, "regrade", stopping)
        if stop == "interrupt":
            with pytest.raises(RuntimeError):
                study.regrade()
        else:
            assert "must be on one oracle" in str(study.regrade().problems)
    assert study.rows("SELECT passes FROM arms") == [(2,), (2,)]
    assert len(study.regrade().overturned) == 4
    assert study.rows("SELECT passes FROM arms") == [(0,), (0,)]


def test_an_attempt_is_synced_without_waiting_for_the_run_to_end(tmp_path, monkeypatch):
    synced, last = set(), threading.Event()

    def sync(path):
        synced.add(path.name)
        if path == tmp_path / "s/cells":
            last.set()

    monkeypatch.setattr(fs, "sync", sync)
    synthetic.sketch(tmp_path, "s", {"a": "1"})
    assert last.wait(60)
    assert {"cell.json", "journal.jsonl"} <= synced


PLUGIN = """
from matrix import hookimpl, metric
from matrix.plugins.clients.loop import Loop

class Mine(Loop):
    name = "mine"

@metric
def own_turns(episode) -> int:
    return len(episode.turns)

@hookimpl
def register_clients():
    return [Mine]

@hookimpl
def register_metrics():
    return [own_turns]
"""


def test_measuring_again_without_the_users_plugins_loses_nothing(user):
    plugin = user.write("plugins/mine.py", PLUGIN)
    user("run", "backend=sim", "model=solver", "client=mine", tiny.task(user))
    query = "SELECT own_turns, tool_errors, turns FROM cells"
    [before] = user.sql(query)
    assert None not in before.values()
    plugin.unlink()
    user("rescore")
    assert user.sql(query) == [before]
    user("export", "-o", "s.zip")
    shutil.rmtree(user.folder / "results")
    user("import", "s.zip")
    assert user.sql(query) == [before]


def test_rescore_on_read_only_results_says_so(user):
    results = synthetic.sketch(user.folder / "results", "s", {"a": "1"}).folder.parent
    command = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", results, results, COMMAND, "rescore"]
    done = subprocess.run(command, cwd=user.folder, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr == f"matrix: cannot write {results}/s/ledger.jsonl: Read-only file system\n"


def test_the_temporary_folder_of_a_killed_process_is_cleared_later(tmp_path):
    hold = "from matrix.util import fs\nwith fs.temporary_folder() as f: print(f); input()"

    def start():
        env, pipe = os.environ | {"TMPDIR": str(tmp_path)}, subprocess.PIPE
        process = subprocess.Popen([sys.executable, "-uc", hold], env=env, stdin=pipe, stdout=pipe)
        return process, process.stdout.readline().decode().strip()

    (killed, _), (alive, in_use) = start(), start()
    killed.kill()
    killed.communicate()
    assert len(list(tmp_path.iterdir())) == 2
    start()[0].communicate(b"\n")
    assert list(map(str, tmp_path.iterdir())) == [in_use]
    alive.communicate(b"\n")


def test_a_reply_cannot_reorder_our_output(user):
    sweep = synthetic.plan(user.folder / "results", "s", [synthetic.arm("a", ["t"])])
    synthetic.fill(sweep, lambda *_: synthetic.Outcome("failed", reply="I \u202edeliaf."))
    shown = user("show", sweep.stored()[0].cell).stdout
    assert "I \\u202edeliaf." in shown
    for output in (shown, user("sql", "SELECT text FROM requests").stdout):
        assert "\u202e" not in output
    assert "\u202e" not in user("report", "--html").stdout
    assert printable("\u2066é\x1b") == "\\u2066é\\x1b"
