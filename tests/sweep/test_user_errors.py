"""Mistakes that users make get an answer that names the cause, and change nothing."""

import asyncio
import re
import shlex

import pytest

from matrix import BadInput, unknown
from matrix.cli.run_sweep import run_and_summarise
from matrix.plan.plan import make_plan
from tests import tiny
from tests.synthetic import sketch

RUN = ("run", "backend=sim", "client=loop")


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("slover", "; did you mean 'solver'? Choices: flaky, qwen3-coder:30b, solver."),
        ("qwen", "; did you mean 'qwen3-coder:30b'? Choices: flaky, qwen3-coder:30b, solver."),
        ("zzz", ". Choices: flaky, qwen3-coder:30b, solver."),
        ("solver, flaky", "; in a file, several go in brackets: [solver, flaky]"),
    ],
)
def test_only_a_near_name_is_suggested(name, ending):
    error = unknown("model", name, ["solver", "flaky", "qwen3-coder:30b"])
    assert str(error) == f"unknown model {name!r}{ending}"


@pytest.mark.parametrize("file", ["conf/config", "conf/model/solver", "battery/touch/task"])
def test_settings_in_a_yml_file_are_not_ignored(user, file):
    task = tiny.task(user)
    (user.folder / f"{file}.yaml").unlink(missing_ok=True)
    user.write(f"{file}.yml", "limits: {wall_s: 5}\n")
    output = user(*RUN, "model=solver", task, "--plan", expect=2).stderr
    assert f"{file}.yml would not be read; rename it" in output


def test_a_task_with_a_misnamed_prompt_is_told_what_it_lacks(user):
    user.write("battery/mine/prompt.txt", "Do it.")
    user.write("battery/mine/oracle/run.sh", "false")
    assert "mine/prompt.md" in user("check", "mine", expect=2).stderr


def test_mistakes_in_a_value(user):
    assert "no space" in user(*RUN, "model=solver,", "flaky", expect=2).stderr
    output = user(*RUN, "model=solver", "repeats=0", expect=2).stderr
    assert output == "matrix: repeats must be a whole number >= 1\n"


def test_help_is_a_command_too(user):
    assert user("help").stdout == user("--help").stdout
    assert user("help", "run").stdout == user("run", "--help").stdout


def test_a_file_is_not_given_another_format_than_its_name_says(user):
    user(*RUN, "model=solver", tiny.task(user), "sweep=night")
    notes = user.write("notes.md", "mine")
    assert "must end in one of .zip" in user("export", "-o", "notes.md", expect=2).stderr
    assert notes.read_text() == "mine"
    assert "Markdown or HTML" in user("report", "-o", "r.pdf", expect=2).stderr
    assert "type --sweep night" in user("report", "night", expect=2).stderr


def test_the_advice_to_grade_again_leaves_other_sweeps_alone(user):
    task = tiny.task(user)
    for name in ("old", "new"):
        user(*RUN, "model=solver", task, f"sweep={name}")
    oracle = user.folder / "battery/touch/oracle/run.sh"
    oracle.write_text(f"# mended\n{oracle.read_text()}")
    advice = user("resume", "new", expect=2).stderr.rpartition(": matrix ")[2]
    output = user(*shlex.split(advice)).stdout
    assert "new: 1 cell graded again" in output and "old" not in output


def test_resume_names_an_older_sweep_that_is_unfinished(user):
    task = tiny.task(user)
    for name in ("done", "cut", "last"):
        user(*RUN, "model=solver", task, "repeats=2", f"sweep={name}")
    lost = next(user.folder.glob("results/cut/cells/*"))
    lost.rename(user.folder / "lost")
    notes = [line for line in user("resume").stderr.splitlines() if "Another" in line]
    assert notes == ["Another sweep has 1 cell left: matrix resume cut"]


def test_a_plan_says_what_it_adds_to_its_sweep(user):
    sweep = (*RUN, tiny.task(user), "sweep=s")
    user(*sweep, "model=solver")
    assert "1 cell already; this adds nothing." in user(*sweep, "model=solver", "--plan").stderr
    output = user(*sweep, "model=solver,flaky", "repeats=2", "--plan").stderr
    assert "this adds 1 arm and 3 cells." in output


@pytest.mark.parametrize("text", ["", "# to do\n", "ids:\n", "ids: []\nmypy: true\n"])
def test_an_empty_suite_is_not_the_whole_battery(user, monkeypatch, text):
    monkeypatch.chdir(user.folder)
    user.write("conf/task/mine.yaml", text)
    with pytest.raises(BadInput, match=r"conf/task/mine\.yaml lists no task"):
        asyncio.run(make_plan([*RUN[1:], "model=solver", "task=mine"]))


def test_the_table_of_a_run_rounds_as_reports_do_and_has_no_empty_column(user, capsys):
    async def nothing():
        pass

    def table(name, marks):
        run_and_summarise(nothing(), sketch(user.folder / "results", name, {"a": marks}))
        header, _, row, *_ = capsys.readouterr().out.splitlines()
        return dict(zip(*(re.split("  +", line) for line in (header, row)), strict=True))

    whole = table("whole", "1 0 0 0 0 0 0 0")
    assert (whole["rate"], whole["95% interval"]) == ("12.5%", "2.2% to 47.1%")
    assert "missing" not in whole
    assert table("partial", "1 0 i")["missing"] == "1 invalid"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("context=32k", "config: `context` must be a whole number"),
        ("limits.wall_s=10m", "limits: `wall_s` must be a number"),
        ("decoding.temperature=-1", "decoding: `temperature` must be a number >= 0"),
        ("client=command", "client: missing key `argv`"),
        ("backend=llama.cpp", "did you mean 'llama_server'?"),
        ("agent=pi", "unknown key 'agent'. The main keys are backend, model, client and task"),
        ("task=./mine", "add task.path=DIR."),
    ],
)
def test_a_newcomers_mistake_is_put_in_plain_words(user, monkeypatch, override, message):
    monkeypatch.chdir(user.folder)
    with pytest.raises(BadInput, match=re.escape(message)):
        asyncio.run(make_plan([*RUN[1:], "model=solver", "task=create_file", override]))
