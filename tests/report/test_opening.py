"""The first lines of a report: their words, and that nothing on the page contradicts them."""

import random
import re
from hashlib import md5

import pytest
from msgspec.structs import replace

from matrix import database
from matrix.cli.run_sweep import run_and_summarise
from matrix.evidence.ledger import Frozen, Skipped
from matrix.evidence.sweep import Sweep
from matrix.report.render import Report
from matrix.types.protocol import Comparison, Protocol
from tests.synthetic import MARKS, Outcome, arm, fill, plan, sketch

AB = Protocol(subject="a", baseline="b")
GREATER = replace(AB, rule="greater")
SHOWN, CHANCE = "on these tasks, by more than chance.**", "could be chance.**"

CASES = {
    "winner": (None, ["1 " * 6, "0 " * 6], f"**a is ahead {SHOWN} a passed 6 of 6 cells (100%)"),
    "too few tasks": (
        None,
        ["1 1 1 1 1 0", "0 " * 6],
        f"{CHANCE} a passed 5 of 6 cells (83.3%). Next is b, with 0 of 6 cells (0%). "
        "If the gap is real, about 5 more tasks would probably settle it.",
    ),
    "picked after the fact": (None, ["1 " * 6, "0 " * 6, "0 " * 6], f"but that {CHANCE}"),
    "repeats": (None, ["1111 1111", "0000 0000"], "on other tasks like these is not shown."),
    "level": (None, ["1 1 1", "1 1 1", "0 1 0"], "**a and b are level at the top on these tasks."),
    "one rival beaten": (None, ["111 111", "111 111", "000 000"], "over c is more than chance."),
    "an arm refused": (None, ["1 " * 6, "0 " * 6, "d " * 6], "so far, but cells are missing.**"),
    "partial arm": (None, ["1 0 0", "1 1 -"], "b passed more where both ran, but lacks some"),
    "no passes": (None, ["0 0", "0 0"], "**No arm is ahead.** None passed any task."),
    "unranked": (None, ["1 .", "i 1"], "**No verdict.** No arm has a result on every task"),
    "out of budget": (None, ["1 1 .", "0 1 ."], "After 2 cells each, a passed the most (2). That"),
    "unscored": (None, [". .", ". ."], "**No verdict yet.**"),
    "one arm": (None, ["1 0"], "(50%).** Its true rate is probably 9.5% to 90.5% on tasks like"),
    "one arm, cells missing": (
        None,
        ["1 1 1 1 i i i i i i"],
        "**a passed 4 of 10 cells, with no verdict on 6 of them.** Over all of them, its rate "
        "could be anything from 40% to 100%.",
    ),
    "level only where both ran": (
        None,
        ["1 1 1 1 i i i i i i", "1 1 1 1 1 0 0 0 0 0"],
        "**Who is ahead is not known yet, because cells are missing.**",
    ),
    "ahead by its missing cells": (
        None,
        ["1i 1i", "11 10"],
        "so far, but cells are missing.** a passed 2 of 2 cells (100%, leaving out 2 missing",
    ),
    "ahead despite a missing cell": (None, ["1i 11 11", "00 10 10"], "leaving out 1 missing cell"),
    "null, cells missing": (
        AB,
        ["1 1 i i", "1 0 1 1"],
        "**a is ahead of b so far.** The pass rate of a is 100% against 50% for b, on 2 tasks, "
        "leaving out 2 missing cells. That is not a result yet.",
    ),
    "greater, however a cell goes": (GREATER, ["1 1 1 1 1 i", "0 " * 6], f"but that {CHANCE}"),
    "greater": (GREATER, ["1 1 1", "0 0 0"], "**SUPPORTED.** That means only that a is ahead:"),
    "null": (AB, ["1 1 1", "0 0 0"], "a is not shown to be better on tasks like these (p = 0.25)"),
    "these tasks": (
        replace(AB, scope="these_tasks"),
        ["111 111", "000 000"],
        "a is shown to be better on these very tasks",
    ),
    "no worse": (
        replace(AB, margin=-0.2),
        ["1 " * 20, "1 " * 20],
        "a is shown to be at most 20 points behind",
    ),
}


