"""A sweep that grows after results were seen keeps the verdict that it had."""

from msgspec.structs import replace

from matrix import database
from matrix.report.gate import _check_protocol
from matrix.runner import reconcile
from matrix.types.protocol import Protocol
from tests.synthetic import MARKS, arm, fill, plan

AB = Protocol(subject="a", baseline="b", scope="these_tasks")
VERDICTS = "SELECT amendment, subject, verdict, missing FROM verdicts"


def go_on(sweep, arms, protocol=None, *, run=True):
    """As `matrix run` does. The model `a` always passes, and the others never do."""
    manifest = replace(sweep.manifest(), arms=arms)
    reconcile.compare_and_save(sweep, manifest, {}, [], rerun=False)
    reconcile.freeze_protocol(sweep, manifest, protocol)
    done = sweep.standing()
    if run:
        mark = {arm.id: MARKS["1" if arm.settings.model == "a" else "0"] for arm in arms}
        fill(sweep, lambda arm, cell: cell.id not in done and mark[arm.id])


def both(repeats, tasks=("t",)):
    return [arm(name, tasks, repeats) for name in "ab"]


def values(rows):
    return [tuple(row.values()) for row in rows]


def test_more_repeats_cannot_rescue_a_verdict(tmp_path, sql):
    sweep = plan(tmp_path, "s", both(1))
    go_on(sweep, both(1), AB, run=False)
    for repeats in (2, 10, 10):
        go_on(sweep, both(repeats))
    assert values(sql(VERDICTS)) == [(0, "a", "NULL", 0), (1, "a", "SUPPORTED", 0)]
    assert values(sql("SELECT changes FROM protocols")) == [([],), (["repeats added: 16 cells"],)]
    with database.connect(tmp_path) as db:
        assert list(_check_protocol(db, "s")) == ["a against b is NULL"]


def test_more_arms_add_no_comparison_to_the_original(tmp_path, sql):
    def under(*clients):
        return [
            arm(f"{m}/{c}", list("uvwxyz"), params={"model": m, "client": c}, model=m, client=c)
            for c in clients
            for m in "ab"
        ]

    sweep = plan(tmp_path, "s", under("pi"))
    go_on(sweep, under("pi"), AB)
    go_on(sweep, under("pi", "goose"))
    assert values(sql(VERDICTS)) == [
        (0, "a/pi", "SUPPORTED", 0),
        (1, "a/pi", "NULL", 0),
        (1, "a/goose", "NULL", 0),
    ]
    assert sql("FROM protocols")[1]["changes"] == ["arms added: 2"]


def test_repeats_that_are_still_to_run_do_not_reopen_a_sequential_verdict(tmp_path, sql):
    tasks = [f"t{n}" for n in range(10)]
    sweep = plan(tmp_path, "s", both(1, tasks))
    go_on(sweep, both(1, tasks), Protocol(subject="a", baseline="b", stop_early=True))
    go_on(sweep, both(2, tasks), run=False)
    assert values(sql(VERDICTS)) == [(0, "a", "SUPPORTED", 0), (1, "a", "WITHHELD", 20)]
