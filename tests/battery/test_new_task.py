"""`matrix new task`, from the template."""

import pytest

from matrix.cli.scaffold import task
from matrix.util import paths


def test_a_new_task_passes_its_check_and_is_never_overwritten(user):
    user("new", "task", "mine")
    assert "hide_the_crash" in user("check", "mine").stdout
    prompt = user.write("battery/mine/prompt.md", "edited")
    assert "already exists" in user("new", "task", "mine", expect=2).stderr
    assert prompt.read_text() == "edited"
    assert "stands in for the built-in task" in user("new", "task", "fix_bug").stderr


def test_in_a_clone_a_new_task_is_not_taken_for_a_built_in_one(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(paths, "built_in", lambda name: (tmp_path / name).resolve())
    (tmp_path / "battery/mine").mkdir(parents=True)
    task.warn_if_built_in("mine")
    assert not caplog.records


@pytest.mark.parametrize("name", ["../out", "_kit", "a b", "", "core", "aider_polyglot"])
def test_bad_names_write_nothing(user, name):
    user("new", "task", name, expect=2)
    assert not list(user.folder.iterdir())
