"""`protocol.stop_early` as a user meets it."""

import json
import shutil

import pytest

from tests.stopping.helpers import FULL_SERVER, SIM, rows

EARLY = "protocol.stop_early=true"
AB = ("model=solver,greeter", "protocol.subject=solver", "protocol.baseline=greeter")


def ran(user):
    return set(rows(user, "SELECT model, task FROM cells WHERE passed IS NOT NULL"))


def test_a_sweep_stops_says_so_and_can_be_extended_and_finished(user):
    assert "12 cells skipped: solver against greeter is SUPPORTED" in user(*SIM, *AB, EARLY).stdout
    first = ran(user)
    assert len(first) == 20
    assert {task for _, task in first} != {f"tiny{number}" for number in range(10)}
    assert rows(user, "SELECT model FROM loads") == [("solver",), ("greeter",), ("solver",)]
    assert rows(user, "SELECT verdict, tasks, missing FROM verdicts") == [("SUPPORTED", 10, 0)]

    report = user("report", "--check").stdout
    for words in ("12 of 32 cells were skipped", "biased upward", "sequential test", "p = 0.0"):
        assert words in report
    assert "Incomplete" not in report
    [(low, high, p)] = rows(user, "SELECT low, high, p FROM verdicts")
    assert rows(user, "SELECT low, high, p FROM compare('solver', 'greeter')") == [(low, high, p)]
    assert rows(user, "SELECT low, high FROM compare('greeter', 'solver')") == [(-high, -low)]
    assert "no cell is left to run" in user("resume").stderr

    assert "order of protocol.seed=0" in user(*SIM, *AB, EARLY, "protocol.seed=1", expect=2).stderr
    # A stricter amendment needs one more block of both arms, and no more.
    assert "12 skipped cells may be needed" in user(*SIM, *AB, EARLY, "protocol.margin=0.3").stderr
    verdicts = rows(user, "SELECT verdict, tasks FROM verdicts")
    assert verdicts == [("SUPPORTED", 10), ("SUPPORTED", 15)]

    user(*SIM, *AB, "protocol.stop_early=false")
    assert len(ran(user)) == 32
    assert rows(user, "SELECT sequential FROM verdicts") == [(True,), (True,), (False,)]
    assert "from the first cell on" in user(*SIM, *AB, EARLY, expect=2).stderr


def test_more_tasks_arms_and_repeats_reopen_only_what_they_need(user):
    user(*SIM, *AB, EARLY, "task=glob(tiny?)", "protocol.rule=greater", "repeats=2")
    assert len(ran(user)) == 12
    user(*SIM, "model=solver,greeter,solver:b", "repeats=3")
    verdicts = rows(user, "SELECT amendment, verdict, missing FROM verdicts")
    assert verdicts == [(0, "SUPPORTED", 0), (1, "SUPPORTED", 0)]
    solver, late, greeter = rows(user, "SELECT skipped, pending, tier FROM arms")
    assert solver[:2] == greeter[:2] == (greeter[0], 0) != (0, 0)
    assert late == (6, 0, "reliable")


def test_a_resumed_sweep_runs_what_an_unbroken_one_would_have(user):
    user(*SIM, *AB, EARLY)
    whole = ran(user)
    # As if it had been killed in the first block, between the two models.
    lost = rows(user, "SELECT attempt FROM attempts ORDER BY started OFFSET 5")
    for (attempt,) in lost:
        shutil.rmtree(user.folder / "results/s/cells" / attempt)
    ledger = user.folder / "results/s/ledger.jsonl"
    lines = ledger.read_text().splitlines(keepends=True)
    ledger.write_text("".join(line for line in lines if json.loads(line)["entry"] != "Skipped"))
    assert rows(user, "SELECT verdict, missing FROM verdicts") == [("WITHHELD", 27)]
    user("resume")
    assert ran(user) == whole


def test_one_model_loads_once_and_a_settled_tier_stands(user):
    user(*SIM, "model=greeter", "tag=a,b", EARLY)
    assert rows(user, "SELECT count(*) FROM loads") == [(1,)]
    assert rows(user, "SELECT tier, cells, skipped FROM arms") == [("fails", 10, 6)] * 2
    assert "**Tier fails:** a and b." in user("report").stdout


def test_the_others_go_on_when_a_model_cannot_load(user):
    user.write("plugins/full.py", FULL_SERVER)
    done = user(*SIM, "backend=full", "model=solver,greeter", EARLY, expect=1)
    assert done.stderr.count("out of memory") == 1
    arms = rows(user, "SELECT arm, tier, pending FROM arms")
    assert arms == [("greeter", "fails", 0), ("solver", None, 16)]


@pytest.mark.parametrize(
    ("override", "message"),
    [("protocol.primary=wall_s", "has no bound"), ("protocol.scope=these_tasks", "leaves tasks")],
)
def test_what_the_test_cannot_answer_is_refused(user, override, message):
    assert message in user(*SIM, *AB, EARLY, override, expect=2).stderr
    assert not (user.folder / "results").exists()
