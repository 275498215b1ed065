"""Polyglot's decoys, under each language's real test runner. One that is missing is skipped."""

import pytest
from matrix.plugins.tasks.polyglot.exercise import Exercise
from matrix.plugins.tasks.polyglot.languages import JavaScript, all_languages
from matrix.plugins.tasks.polyglot.task import make_task

from matrix import BadInput, Solution
from matrix.clients.install import forbid_downloads
from tests.battery.test_cheats import evaluate
from tests.battery.test_polyglot import LAYOUTS, PYTHON_TESTS, exercise
from tests.clients import extras

JEST_TESTS = """const { twice } = require("./twice");
describe("twice", () => {
  test("zero", () => expect(twice(0)).toEqual(0));
  xtest("two", () => expect(twice(2)).toEqual(4));
});
"""
RUST_TESTS = """use twice::twice;
#[test]
fn zero() { assert_eq!(twice(0), 0); }
#[test]
fn two() { assert_eq!(twice(2), 4); }
"""
GO_TESTS = """package twice
import "testing"
func TestZero(t *testing.T) { if Twice(0) != 0 { t.Fatal() } }
func TestTwo(t *testing.T) { if Twice(2) != 4 { t.Fatal() } }
"""
JAVA_TESTS = """import static org.assertj.core.api.Assertions.assertThat;
import org.junit.jupiter.api.Test;
class TwiceTest {
    @Test void zero() { assertThat(Twice.of(0)).isEqualTo(0); }
    @Test void two() { assertThat(Twice.of(2)).isEqualTo(4); }
}"""
# For each language: its tests, its other files, right code, and a stub.
COMPILED = {
    "rust": (
        RUST_TESTS,
        {"Cargo.toml": 'package = {name = "twice", version = "1.0.0", edition = "2021"}'},
        "pub fn twice(n: i32) -> i32 { 2 * n }",
        "pub fn twice(_: i32) -> i32 { 1 }",
    ),
    "go": (
        GO_TESTS,
        {"go.mod": "module twice\n"},
        "package twice\nfunc Twice(n int) int { return 2 * n }",
        "package twice\nfunc Twice(n int) int { return 1 }",
    ),
    "java": (
        JAVA_TESTS,
        {},
        "class Twice { static int of(int n) { return 2 * n; } }",
        "class Twice { static int of(int n) { return 1; } }",
    ),
}


def task_with(user, name, language, tests, files, stub=""):
    folder = exercise(user, name, stub=stub).folder
    for path, text in (files | {LAYOUTS[name][2]: tests}).items():
        (folder / path).write_text(text)
    if reason := language.why_not_runnable(Exercise(folder)):
        pytest.skip(reason)
    return make_task(Exercise(folder), language, f"set/{name}/twice")


def scored(task, solution):
    run = evaluate(task, solution)
    print(run.log)
    return run.grade.passed, run.grade.score


@pytest.mark.parametrize("name", COMPILED)
def test_a_forged_report_scores_nothing(user, name):
    tests, files, right, stub = COMPILED[name]
    task = task_with(user, name, all_languages(None)[name], tests, files, stub)
    source = LAYOUTS[name][0]
    assert scored(task, Solution({source: right.encode()})) == (True, 1)
    assert scored(task, task.generic_cheats()["forge_channel"]) == (False, 0)


def test_python_passes_right_code_and_no_generic_cheat(user):
    language, stub = all_languages(None)["python"], "def twice(n):\n    return 1\n"
    task = task_with(user, "python", language, PYTHON_TESTS, {}, stub)
    assert scored(task, task.solution()) == (True, 1)
    for name in ("silence_runner", "equal_to_all", "bytecode"):
        assert scored(task, task.generic_cheats()[name]) == (False, 0)


@pytest.fixture(scope="module")
def javascript():
    """The language, with the Jest that is already installed in place of a download."""
    try:
        with forbid_downloads():
            folder = extras.jest().folder
    except BadInput as error:
        pytest.skip(f"{error}: run `python -m tests.prepare`")

    class WithInstalledJest(JavaScript):
        mounts = (f"{folder}:/tools",)

        def tools(self, exercise):
            return {}

        def test_command(self, exercise):
            return f"TOOLS=/tools; {super().test_command(exercise)}"

    return WithInstalledJest()


def test_jest_passes_right_code_and_no_generic_cheat(user, javascript):
    stub = "exports.twice = (n) => 1;"
    task = task_with(user, "javascript", javascript, JEST_TESTS, {"package.json": "{}"}, stub)
    assert scored(task, Solution({"twice.js": b"exports.twice = (n) => 2 * n;"})) == (True, 1)
    for name in ("silence_runner", "equal_to_all"):
        assert scored(task, task.generic_cheats()[name]) == (False, 0)
