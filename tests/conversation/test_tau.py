"""The tau-bench adapter, on a stand-in checkout."""

import asyncio

import pytest
from matrix.plugins.tasks.tau import world

from matrix import Action, JailError, Limits, Overrun, Sandbox, registry
from tests.conversation.lookalike import checkout
from tests.conversation.scripts import call, pick, play

SIM = ("run", "backend=sim", "model=solver,greeter")
TRANSFER = call("transfer_to_human_agents", summary="bad arguments end it too")
TOWER = {"expression": "9**9**9**9"}


def test_the_solver_passes_all_and_the_greeter_scores_the_recorded_null(user):
    user(*SIM, *checkout(user))
    rows = user.sql(
        "SELECT arm, list(task ORDER BY task) AS won FROM cells WHERE passed GROUP BY 1"
    )
    won = {row["arm"]: [int(task[-1]) for task in row["won"]] for row in rows}
    assert won == {"solver": [0, 1, 2, 3], "greeter": [1, 2]}
    null = user.sql("SELECT null_passed FROM tasks WHERE proven ORDER BY task")
    assert [row["null_passed"] for row in null] == [False, True, True, False]
    assert (
        "**The null score is 2/4, or 50%**: doing nothing passes tasks 1 and 2."
        in user("report", "conversation").stdout
    )
    assert not list(user.folder.rglob("__pycache__"))


def test_the_reward_is_taken_once_and_the_state_is_judged_apart_from_the_outputs(user):
    cancel = call("cancel_order", order_id="B")
    scripts = {
        "right": [cancel, "You get 1,250.", TRANSFER],
        "words": ["You get 1250.", TRANSFER],  # a second reward would pass this
        "late": [cancel, TRANSFER, "You get 1250."],
        "both": [call("cancel_order", order_id="A"), call("respond", content="1250"), "Done."],
        "where": [call("whereabouts"), "Done."],
    }
    rows = play(user, scripts, *checkout(user), "task.ids=3")
    assert pick(rows, "detail", "cause") == {
        "right": (None, None),
        "words": ("never_opened", "gave_up"),
        "late": ("output_missed", "wrong"),
        "both": ("wrong_arguments", "wrong"),
        "where": ("never_opened", "wrong"),
    }
    shown = user("show", rows["both"]["cell"]).stdout
    assert "wrong at request 1: the call to cancel_order" in shown
    assert '+++ b/A\n@@ -1 +1 @@\n-"on"\n+"off"' in shown
    [used] = user.sql("SELECT result FROM tool_calls WHERE name = 'whereabouts'")
    assert used["result"] == "/bench/runs-r1/project"
    user("rescore", "--oracles")
    assert user.sql("SELECT count(*) AS n FROM cells WHERE regraded") == [{"n": 0}]


def test_a_tool_past_a_limit_is_the_agents_failure_and_a_crash_is_not(user):
    scripts = {
        "hang": [call("calculate", **TOWER)],
        "hog": [call("calculate", expression="[['x' * 10**8 for _ in 'xxx'], 9**9**9**9]")],
        "crash": [call("crash")],
    }
    limits = ("limits.wall_s=4", "limits.memory_mb=200")
    rows = play(user, scripts, *checkout(user), "task.ids=1", *limits, expect=1)
    assert pick(rows, "status", "cause", "detail") == {
        "hang": ("failed", "timeout", "timeout"),
        "hog": ("failed", "limit", "unterminated"),
        "crash": ("invalid", "oracle_error", None),
    }


def test_one_call_cannot_use_up_the_cells_time(user, monkeypatch):
    monkeypatch.setattr(world, "TOOL_TIMEOUT_S", 0.2)
    checkout(user)
    domain = registry.tasks.build({"name": "tau_retail", "path": str(user.folder / "tau-bench")})
    jail = registry.sandboxes.build({"name": "none"}).jail(user.folder / "jail", "runs", Limits())

    async def hang():
        await (await domain.open(0, jail)).act(Action("calculate", TOWER))

    with pytest.raises(Overrun, match=r"calculate was stopped after 0\.2 s"):
        asyncio.run(hang())


def test_the_quick_probes_run_again_in_another_sandbox(user):
    class Broken(Sandbox):
        name = "broken"

        def jail(self, *arguments, **options):
            raise JailError("no jail today")

    checkout(user)
    domain = registry.tasks.build({"name": "tau_retail", "path": str(user.folder / "tau-bench")})
    task = domain.tasks()[0]

    async def probe_in_both():
        probes = await task.probe(registry.sandboxes.build({"name": "none"}), thorough=False)
        assert [probe.grade.passed for probe in probes] == [False, True]
        await task.probe(Broken(), thorough=False)

    with pytest.raises(JailError, match="no jail today"):
        asyncio.run(probe_in_both())


def test_a_missing_or_wrong_path_gets_the_command_that_mends_it(user):
    def refusal(*words):
        return user(*SIM, "task=tau_retail", *words, expect=2).stderr

    assert "git clone https://github.com/sierra-research/tau-bench" in refusal()
    assert f"tau-bench {user.folder}/nowhere" in refusal("task.path=nowhere")
    assert "is no checkout" in refusal("task.path=.")
    checkout(user)
    assert f"use task.path={user.folder}/tau-bench\n" in refusal("task.path=tau-bench/tau_bench")
    (user.folder / "tau-bench/tau_bench/types.py").unlink()
    assert "No module named 'tau_bench.types'" in refusal("task.path=tau-bench")
    user.write("tau-bench/tau_bench/envs/retail/tasks_test.py", "TASKS = open('ran', 'w').read()")
    assert "restore tau_bench" in refusal("task.path=tau-bench")
    assert not (user.folder / "ran").exists()