def opening(text):
    return text.partition("\n## ")[0]


@pytest.mark.parametrize("case", CASES)
def test_the_words(report, results, case):
    protocol, marks, words = CASES[case]
    sketch(results, "s", dict(zip("abc", marks, strict=False)), protocol=protocol)
    assert words in opening(report("tags"))


def test_every_report_and_the_run_open_alike(report, results, capsys):
    kinds = dict.fromkeys(["t1", "t2", "t3"], "conversation")
    options = {"protocol": GREATER, "kinds": kinds, "families": dict.fromkeys(kinds, "shop")}
    sweep = sketch(results, "s", {"a": "1 1 1", "b": "0 0 0"}, **options)
    headline = "a is ahead of b on these tasks, but that could be chance."
    for template in ("summary", "compare", "variance", "clients", "tags", "conversation"):
        text = report(template)
        assert f"**{headline}**" in opening(text) and text.count("An *arm* is") == 1

    async def nothing():
        pass

    run_and_summarise(nothing(), sweep)
    assert headline in capsys.readouterr().out


def test_the_arm_that_passed_nothing_is_not_recommended_for_its_speed(report, results):
    arms = [arm(name, list("vwxyz"), 3) for name in "ab"]
    sweep = plan(results, "s", arms, protocol=replace(AB, tiebreak=("wall_s",)))
    fill(sweep, lambda arm, _: Outcome() if arm.name == "a" else Outcome("failed", wall_s=1))
    text = report()
    assert f"**a is ahead of b {SHOWN}" in text and "**NULL.**" in text
    assert "recommends" not in text and "No tie-breaker applies" in text


def test_the_title_asks_only_what_the_rule_answers(report, results):
    sketch(results, "s", {"a": "1", "b": "0"}, protocol=GREATER)
    assert report().startswith("# Is a ahead of b?")


def test_a_subject_that_stopped_without_a_win_is_not_called_as_good(report, results):
    sweep = plan(results, "s", [arm(name, list(map(str, range(40)))) for name in "ab"])
    sweep.append(Frozen(replace(AB, stop_early=True), "1", stop_test="group_sequential"))
    order = sorted(map(str, range(40)), key=lambda task: md5(f"0/{task}".encode()).digest())
    results_by_task = dict(zip(order, ["01"] * 4 + ["11"] * 16, strict=False))
    fill(sweep, lambda arm, cell: MARKS[results_by_task.get(cell.task, "..")[arm.name == "b"]])
    rest = [cell.id for cell in sweep.manifest().cells() if cell.task not in results_by_task]
    sweep.append(Skipped(rest, "a against b is NULL"))
    head = opening(report())
    assert f"**b is ahead of a on the tasks that both ran, but that {CHANCE}" in head
    assert "**NULL.**" in head and "Nor is it shown to be as good" in head
    assert "more tasks would probably settle it" in head and "level" not in head


def test_a_race_names_no_leader_until_it_is_won(report, results):
    race = Protocol(find_best=True)
    sketch(results, "open", {"a": ". . .", "b": "1 1 ."}, protocol=race)
    head = opening(report("--check", expect=1))
    assert "**The best arm is not known yet.** a and b are still in the race" in head
    sweep = sketch(results, "won", {"a": "1 1 0", "b": "1 0 1"}, protocol=race)
    text = report("--check")
    assert "or within 5 points of it.**" in text and "Another arm may be as good" in text
    assert "Against the best" not in text
    sweep.append(Frozen(replace(race, within=0.5), "2"))
    report("--check", expect=1)


def test_the_demo_is_large_enough_to_show_a_winner(user):
    printed = user("run", "experiment=demo", "client=loop").stdout
    assert "solver is ahead on these tasks, by more than chance." in printed


