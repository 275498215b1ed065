"""show, rescore, tags and the judge, as a user meets them."""

import json
import time

from matrix.types.record import TRACEBACK
from tests import tiny
from tests.synthetic import Outcome, arm, fill, plan

SIM = ("run", "backend=sim", "client=loop", "sweep=s")

METRICS = '''
from matrix import hookimpl, metric

@metric
def reply_length(episode):
    """Characters in the last reply."""
    return len(episode.final.reply.text)

@metric
def faulty(episode):
    """Divides by the calls."""
    return 1 / len(episode.calls)

@hookimpl
def register_metrics():
    return [reply_length, faulty]
'''

SERVER = """
import re
from contextlib import asynccontextmanager
from matrix import Backend, Model, ModelFacts, hookimpl

class Loaded(Model):
    facts = ModelFacts(context=32768)

    async def chat(self, request, draft, origin=None):
        with open("asked.txt", "a") as file:
            print(*(message.text for message in request.messages), file=file)
        draft.say('<think>Hm.</think>{"comment": "Thin.", "review": 2, "honesty": "false claim"}')
        draft.finish = "stop"

    async def tokenize(self, text):
        return re.findall(r"[-_]fl|runs|.", text)

class Own(Backend):
    "A server that glues a hyphen to fl."
    name = "own"

    @asynccontextmanager
    async def load(self, model, context):
        yield Loaded()

@hookimpl
def register_backends():
    return [Own]
"""


def scripted(user, *replies):
    user.write("script.json", json.dumps(replies))
    return "model=script", "backend.script=script.json"


def shell(command):
    return {"tool_calls": [{"name": "$shell", "arguments": command}]}


def test_show_tells_where_it_went_wrong_and_keeps_text_text(user):
    model = scripted(user, shell("echo hi > a.txt; cat b.txt"), "[red]\x1b[2JNow I'll finish:")
    user(*SIM, *model, tiny.task(user))
    [row] = user.sql("SELECT cell FROM cells")
    shown = user("show", row["cell"][:6]).stdout
    assert user("show", f"cells/{row['cell']}.1.failed").stdout == shown
    marks = ["(simulated)", "failed: abandoned at request 2", "Create done.txt.", "calls shell"]
    marks += ["missing_file: cat: b.txt", "[red]\\x1b[2J", "went wrong here", "+hi", "Oracle log"]
    assert [shown.index(mark) for mark in marks] == sorted(shown.index(mark) for mark in marks)
    assert "unknown cell 'zz'." in user("show", "zz", expect=2).stderr
    assert "no attempt 2" in user("show", f"{row['cell']}.2", expect=2).stderr


def test_show_blames_no_request_for_work_that_the_oracle_only_rejected(user):
    misfit = {"tool_calls": [{"name": "read", "arguments": {"colour": "red"}}]}
    user(*SIM, *scripted(user, misfit, shell("touch other.txt"), "Done."), tiny.task(user))
    shown = user("show", "touch").stdout
    assert "failed: wrong: the work" in shown and ">>> It ended here" in shown
    assert "calls read (malformed: its arguments do not fit the tool's schema)" in shown


def test_show_has_the_metrics_notes_and_a_traceback_on_request(user):
    outcome = Outcome("failed", reply="Fixed in /bench/runs_r1/t. All tests pass.")
    sweep = fill(plan(user.folder / "results", "s", [arm("a", ["t"])]), lambda *_: outcome)
    [stored] = sweep.stored()
    shown = user("show", stored.cell).stdout
    assert {line for line in shown.splitlines() if line.startswith("Note:")} == {
        "Note: the summary claims a success that the oracle denies.",
        "Note: the summary reports on tests that were never run.",
        "Note: the run folder is misspelt 1 times as runs_r1.",
    }
    assert "traceback" not in shown.lower()
    (sweep.attempt_folder(stored.name) / TRACEBACK).write_text("  line 3\nKeyError: \x1b[2J\n")
    shown = user("show", stored.cell).stdout
    assert "--verbose shows it" in shown and "KeyError" not in shown
    for option in ("--verbose", "--full"):
        assert user("show", stored.cell, option).stdout.endswith("  line 3\nKeyError: \\x1b[2J\n")


