"""The leaderboard, comparisons between sweeps, `--arms`, and the report on tasks."""

import random
import re

import msgspec
import pytest
from msgspec.structs import replace

from matrix.evidence.ledger import Regraded, Skipped
from matrix.evidence.sweep import MANIFESTS, read_attempt
from matrix.report.leaderboard import choose_task_sets
from matrix.types.protocol import Protocol
from matrix.types.record import Grade
from tests.synthetic import Outcome, arm, fill, plan, sketch

WINS, LOSES = " ".join("1" * 12), " ".join("0" * 12)


def flat(text):
    return " ".join(text.split())


def test_the_leaderboard_ranks_arms_of_all_sweeps_on_shared_tasks(report, results):
    sketch(results, "may", {"old": LOSES + " 1 1 1"})
    sketch(results, "june", {"new": WINS, "mid": WINS[:-1] + "0", "dead": "d"})
    text = flat(report("leaderboard"))
    assert "## 3 simulated arms on 12 tasks" in text
    assert text.index("| 1 | new@june") < text.index("| 2 | mid@june") < text.index("| 3 | old")
    assert "| 0/12 | 0% | 0% to 24.2% | behind |" in text
    assert "| behind, but could be chance |" in text
    assert "| model | new | mid | old |" in text and "| context |" not in text
    assert "| dead | june | no_tools |" in text
    assert "old" not in report("leaderboard", "june") + report("leaderboard", "--sweep", "june")
    assert "did you mean 'june'" in report("leaderboard", "jun", expect=2)


def test_a_task_that_changed_is_not_shared(report, results):
    sketch(results, "may", {"old": "1 0 0"})
    june = sketch(results, "june", {"new": "0 1 1"})
    manifest = june.folder / "manifest.json"
    manifest.write_text(manifest.read_text().replace("digest-of-t1", "edited"))
    text = flat(report("leaderboard"))
    assert "2 simulated arms on 2 tasks" in text and "The tasks are t2 and t3." in text


def with_mounts(sweep, digest):
    manifest = sweep.manifest()
    manifest.tasks["t1"].facts = replace(manifest.tasks["t1"].facts, mounts_digest=digest)
    sweep.save(manifest)


def regraded(sweep, digest):
    [cell] = [cell for cell in sweep.manifest().cells() if cell.task == "t1"]
    sweep.append(Regraded(sweep.standing()[cell.id].name, digest, Grade(True, 1.0)))


@pytest.mark.parametrize(
    ("change", "old", "new", "is_shared"),
    [
        (with_mounts, "one", "two", False),
        (with_mounts, "one", "one", True),
        (with_mounts, None, "two", True),
        (regraded, "digest-of-t1", "mended", False),
        (regraded, "mended", "mended", True),
    ],
)
def test_other_mounts_or_a_later_oracle_make_another_version(
    report, results, change, old, new, is_shared
):
    change(sketch(results, "may", {"a": "1 1 1"}), old)
    change(sketch(results, "june", {"a": "1 1 1"}), new)
    assert f"2 simulated arms on {2 + is_shared} tasks" in report("leaderboard")
    text = flat(report("compare", "may", "--sweep", "june", "--check", expect=int(not is_shared)))
    assert ("changed between the sweeps: t1." not in text) == is_shared
    assert f"{2 + is_shared} tasks" in text and f"{3 - is_shared} tasks" not in text


def test_unknown_mounts_join_no_two_known_contents(report, results):
    for name, digest in [("april", None), ("may", "one"), ("june", "two")]:
        with_mounts(sketch(results, name, {"a": "1 1 1"}), digest)
    boards = re.findall(r"## (\d) simulated arms? on (\d)", report("leaderboard"))
    assert boards == [("3", "2")]
    assert "2 simulated arms on 3 tasks" in report("leaderboard", "april", "june")


def test_simulated_arms_are_never_ranked_with_real_ones(report, results):
    sketch(results, "demo", {"solver": "1 1"})
    real = plan(results, "real", [arm("qwen", ["t1", "t2"], simulated=False)])
    fill(real, lambda *_: Outcome("failed"))
    _, real_board, simulated_board, _ = report("leaderboard").split("\n## ")
    assert simulated_board.startswith("1 simulated arm on 2 tasks\n\n> **Simulated.**")
    assert "qwen" in real_board and "Simulated" not in real_board and "qwen" not in simulated_board


def test_one_short_sweep_does_not_shrink_the_main_board():
    core, smoke = frozenset("abcdefghij"), frozenset("a")
    assert choose_task_sets({1: core, 2: core, 3: smoke}) == [core, smoke]


