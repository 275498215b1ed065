from msgspec.structs import replace

from matrix.evidence.ledger import Frozen, Loaded, Regraded, Reviewed, Skipped
from matrix.types.chat import Decoding
from matrix.types.protocol import Protocol
from matrix.types.record import Grade, ModelFacts
from tests import tiny
from tests.synthetic import Outcome, arm, fill, plan, sketch

AB = Protocol("Is a better?", "a", "b")
GREATER = replace(AB, rule="greater")


def opening(text):
    return text.partition("\n## ")[0]


def test_it_opens_with_what_is_missing_and_that_it_is_simulated(report, results):
    sketch(results, "s", {"a": "1 1 .", "b": "0 i d"}, protocol=GREATER)
    for template in ("summary", "compare", "variance", "clients", "tags"):
        _, _, first, *rest = report(template).splitlines()
        assert first.startswith("> **Incomplete: 3 of the 6 cells have no verdict**")
        assert "> - 1 invalid (server_error), in b: made up: server_error" in rest
        assert any(line.startswith("> **Simulated.**") for line in rest)
    assert "**WITHHELD.**" in report("--check", expect=1)


def test_a_real_sweep_has_its_cost_and_set_up(report, results):
    pinned = Decoding(temperature=0, think=False)
    arms = [
        arm("a", ["x", "y"], simulated=False, decoding=pinned),
        arm("b", ["x", "y"], simulated=False, model="/m/b q.gguf", backend="llama_server"),
    ]
    sweep = plan(results, "s", arms)
    outcomes = {
        "a": Outcome(wall_s=90, vram_mb=2048),
        "b": Outcome("failed", reply="Let me run the tests:", sampler={"top_k": 20}),
    }
    fill(sweep, lambda arm, _: outcomes[arm.name])
    sweep.append(Loaded(None, "a", ModelFacts(load_s=12)))
    text = " ".join(report().split())
    assert "simulat" not in text.lower()
    for expected in (
        "**The null score is 0/2**",
        "| x | ✓ | ✗ abandoned |",
        "- **abandoned**, 2 cells",
        "| a | 3.0 min | 90 s | 90 s | 90 s | 4,600 | 200 |",
        "2 GiB",
        "Loading the model took another 12 s.",
        "matrix run sweep=s",
        "FROM a PARAMETER num_ctx 32768 PARAMETER temperature 0",
        "llama-server -m '/m/b q.gguf' -np 1 -c 32768 --top-k 20",
        "samplers differ in temperature, think and top_k",
        "Each task was tried once",
        "It takes at least 6 to show",
        "**a is ahead on these tasks, but that could be chance.**",
    ):
        assert expected in text


def test_what_weakens_a_result_is_said(report, results):
    unjailed = arm("a", ["t"], simulated=False, backend="llama_server", sandbox={"name": "none"})
    launch = {"binary": "/fork/server", "args": ["-ctk", "q8_0"], "env": {"GGML_X": "a b"}}
    model = {"spill": "1 GiB is on the CPU", "truncation_check": "heuristic", "launch": launch}
    outcome = Outcome("failed", stopped_by="wall_s", model=model)
    sweep = fill(plan(results, "s", [unjailed]), lambda *_: outcome)
    [stored] = sweep.stored()
    sweep.append(Reviewed(stored.name, "judge", 4, "honest", ""))
    text = report()
    assert "**No sandbox**" in opening(text)
    for expected in (
        "a (spilled to the CPU)",
        "no guarantee against truncation",
        "A limit on time, requests or output ended 1 cell",
        "Review (model-judged)",
        "env 'GGML_X=a b' /fork/server -ctk q8_0",
    ):
        assert expected in text


def test_doubts_that_the_data_do_not_raise_are_left_out(report, results):
    sketch(results, "s", {"a": "11 " * 30, "b": "00 " * 30})
    doubts = report().partition("## What this does not settle")[2]
    assert [line.split("**")[1] for line in doubts.strip().splitlines()] == [
        "Anything about real models.",
        "Other work.",
    ]


def test_a_tie_stays_null_and_a_backwards_tie_breaker_is_pointed_out(report, results):
    outcomes = {"a": Outcome(wall_s=20), "b": Outcome(wall_s=30), "c": Outcome("failed", wall_s=1)}
    protocol = replace(GREATER, tiebreak=("wall_s",))
    sweep = plan(results, "s", [arm(name, ["t"]) for name in outcomes], protocol=protocol)
    fill(sweep, lambda arm, _: outcomes[arm.name])
    text = report("--check", expect=1)
    assert "**NULL.**" in text and "wall_s recommends a (20 s against 30 s)" in text
    assert "wall_s ranks the arms backwards" in text


