"""A task's name in place of a cell's id, as a reader of the report's table has it."""

from tests.synthetic import Outcome, arm, fill, plan, sketch


def test_a_task_names_its_cell_in_the_latest_sweep(user):
    sketch(user.folder / "results", "earlier", {"a": "1 1"})
    sweep = sketch(user.folder / "results", "later", {"a": "1 0"})
    [cell] = [cell.id for cell in sweep.manifest().cells() if cell.task == "t2"]
    assert user("show", "t2").stdout == user("show", cell).stdout
    assert "unknown cell 't3'" in user("show", "t3", expect=2).stderr


def test_several_cells_are_listed_with_the_failed_ones_first(user):
    sweep = sketch(user.folder / "results", "s", {"a": "1" * 21, "b": ".0"})
    [failed] = [stored.cell for stored in sweep.stored() if stored.status == "failed"]
    for command in ("show", "shell"):
        first, _, _, top, *_, last = user(command, "t1", expect=2).stderr.splitlines()
        assert "t1 has 23 cells in the sweep s" in first
        assert (top.split(), last) == ([failed, "b", "2", "failed"], "and 3 more")


def test_a_name_that_could_be_an_id_is_taken_as_one(user):
    fill(plan(user.folder / "results", "s", [arm("a", ["decade"])]), lambda *_: Outcome())
    assert "unknown cell 'decade'" in user("show", "decade", expect=2).stderr