@pytest.mark.parametrize("seed", range(40))
def test_every_arm_is_on_a_board_with_half_of_its_tasks(seed):
    draw = random.Random(seed)
    scored = {n: frozenset(draw.sample("abcdefgh", draw.randint(1, 8))) for n in range(seed % 7)}
    chosen = choose_task_sets(scored)
    for own in scored.values():
        assert any(own >= tasks and 2 * len(tasks) >= len(own) for tasks in chosen)
    if scored and (shared := frozenset.intersection(*scored.values())):
        assert shared in chosen


def test_any_arm_compares_with_any_arm_of_another_sweep(report, results):
    sketch(results, "may", {"a": WINS, "b": LOSES})
    sketch(results, "june", {"c": WINS, "d": "1 " + LOSES[2:]})
    text = report("compare", "b@may", "c")
    assert text.startswith("# b@may against c@june") and "Left out" not in text
    assert report("compare", "a@may", "b@may").startswith("# a against b, in may")
    assert "c@june is ahead of b@may on these tasks, by more than chance" in text
    best = report("compare", "may", "june")
    assert "The best arm of each" in best and "c@june and a@may are level" in best
    assert "With 4 pairs to choose from" in best
    assert "did you mean 'may'" in report("compare", "b@mayy", "c", expect=2)


def test_two_models_are_paired_client_by_client(report, results):
    for name, model in [("may", "old"), ("june", "new")]:
        arms = [arm(f"{model}/{c}", ["t1"], model=model, client=c) for c in ("pi", "goose")]
        fill(plan(results, name, arms), lambda *_: Outcome())
    text = report("compare", "new@june", "old@may")
    assert "## new/pi against old/pi" in text and "## new/goose against old/goose" in text


@pytest.mark.parametrize("template", ["summary", "compare", "leaderboard", "tasks", "clients"])
def test_arms_picks_arms_and_says_so(report, results, template):
    sketch(results, "s", {"ace": "11 11", "bob": "10 00", "cyd": "00 0i"})
    text = report(template, "--arms", "ace, bob")
    assert "`--arms` leaves out 1 arm of the sweep s" in text
    assert "cyd" not in text and "bob" in text and "Incomplete" not in text
    assert "cyd" in report("summary")
    assert "did you mean 'ace'" in report(template, "--arms", "acee", expect=2)


def test_picking_arms_cannot_make_a_lead_significant(report, results):
    seven = {"a": "1 " * 7, "b": "0 " * 7}
    sketch(results, "two", seven)
    assert "by more than chance" in report()
    sketch(results, "four", seven | {"c": "0 " * 7, "d": "0 " * 7})
    for template in ("summary", "compare"):
        assert "but that could be chance" in report(template, "--arms", "a,b")
    assert "| behind |" in flat(report("leaderboard", "two"))
    assert "behind, but could be chance" in report("leaderboard", "four", "--arms", "a,b")
    sketch(results, "later", dict.fromkeys("abcd", "0 " * 7))
    assert "but that could be chance" in report("compare", "four", "later", "--arms", "a")


def test_picking_arms_cannot_make_routing_advice_significant(report, results, user):
    families = {f"t{n}": "few" if n <= 7 else "many" for n in range(1, 16)}
    two = {"a": "0 " * 7 + "1 " * 8, "b": "1 " * 7 + "0 " * 8}
    query = "FROM routing WHERE sweep = $sweep AND family = 'few'"
    user.write("reports/best.md.j2", f'{{{{ sql("{query}")[0].best or "nobody" }}}}')
    sketch(results, "two", two, families=families)
    assert report("best") == "b\n"
    sketch(results, "four", two | dict.fromkeys("cd", "0 " * 15), families=families)
    assert report("best", "--arms", "a,b") == "nobody\n"


def test_a_protocol_is_shown_only_with_all_its_arms(report, results):
    protocol = Protocol(subject="a", baseline="b")
    sketch(results, "s", {"a": WINS, "b": LOSES, "c": LOSES}, protocol=protocol)
    assert "SUPPORTED" in report("--arms", "a,b", "--check")
    assert "SUPPORTED" not in report("--arms", "a,c", "--check", expect=1)


def test_the_reason_for_skipping_cells_names_no_arm_that_is_left_out(report, results, user):
    sweep = sketch(results, "s", {"ace": WINS, "bob": LOSES, "hidden": WINS, "cut": "1 . ."})
    cells = [cell.id for cell in sweep.manifest().cells() if cell.id not in sweep.standing()]
    sweep.append(Skipped(cells, "hidden is the best arm"))
    for name, arms in (("all", "ace,hidden,cut,bob"), ("some", "ace,cut")):
        report("--arms", arms, "-o", f"{name}.html")
    assert "hidden is the best arm" in (user.folder / "all.html").read_text()
    assert "hidden is the best arm" not in (user.folder / "some.html").read_text()


