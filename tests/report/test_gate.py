"""`report --check` as a gate for CI: a lowest pass rate, and no regression."""

import pytest

from matrix.cli import main
from matrix.evidence.sweep import MANIFESTS
from matrix.types.protocol import Protocol
from tests.synthetic import Outcome, arm, fill, plan, sketch


@pytest.fixture
def check(tmp_path, monkeypatch, capsys, caplog):
    monkeypatch.chdir(tmp_path)

    def run(words):
        status = main(["report", *words.split()])
        return status, capsys.readouterr().err + caplog.text

    return run


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("--check --min-rate 0.5", 0, "Check passed"),
        ("--min-rate 75%", 1, "b is not known to reach 75%: it has 50% so far, and 1 cell without"),
        ("--min-rate 3/4 --arms a", 0, "Check passed"),
        ("--min-rate 0.76 --arms a", 1, "a passed 75%, which is under 76%"),
        ("--min-rate 80", 2, "--min-rate=80 is no pass rate"),
        ("--check", 1, "Give --min-rate"),
        ("--max-drop 0", 2, "--max-drop is for a comparison"),
    ],
)
def test_min_rate(check, results, words, status, message):
    sketch(results, "s", {"a": "1 1 1 0", "b": "1 1 i 0"})
    got, printed = check(words)
    assert (got, message in printed) == (status, True), printed


@pytest.mark.parametrize(
    ("new", "words", "status", "message"),
    [
        ("1" * 20, "", 0, "Check passed"),
        ("1" * 18 + "00", "", 0, "Check passed"),
        ("1" * 19 + "0", "--max-drop 0", 1, "(95% against 100%), by more than --max-drop"),
        ("1" * 17 + "000", "", 1, "--max-drop allows (10 points)"),
        (
            "1" * 13 + "0" * 7,
            "--max-drop 1",
            1,
            "a@new is worse than a@old (65% against 100%), by more than chance",
        ),
        ("1" * 19 + "i", "", 1, "a@new has 1 cell without a verdict"),
        ("1" * 2, "", 1, "a@new has no result on 18 tasks of a@old"),
        ("-" * 20 + "1", "", 1, "no scored task in common"),
        ("1" * 19 + "0", "--min-rate 1", 1, "a passed 95%"),
        ("1" * 20, "--metric wall_s", 0, "Check passed"),
        ("1" * 20, "--metric wall_s --max-drop 5%", 2, "not wall_s"),
    ],
)
def test_no_regression(check, results, new, words, status, message):
    sketch(results, "old", {"a": "1 " * 20})
    sketch(results, "new", {"a": " ".join(new)})
    got, printed = check(f"compare old --check {words}")
    assert (got, message in printed) == (status, True), printed


def test_a_changed_task_cannot_hide_a_regression(check, results):
    sketch(results, "old", {"a": "1 1"})
    manifest = sketch(results, "new", {"a": "1 0"}).folder / "manifest.json"
    manifest.write_text(manifest.read_text().replace("digest-of-t2", "edited"))
    status, printed = check("compare old --check")
    assert status == 1 and "no result on 1 task of a@old (t2)" in printed


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ({"a": "1", "b": "1"}, {"a": "1"}, "new lacks arms that old has: b"),
        ({"a": "1"}, {"a": "1", "b": "."}, "b@new has 1 cell without a verdict"),
    ],
)
def test_every_arm_of_a_sweep_counts_unless_arms_are_picked(check, results, old, new, message):
    sketch(results, "old", old)
    sketch(results, "new", new)
    assert check("compare old --check --arms a")[0] == check("compare a a@old --check")[0] == 0
    status, printed = check("compare old --check")
    assert status == 1 and message in printed


def test_the_baselines_missing_cells_cannot_hide_a_regression(check, results):
    sketch(results, "old", {"a": "1 1 i i"})
    sketch(results, "same", {"a": "1 1 1 1"})
    assert check("compare old --check")[0] == 0
    sketch(results, "new", {"a": "1 1 0 0"})
    status, printed = check("compare old --check")
    assert status == 1 and "2 cells without a verdict could hide a drop" in printed


def test_a_missing_cell_does_not_excuse_a_slower_arm(check, results):
    arms = [arm("a", [f"t{n}" for n in range(9)])]
    fill(plan(results, "old", arms), lambda _, cell: cell.task != "t0" and Outcome(wall_s=1))
    fill(plan(results, "new", arms), lambda *_: Outcome(wall_s=9))
    status, printed = check("compare old --check --metric wall_s")
    assert status == 1 and "(9.0 s against 1.0 s), by more than chance" in printed


def test_a_simulated_arm_does_not_pass_for_a_real_one(check, results):
    fill(plan(results, "old", [arm("a", ["t1"], simulated=False)]), lambda *_: Outcome())
    sketch(results, "new", {"a": "1"})
    status, printed = check("compare old --check")
    assert status == 1 and "the other is simulated" in printed


def test_a_baseline_that_is_the_later_sweep_is_refused(check, results):
    sketch(results, "branch", {"a": "0"})
    sketch(results, "main", {"a": "1"})
    status, printed = check("compare main --sweep branch --check")
    assert status == 2 and "main is later than branch" in printed
    assert check("compare a@branch a@main --check")[0] == 1
    status, printed = check("compare main branch --check")
    assert (status, "say which is the baseline" in printed) == (2, True)


def test_min_rate_adds_to_the_protocol_and_spares_a_named_baseline(check, results):
    sketch(results, "s", {"a": "1 1", "b": "0 0"}, protocol=Protocol(subject="a", baseline="b"))
    assert check("--min-rate 0")[0] == check("compare a b --check --min-rate 1")[0] == 0
    status, printed = check("--check --min-rate 0")
    assert status == 1 and "a against b is NULL" in printed


def test_an_earlier_sweep_does_not_pass_for_a_damaged_one(check, results):
    sketch(results, "old", {"a": "1"})
    torn = sketch(results, "torn", {"a": "0"})
    for name in MANIFESTS:
        (torn.folder / name).write_text("{")
    assert check("--min-rate 1 --sweep old")[0] == 0
    assert check("leaderboard --min-rate 1")[0] == 1
    status, printed = check("--min-rate 1")
    assert status == 1 and "torn may be the latest" in printed


def test_the_command_that_is_advised_for_a_regression_works(check, results, capsys):
    sketch(results, "OLD", {"a": "1 1"})
    sketch(results, "NEW", {"a": "1 0"})
    advised = check("--max-drop 0")[1].partition("matrix report ")[2]
    status, printed = check(advised)
    assert status == 1 and "a@NEW is worse than a@OLD" in printed
    with pytest.raises(SystemExit):
        main(["report", "--help"])
    assert advised.partition(" --check")[0] in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("name", "source", "words", "message"),
    [
        ("mine", "{{ pairs() }}", "old --sweep new --check", "a@new is worse than a@old"),
        ("compare", "Mine.", "old --sweep new --check", "a@new is worse than a@old"),
        ("mine", "{{ sweeps }}", "old new --min-rate 1", "a passed 50%"),
        ("leaderboard", "Mine.", "new old --sweep old --min-rate 1", "a passed 50%"),
    ],
)
def test_a_users_template_is_checked_like_a_built_in(
    check, results, user, name, source, words, message
):
    sketch(results, "old", {"a": "1 1"})
    sketch(results, "new", {"a": "1 0"})
    sketch(results, "latest", {"a": "1 1"})
    user.write(f"reports/{name}.md.j2", source)
    status, printed = check(f"{name} {words}")
    assert status == 1 and message in printed
