"""Whatever ends a sweep, no finished cell is lost, and resume gives each one verdict."""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests import faulty, tiny
from tests.conftest import COMMAND

RUN = ("run", "backend=sim", "model=solver", "client=loop", "sweep=s")


def finished(user):
    return {folder.name for folder in user.folder.glob("results/s/cells/*")}


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def running(word):
    """Return the processes that have this word in their command line."""
    pids = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            pids += [process.name] * (word.encode() in (process / "cmdline").read_bytes())
        except OSError:
            continue
    return pids


@pytest.mark.parametrize("seed", range(5))
def test_ten_kill_points_lose_nothing(user, seed):
    rng = random.Random(seed)
    command = (*RUN, tiny.task(user), "repeats=100", "parallel=2", "backend.reply_s=0.02")
    for _ in range(10):
        before = finished(user)
        process = user.start(*command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL)
        assert "cells to run" in process.stderr.readline()
        time.sleep(rng.uniform(0, 0.18))
        process.send_signal(rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT]))
        stderr = process.communicate()[1]
        assert process.returncode or len(finished(user)) == 100
        assert "Traceback" not in stderr
        reported = {line.split()[1] for line in stderr.splitlines() if line.startswith("[")}
        assert before <= finished(user)
        assert reported <= {name.split(".")[0] for name in finished(user)}
        if len(finished(user)) == 100:  # on a busy machine, the signals may have come late
            break
        command = ("resume",)
    user("resume")
    assert len(finished(user)) == 100
    assert user.sql(
        "SELECT status, max(attempts) a, count(DISTINCT cell) n FROM cells GROUP BY 1"
    ) == [{"status": "passed", "a": 1, "n": 100}]


@pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_no_process_is_left_behind(user, sandbox, number):
    mark = f"300.{os.getpid()}{number}"
    user.write("s.json", f'[{{"tool_calls": [{{"name": "$shell", "arguments": "sleep {mark}"}}]}}]')
    script = ("model=script", "backend.script=s.json", f"sandbox={sandbox}")
    process = user.start(*RUN, *script, tiny.task(user), stderr=subprocess.DEVNULL)
    until(lambda: running(mark))
    process.send_signal(number)
    process.wait()
    until(lambda: not running(mark))
    assert user.sql("SELECT status FROM cells") == [{"status": "pending"}]


def test_a_full_disk_stops_the_sweep_and_scores_nothing_wrongly(user):
    tiny.task(user)
    (user.folder / "small").mkdir()
    script = f"""
        export MATRIX_RESULTS=small
        head -c 2600k /dev/zero > small/ballast
        {COMMAND} {" ".join(RUN)} task=touch repeats=60; echo "exit $?"
        cp -r small/. results; rm results/ballast
    """
    small = ["bwrap", "--dev-bind", "/", "/", "--size", "4000000", "--tmpfs", user.folder / "small"]
    done = subprocess.run(
        [*small, "sh", "-c", script], cwd=user.folder, capture_output=True, text=True
    )
    assert "exit 1" in done.stdout
    assert "The disk is full" in done.stderr
    assert "Traceback" not in done.stderr
    assert 0 < len(finished(user)) < 60
    user("resume")
    assert user.sql("SELECT cells, passes FROM arms") == [{"cells": 60, "passes": 60}]


def test_naming_a_sweep_continues_and_extends_it(user):
    user(*RUN, tiny.task(user))
    first = finished(user)
    user(*RUN, "task=touch", "model=solver,greeter", "repeats=2")
    assert first < finished(user)
    assert user.sql("SELECT arm, cells FROM arms ORDER BY 1") == [
        {"arm": "greeter", "cells": 2},
        {"arm": "solver", "cells": 2},
    ]


def test_a_changed_task_is_never_mixed_and_can_be_rerun_alone(user):
    tiny.task(user, "a")
    tiny.task(user, "b")
    user(*RUN, "task=a,b")
    user.write("battery/b/prompt.md", "Please create done.txt.")
    for command in (("resume",), (*RUN, "task=a,b", "repeats=2")):
        assert "the task b has changed" in user(*command, expect=2).stderr
    assert len(finished(user)) == 2
    assert "has 1 cell to run\n" in user("resume", "--rerun-changed").stderr
    assert user.sql("SELECT cells, passes FROM arms") == [{"cells": 2, "passes": 2}]


@pytest.mark.parametrize(("file", "status"), [("oracle/run.sh", 0), ("prompt.md", 2)])
def test_grading_again_settles_a_changed_oracle_but_not_a_changed_prompt(user, file, status):
    user(*RUN, tiny.task(user))
    user.write(f"battery/touch/{file}", "grep -q done done.txt\n")
    user("resume", expect=2)
    user("rescore", "--oracles", expect=None)
    user(*RUN, "task=touch", "repeats=2", expect=status)


def test_a_changed_client_is_never_mixed(user):
    plugin = """
from matrix import Installed, hookimpl
from matrix.plugins.clients.loop import Loop

class Mine(Loop):
    name = "mine"
    def install(self):
        return Installed("%s")

@hookimpl
def register_clients():
    return [Mine]
"""
    user.write("plugins/mine.py", plugin % "1.0")
    user(*RUN, "client=mine", tiny.task(user))
    user.write("plugins/mine.py", plugin % "1.10")
    stderr = user(*RUN, "client=mine", "task=touch", "repeats=2", expect=2).stderr
    assert "version was 1.0, and is 1.10" in stderr
    user("resume", "--rerun-changed")
    assert user.sql("SELECT client_version v FROM cells") == [{"v": "1.10"}]


def test_a_second_sweep_waits_for_the_server_until_the_holder_dies(user):
    shared = (*RUN, tiny.task(user), f"backend.url={user.folder.name}")
    first = user.start(*shared, "backend.reply_s=100", stderr=subprocess.PIPE)
    until(lambda: any(user.folder.glob("results/s/running/*")))
    second = user.start(*shared, "sweep=other", stderr=subprocess.PIPE, stdout=subprocess.DEVNULL)
    second.stderr.readline()
    assert f"results/s (process {first.pid})" in second.stderr.readline()
    assert user.sql("SELECT DISTINCT status FROM cells") == [{"status": "pending"}]
    first.kill()
    first.communicate()
    second.communicate()
    assert second.returncode == 0


def test_cells_never_interleave_on_one_slot(user):
    steps = faulty.calls("shell", {"command": "sleep 0.05"}), faulty.says("Done.")

    def answer(body):
        return steps[len(body["messages"]) > 5]

    with faulty.serving(answer) as server:
        backend = ("backend=openai", f"backend.url={server.url}")
        user(*RUN, *backend, "tag=a,b,c", tiny.task(user))
    assert [len(body["messages"]) for body in server.requests] == [2, 4, 6] * 3