def test_the_report_on_tasks(report, results):
    sketch(results, "s", {"a": "11 11 00 10 11 00", "b": "00 11 00 01 .. 0i"})
    text = flat(report("tasks"))
    assert (
        "6 tasks, 1 tells the arms apart.** Nobody passed 2 tasks. Everybody passed 1 task." in text
    )
    assert "| t1 | 2/4 | 100% | a | 0% | b |" in text
    assert "everybody passed t2." in text and "only sometimes t4." in text
    assert "cannot be judged yet t5." in text and "1 task cannot be judged yet." in text


def test_a_disqualified_arm_does_not_leave_every_task_unjudged(report, results):
    sketch(results, "s", {"a": "1 0", "b": "1 0", "c": "d d"})
    assert "Nobody passed 1 task. Everybody passed 1 task." in flat(report("tasks"))
    sketch(results, "none", {"a": "d", "b": "."})
    assert "No task can be judged yet" in report("tasks")


def test_a_left_out_arm_is_in_no_command_or_protocol(report, results):
    protocol = Protocol(subject="secret", baseline="b", question="Is secret better?")
    sweep = sketch(results, "s", {"secret": "1 1", "b": "0 1", "c": "0 0"}, protocol=protocol)
    manifest = sweep.folder / "manifest.json"
    manifest.write_text(manifest.read_text().replace("matrix run", "matrix run model=secret,b,c"))
    assert "model=secret,b,c" in report()
    assert "secret" not in report("--arms", "b,c")


def test_a_left_out_arm_is_in_no_reason_for_a_skip(report, results):
    sweep = sketch(results, "s", {"winner": "1 1", "b": "0 .", "c": "0 0"})
    unrun = [cell.id for cell in sweep.manifest().cells() if cell.id not in sweep.standing()]
    sweep.append(Skipped(unrun, "winner is the best"))
    assert "winner is the best" in flat(report())
    assert "winner" not in report("--arms", "b,c")


def test_names_with_commas_at_signs_and_markup(report, results):
    odd = "x,y @may | <b>*z*"
    sketch(results, "may", {odd: "1 0", "b": "0 0"})
    sketch(results, "june", {odd: "1 1", "b": "0 0"})
    text = flat(report("leaderboard", "--arms", f"{odd}@may", "--arms", "b@june"))
    assert "2 simulated arms on 2" in text and r"| x,y @may \| &lt;b&gt;\*z\*@may |" in text
    assert "is 100% against 50%" in report("compare", odd, f"{odd}@may")


@pytest.mark.parametrize("words", [[], ["--arms", "a"], ["--html"]])
def test_the_leaderboard_names_a_damaged_sweep_and_ranks_the_rest(report, results, words):
    sketch(results, "may", {"a": "1", "b": "0"})
    torn = sketch(results, "torn", {"a": "1"})
    for name in MANIFESTS:
        (torn.folder / name).write_text("{")
    text = report("leaderboard", *words)
    assert "and so left out: torn" in text and "on 1 task" in text


def test_the_leaderboard_says_what_makes_arms_unlike(report, results):
    sketch(results, "may", {"a": "1 0"})
    for file in sketch(results, "june", {"b": "1 1 1"}).folder.glob("cells/*/cell.json"):
        attempt = replace(read_attempt(file.parent), network="public", time_multiplier=3)
        file.write_bytes(msgspec.json.encode(attempt))
    text = flat(report("leaderboard"))
    assert "| network: public, time limits multiplied by 3 |" in text
    assert "**Different networks.**" in text and "**Different time limits.**" in text
    assert "leaves out 1 task on which only some" in text


def test_a_later_table_repeats_only_the_best_arms(report, results):
    sketch(results, "many", {f"m{n}": "1 1 1" for n in range(25)})
    sketch(results, "short", {"last": "0"})
    _, main, short, _ = report("leaderboard").split("\n## ")
    assert main.count("@many ") == 25 and short.count("@many ") == 20
    assert short.startswith("26 simulated arms on 1 task") and "| 26 | last@short |" in flat(short)


def test_the_counts_in_the_opening_lead_to_their_arms_cells(report, results):
    sketch(results, "s", {"a": "1 1 0", "b": "1 0 0"})
    links = re.findall(r'arm=(\w)">(\d of 3 cells)</a>', report("--html"))
    assert links == [("a", "2 of 3 cells"), ("b", "1 of 3 cells")]
