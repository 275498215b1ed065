import shutil
import subprocess

import pytest

from tests import tiny
from tests.conftest import User
from tests.export.archives import edited, repacked, snapshot
from tests.sweep.test_durability import finished, until

RUN = ("run", "backend=sim", "client=loop", "model=solver", "sweep=s")
ROWS = "FROM cells JOIN requests USING (cell) WHERE sweep = 's' ORDER BY cell, n"


@pytest.fixture
def other(tmp_path_factory):
    return User(tmp_path_factory.mktemp("other"))


def send(sender, receiver, expect=0):
    sender("export", "--sweep", "s", "-o", "s.zip")
    return receiver("import", sender.folder / "s.zip", expect=expect)


def test_it_arrives_whole_and_twice_is_the_same_as_once(origin, user):
    assert "3 new attempts" in user("import", origin.folder / "s.zip").stdout
    assert user.sql(ROWS) == origin.sql(ROWS)
    once = snapshot(user.folder / "results")
    assert snapshot(user.folder / "results/s/tasks") == snapshot(origin.folder / "results/s/tasks")
    assert "nothing new" in user("import", origin.folder / "s.zip").stdout
    assert snapshot(user.folder / "results") == once


def test_another_sweep_of_the_same_name_is_kept_apart(origin, user):
    def from_attic(entries):
        for name in entries:
            if name.endswith(("cell.json", "manifest.json")):
                entries[name] = edited(
                    entries[name], lambda record: record.update(machine="../attic")
                )

    user(*RUN, tiny.task(user))
    file = repacked(origin.folder / "s.zip", user.folder / "a.zip", from_attic)
    user("import", file, file)
    query = "SELECT sweep, machine = '../attic' far, count(*) n FROM cells GROUP BY ALL ORDER BY n"
    assert user.sql(query) == [
        {"sweep": "s", "far": False, "n": 1},
        {"sweep": "s----attic", "far": True, "n": 3},
    ]


def test_an_archive_made_during_a_run_is_completed_by_a_later_one(user, other):
    run = (*RUN, tiny.task(user), "repeats=2000", "backend.reply_s=0.1")
    running = user.start(*run, stderr=subprocess.DEVNULL)
    try:
        until(lambda: finished(user))
        user("export", "-o", "early.zip")
        count = len(finished(user))
        until(lambda: len(finished(user)) > count)
    finally:
        running.kill()
        running.wait()
    other("import", user.folder / "early.zip")
    assert set() < finished(other) < finished(user)
    send(user, other)
    assert other.sql(ROWS) == user.sql(ROWS)
    assert "nothing new" in other("import", user.folder / "early.zip").stdout


def test_a_sweep_can_be_extended_elsewhere_but_not_in_two_ways(user, other):
    task = tiny.task(user)
    tiny.task(other)
    user(*RUN, task)
    send(user, other)
    other("resume", "s", "--trust")
    other(*RUN, task, "model=quitter")
    send(other, user)
    arms = user.sql("SELECT arm, passes FROM arms ORDER BY arm")
    assert arms == [{"arm": "quitter", "passes": 0}, {"arm": "solver", "passes": 1}]

    user("resume", "s", "--trust")
    for machine in (user, other):
        machine(*RUN, task, "repeats=2")
    before = snapshot(user.folder / "results")
    assert "was run in both copies" in send(other, user, expect=2).stderr
    assert snapshot(user.folder / "results") == before


def test_results_of_a_changed_task_replace_the_old_and_never_mix(user, other):
    task = tiny.task(user)
    user(*RUN, task)
    shutil.copytree(user.folder, other.folder, dirs_exist_ok=True)
    tiny.task(user, prompt="Make done.txt.")
    user("resume", "--rerun-changed")
    shutil.copytree(other.folder / "results", other.folder / "before")
    send(user, other)
    assert other.sql(ROWS) == user.sql(ROWS)
    assert other.sql("SELECT digest FROM tasks") == user.sql("SELECT digest FROM tasks")

    elsewhere = {"MATRIX_RESULTS": "before"}
    other(*RUN, task, "repeats=2", env=elsewhere)
    stderr = other("import", user.folder / "s.zip", env=elsewhere, expect=2).stderr
    assert "the task touch differs between the two copies" in stderr


def test_nothing_that_it_names_runs_until_it_is_trusted(origin, user, monkeypatch):
    monkeypatch.setenv("MATRIX_CACHE", str(user.folder / "cache"))  # a setup runs only once
    ran = user.folder / "ran"
    program = user.write("program", f"#!/bin/sh\ntouch {ran}\n")
    program.chmod(0o755)
    shutil.copytree(origin.folder / "battery", user.folder / "battery", symlinks=True)
    user.write("battery/touch/oracle/run.sh", "grep -q done done.txt\n")

    def use_program(holder):
        holder["settings"]["client"] = {"name": "pi", "path": str(program)}
        holder["settings"]["sandbox"] = {"name": "none"}

    def plan(manifest):
        for arm in manifest["arms"]:
            use_program(arm)
        manifest["arms"][0]["tasks"]["touch"] = 2

    def change(entries):
        entries["manifest.json"] = edited(entries["manifest.json"], plan)
        for name in list(entries):
            if name.endswith("cell.json"):
                entries[name] = edited(entries[name], use_program)
            if name.endswith("task.yaml"):
                entries[name.replace("task.yaml", "setup.sh")] = program.read_bytes()

    user("import", repacked(origin.folder / "s.zip", user.folder / "a.zip", change))
    user("show", min(finished(user)).split(".")[0])
    user("report", "--html")
    user("rescore")
    user("export", "--format", "atif")
    for words in [("resume",), ("resume", "--trust"), (*RUN, "task=touch")]:
        assert "--trust" in user(*words, expect=2).stderr
    assert "--trust" in user("rescore", "--oracles", "--sandbox", "none", expect=1).stderr
    assert not ran.exists()
    user("rescore", "--oracles", "--sandbox", "none", "--sweep", "s", "--trust", expect=None)
    assert ran.exists()
