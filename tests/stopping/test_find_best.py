"""`protocol.find_best`: its error rate by simulation, and how a user meets it."""

import numpy as np
import pytest
from msgspec.structs import replace

from tests.stopping.helpers import FEW, FULL_SERVER, SIM, rows
from tests.stopping.simulation import RACE, narrow_leads, passes, race

BEST = "protocol.find_best=true"
STANDINGS = "SELECT arm, standing FROM races"


def test_a_clear_leader_is_found_with_few_cells():
    trials = race(passes([0.3, 0.2, 0.7, 0.4], sweeps=20))
    assert set(trials.picks) == {2}
    assert trials.used < 0.45


def test_the_narrowest_lead_is_seldom_missed():
    assert race(narrow_leads(300, arms=3, tasks=60)).misses <= 0.05


def test_scores_direction_and_no_gap():
    scores = np.random.default_rng(0).random((10, 3, 12, 2))
    trials = race(scores, replace(RACE, primary="score", direction="lower", within=0))
    assert trials.picks == list(scores.mean((2, 3)).argmin(1))


def test_cells_that_are_known_already_change_no_pick():
    results = passes([0.3, 0.6, 0.5], sweeps=20, tasks=60)
    fresh, reusing = race(results), race(results, reused=[0])
    assert reusing.picks == fresh.picks
    assert reusing.used < fresh.used


def test_invalid_cells_never_make_a_winner():
    results = passes([0.7, 0], sweeps=2, tasks=60).astype(float)
    results[0, 1, ::15] = np.nan  # a few only delay it
    results[1, 1] = np.nan  # it may have passed them all
    assert race(results).picks == [0, None]


def test_a_race_ends_says_so_and_takes_a_further_arm(user):
    done = user(*SIM, "model=greeter,solver", BEST)
    assert "solver is the best arm, or within 5 points of it, on these tasks" in done.stdout
    assert rows(user, STANDINGS) == [("solver", "best"), ("greeter", "cleared")]
    assert rows(user, "SELECT cells, skipped, rank FROM arms") == [(5, 11, None)] * 2
    assert "**solver is the best arm on these tasks, or within 5 points" in user("report").stdout
    assert "no cell is left to run" in user("resume").stderr

    user("run", "sweep=s", "model=greeter:b")
    assert [standing for _, standing in rows(user, STANDINGS)] == ["best", "cleared", "cleared"]
    assert "same tasks" in user(*FEW, "model=solver:b", expect=2).stderr
    assert "protocol.seed=0" in user("run", "sweep=s", BEST, "protocol.seed=1", expect=2).stderr
    user("run", "sweep=s", "protocol.find_best=false")
    assert rows(user, "SELECT sum(skipped), count(rank) FROM arms") == [(0, 3)]


def test_a_model_that_cannot_load_leaves_the_race_open(user):
    user.write("plugins/full.py", FULL_SERVER)
    user(*FEW, "backend=full", "model=solver,greeter,solver:b", BEST, expect=1)
    assert "best" not in dict(rows(user, STANDINGS)).values()
    assert "The best arm is not known yet." in user("report").stdout
    assert rows(user, "SELECT sum(skipped), sum(pending) FROM arms") == [(0, 3)]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("model=solver", "two arms or more"),
        ("protocol.within=5", "5 points are 0.05"),
        ("protocol.primary=wall_s", "passed or score"),
        ("protocol.stop_early=true", "choose one"),
        ("protocol.subject=solver protocol.baseline=greeter", "would not hold"),
        ("protocol.find_best=false protocol.within=0.1", "has no effect"),
    ],
)
def test_what_a_race_cannot_answer_is_refused(user, overrides, message):
    done = user(*FEW, "model=solver,greeter", BEST, *overrides.split(), expect=2)
    assert message in done.stderr