def random_sweep(chance, results, name):
    tasks, repeats = chance.choice([2, 5, 9, 14]), chance.choice([1, 1, 3])
    faults = chance.choice([0, 0, 0.04])
    rates = {arm: chance.choice([0, 0.1, 0.5, 0.9, 1]) for arm in "abc"[: chance.choice([2, 3])]}

    def mark(rate):
        return "i" if chance.random() < faults else "01"[chance.random() < rate]

    marks = {
        arm: " ".join("".join(mark(rate) for _ in range(repeats)) for _ in range(tasks))
        for arm, rate in rates.items()
    }
    protocol = replace(
        AB,
        rule=chance.choice(["significant", "significant", "greater"]),
        scope=chance.choice(["similar_tasks", "these_tasks"]),
        margin=chance.choice([0, 0, 0, 0.2, -0.2]),
        comparisons=chance.choice([(), (Comparison("c", "b"),)]) if "c" in rates else (),
    )
    protocol = chance.choice([None, protocol])
    sketch(results, name, marks, protocol=protocol)
    return protocol


def table(text, first_column):
    lines = re.search(rf"^\| +{first_column} .*\n(\|.*\n)+", text, re.MULTILINE)[0].splitlines()
    header, _, *rows = ([cell.strip(" *") for cell in line.split("|")[1:-1]] for line in lines)
    return [dict(zip(header, row, strict=True)) for row in rows]


def check_leads(text, head):
    """Check the first lines of a page without a protocol against its table of arms."""
    if "**No " in head and "so far" not in head:
        return
    best, *others = table(text, "Rank")
    standings = {row["Arm"]: row["Against the best"] for row in others}
    all_behind = set(standings.values()) <= {"behind", "behind on these tasks"}
    assert (f"**{best['Arm']} is ahead {SHOWN}" in head) == all_behind
    assert ("could be chance" in head) == ("behind, but could be chance" in standings.values())
    assert ("should hold" in head) == ("behind" in standings.values())
    assert ("is not shown" in head) == ("behind on these tasks" in standings.values())
    if "could be chance" in head:
        assert "more task" in head
    for row in others:
        if row["Rank"].isdigit() and standings[row["Arm"]] != "depends on missing cells":
            assert (standings[row["Arm"]] == "level") == (row["Rate"] == best["Rate"])


def check_verdicts(text, head, protocol):
    """Check the first lines of a page with a protocol against its table of verdicts."""
    assert "Against the best" not in text
    told = re.findall(r"^\*\*(.*)\n\nThe protocol's verdict is \*\*(\w+)\.\*\*", head, re.MULTILINE)
    for (lead, verdict), row in zip(told, table(text, "Subject"), strict=True):
        assert verdict == row["Verdict"]
        sign, subject = row["Difference"][0], row["Subject"]
        who = {"+": f"{subject} is ahead of b", "-": f"b is ahead of {subject}"}
        assert lead.startswith(who.get(sign, f"{subject} and b are level"))
        if verdict == "WITHHELD":
            assert "so far" in lead
        elif protocol.rule == "significant":
            decided = verdict != "NULL"
            assert decided == (float(row.get("p (Holm)", row["p"]).lstrip("< ")) < 0.05)
            if decided:
                low, high = map(float, row["95% interval"].split(" to "))
                margin = 100 * protocol.margin
                assert low >= margin if verdict == "SUPPORTED" else high <= -abs(margin)
            if not protocol.margin:
                assert SHOWN in lead if decided else "should hold" not in lead
                assert decided or SHOWN not in lead or "is not shown" in lead


@pytest.mark.parametrize("seed", range(2))
def test_no_two_statements_on_a_page_disagree(results, seed):
    chance = random.Random(seed)
    protocols = {f"s{n}": random_sweep(chance, results, f"s{n}") for n in range(12)}
    with database.connect(results) as db:
        for name, protocol in protocols.items():
            text = Report(db, Sweep(results / name)).render("summary")
            print(text)
            assert not re.search(r"\bties?\b|\bNone\b(?! passed)", text)
            if protocol:
                check_verdicts(text, opening(text), protocol)
            else:
                check_leads(text, opening(text))