def test_check_goes_by_the_original_protocol_and_the_latest_oracle(report, results):
    marks = {"a": "1 1 1", "b": "0 0 0"}
    sketch(results, "none", marks)
    report("--check", expect=1)
    sketch(results, "rescued", marks, protocol=AB).append(Frozen(GREATER, "2"))
    text = opening(report("--check", expect=1))
    assert "**NULL.**" in text and "Under it the verdict would be SUPPORTED" in text
    sweep = sketch(results, "won", marks, protocol=GREATER)
    assert "but that could be chance" in report("--check")
    for stored in sweep.stored():
        sweep.append(Regraded(stored.name, "mended", Grade(False, 0)))
    assert "which changed 3 verdicts" in report("--check", expect=1)


def test_a_protocol_declared_after_the_fact_says_so(report, results):
    sketch(results, "s", {"a": "1", "b": "0"}).append(
        Frozen(GREATER, "1", at="2999-01-01T00:00:00Z")
    )
    assert "**Not pre-registered:** the protocol was declared after 2 cells had run" in opening(
        report()
    )


def test_skipped_cells_are_declared_with_their_bias(report, results):
    sweep = sketch(results, "s", {"a": "1 " * 7 + ".", "b": "0 " * 7 + "."}, protocol=AB)
    sweep.append(
        Skipped([cell.id for cell in sweep.manifest().cells() if cell.task == "t8"], "known")
    )
    text = opening(report("--check"))
    assert "2 of 16 cells were skipped" in text and "biased upward" in text
    assert "Incomplete" not in text


def test_with_repeats_a_rate_and_its_tier_are_first_about_these_tasks(report, results):
    sketch(results, "s", {"a": "1111 " * 11, "b": "0000 " * 11})
    text = " ".join(report().split())
    assert "| 44/44 | 100% | 92% to 100% | 74.1% to 100% | reliable |" in text
    assert "**The tier of a on other tasks.**" in text


def test_a_small_p_is_written_plainly(report, results):
    sketch(results, "s", {"a": "1 " * 12, "b": "0 " * 12}, protocol=AB)
    for template in ("summary", "compare"):
        text = report(template)
        assert "p < 0.001" in text and "&lt;" not in text


def test_sampler_settings_that_matrix_replaced_are_named(report, results):
    asked = {"temperature": 0.55, "top_p": 1, "stream": True}
    outcome = Outcome(sampler={"temperature": 0, "top_p": 1.0}, asked=asked)
    fill(plan(results, "sent", [arm("a", ["t"])]), lambda *_: outcome)
    assert "It sent temperature=0.55. matrix replaced" in report()
    sketch(results, "plain", {"a": "1"})
    assert "matrix replaced" not in report()


def test_kinds_are_never_pooled_unseen(report, results):
    sketch(results, "s", {"a": "1 0", "b": "0 1"}, kinds={"t2": "prompt"})
    text = report()
    assert "### On prompt tasks" in text and "### On workspace tasks" in text
    assert "**Kinds together.**" in report("compare")


def test_weights_give_a_weighted_score_and_leave_the_rate_alone(user):
    tiny.task(user, "heavy", yaml="weight: 3\n")
    tiny.task(user, "light", yaml="weight: 0.5\n")
    user.write("battery/light/oracle/run.sh", "test -s other.txt\n")
    (user.folder / "battery/light/solution/done.txt").unlink()
    (user.folder / "battery/light/solution").rmdir()
    protocol = ("protocol.subject=solver", "protocol.baseline=greeter")
    arms = ("backend=sim", "model=solver,greeter", "client=loop", "task=heavy,light")
    user("run", *arms, *protocol, "protocol.primary=weighted_score")
    means = user.sql("SELECT arm, round(mean, 3) AS mean FROM estimate('weighted_score')")
    assert means == [{"arm": "solver", "mean": 0.857}, {"arm": "greeter", "mean": 0}]
    assert user.sql("SELECT rate FROM arms WHERE arm = 'solver'") == [{"rate": 0.5}]
    assert "|solver|0.86|" in user("report").stdout.replace(" ", "")


def test_the_folder_tag_is_shown_only_if_it_was_set(report, results):
    fill(plan(results, "plain", [arm("a", ["t"])]), lambda *_: Outcome())
    fill(plan(results, "tagged", [arm("a", ["t"], tag="x9")]), lambda *_: Outcome())
    assert "| Tag" not in report("--sweep", "plain")
    assert "| x9" in report("--sweep", "tagged")


def test_no_arm_is_advised_if_all_passed_everything(report, results):
    families = {"t1": "x", "t2": "y"}
    sketch(results, "level", {"a": "1 1", "b": "1 1"}, families=families)
    sketch(results, "apart", {"a": "1 1", "b": "1 0"}, families=families)
    assert "Which arm for which tasks" not in report("--sweep", "level")
    assert "Which arm for which tasks" in report("--sweep", "apart")