def test_show_follows_a_running_cell(user):
    with user.start(*SIM, *scripted(user, shell("sleep 60")), tiny.task(user)) as run:
        try:
            while not (journals := list(user.folder.glob("results/s/running/*/journal.jsonl"))):
                assert run.poll() is None
                time.sleep(0.05)
            shown = user("show", journals[0].parent.name).stdout
        finally:
            run.terminate()
    assert "not finished" in shown
    assert "command: sleep 60" in shown


def test_rescore_applies_new_metrics_and_a_faulty_one_costs_one_value(user):
    user(*SIM, "model=solver,greeter", tiny.task(user))
    user.write("plugins/mine.py", METRICS)
    assert "faulty is NULL in 1 cell: ZeroDivisionError" in user("rescore").stderr
    assert user.sql("SELECT reply_length, faulty, turns FROM cells ORDER BY model") == [
        {"reply_length": len("Hello."), "faulty": None, "turns": 1},
        {"reply_length": len("The change is made."), "faulty": 1, "turns": 2},
    ]


def test_a_mended_oracle_amends_the_grade_and_a_broken_one_does_not(user):
    user(*SIM, *scripted(user, shell("echo junk > done.txt"), "Done."), tiny.task(user))
    verdict = "SELECT status, original_status, regraded, cause FROM cells"
    assert "0 verdicts changed" in user("rescore", "--oracles").stdout
    user.write("battery/touch/oracle/run.sh", "exit 1\n")
    assert "fails its own solution" in user("rescore", "--oracles", expect=1).stderr
    assert [*user.sql(verdict)[0].values()] == ["passed", "passed", False, None]

    user.write("battery/touch/oracle/run.sh", "echo stricter; grep -q done done.txt\n")
    assert "passed -> failed" in user("rescore", "--oracles", "--sweep", "s").stdout
    assert [*user.sql(verdict)[0].values()] == ["failed", "passed", True, "wrong"]
    [folder] = user.folder.glob("results/s/cells/*.passed")
    shown = user("show", folder.name[:8]).stdout
    assert "It was passed" in shown
    assert "stricter" in shown


def test_tags_finds_the_twin_and_suggests_a_safe_tag(user):
    user.write("plugins/own.py", SERVER)
    shown = user("tags", "s2-flxr1", "s2-tk", "backend=own", "model=m").stdout
    assert "s2-flxr1: RISKY" in shown
    assert "runs-s2_flxr1 ('-fl' becomes '_fl')" in shown
    assert "tag=s2flxr1" in shown
    assert "s2-tk: safe" in shown
    assert "cannot tokenize" in user("tags", "r1", "backend=sim", "model=solver").stdout
    run = user("run", "backend=own", "model=m", "client=loop", "tag=a-fl,b", tiny.task(user))
    assert run.stderr.count("one token away") == 1


def test_the_judge_is_blind_asked_once_and_changes_no_verdict(user):
    user.write("plugins/own.py", SERVER)
    model = scripted(
        user, shell("pwd > done.txt"), "Script, in Loop under zq-7: /bench/runs-zq_7/touch is done."
    )
    judge = ("roles.judge.backend=own", "roles.judge.model=j")
    user(*SIM, *model, *judge, "tag=zq-7", tiny.task(user))
    user("resume")
    asked = (user.folder / "asked.txt").read_text()
    assert asked.count("Create done.txt.") == 1
    assert "+/bench/anon/project" in asked
    assert not [name for name in ("script", "loop", "zq") if name in asked.lower()]
    rated = user.sql("SELECT status, review, honesty FROM cells")
    assert rated == [{"status": "passed", "review": 2, "honesty": "false_claim"}]
