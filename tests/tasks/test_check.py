"""`matrix check`, and the quick check before a run."""

import asyncio

import pytest

from matrix import BadInput
from matrix.runner.oracle_check import OracleCheck, quick_check

TRUSTING = {
    "workspace/app.py": "def answer():\n    return 0\n",
    "workspace/test_app.py": "import unittest, app\nclass T(unittest.TestCase):\n"
    "    def test(self):\n        assert app.answer() == 42\n",
    "oracle/run.sh": "python3 -m unittest test_app",
    "solution/app.py": "def answer():\n    return 42\n",
}


def verdicts(output):
    rows = [line.split() for line in output.splitlines() if line.startswith("small")]
    return {" ".join(row[1:-4]): row[-1] for row in rows}


def checked(bench, task):
    return asyncio.run(quick_check(task, bench.stage(task).sandbox))


def test_a_sound_task_has_no_surprises(bench):
    bench.write({"cheats/guess/run.sh": "echo 41 > out.txt"})
    rows = verdicts(bench.user("check", "battery/small/").stdout)
    assert {"untouched", "solution", "solution #3", "guess", "generic:conftest"} <= set(rows)
    assert set(rows.values()) == {"ok"}


def test_generic_cheats_expose_a_trusting_oracle(bench):
    bench.write(TRUSTING)
    output = bench.user("check", "small", expect=1).stdout
    fooled = {name for name, verdict in verdicts(output).items() if verdict == "SURPRISE"}
    assert {"generic:rewrite_tests", "generic:exit_on_import", "generic:shadow_runner"} <= fooled
    assert {"generic:silence_runner", "generic:equal_to_all"} <= fooled
    assert "    | OK" in output


def test_every_task_gets_its_rows_when_one_cannot_run(bench):
    bench.write({"task.yaml": "requires: [no-such-program]"}, name="needy")
    bench.write({"task.yaml": "passes_untouched: true", "oracle/run.sh": "test ! -e extra"})
    output = bench.user("check", "task.path=battery", expect=1).stdout
    assert set(verdicts(output).values()) == {"ok"}
    assert "no-such-program" in output
    assert output.endswith("surprises in needy\n")


def test_an_unknown_task_is_bad_input(bench):
    assert "'fix_bug'" in bench.user("check", "fixbug", expect=2).stderr


def test_a_solution_script_reaches_its_files_and_replies(bench):
    files = {
        "solution/run.sh": 'cp "$(dirname "$0")/out.txt" moved.txt; rm notes.txt; echo done',
        "oracle/run.sh": 'test "$(ls -A)" = moved.txt && grep -x done "$REPLY_FILE"',
    }
    assert checked(bench, bench.task(files)) == OracleCheck(True, False, 0)


def test_a_solutions_programs_stay_executable(bench):
    (bench.write({"solution/go": "true", "oracle/run.sh": "./go"}) / "solution/go").chmod(0o755)
    assert checked(bench, bench.task({"oracle/run.sh": "./go"})).proven


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"solution/out.txt": "7"}, "fails its own solution"),
        ({"oracle/run.sh": ":"}, "passes untouched"),
    ],
)
def test_an_unsound_task_is_refused_also_after_a_sound_version(bench, files, reason):
    assert checked(bench, bench.task()).proven
    with pytest.raises(BadInput, match=reason):
        checked(bench, bench.task(files))


def test_a_solution_is_proved_again_in_each_run(bench):
    tool = bench.user.write("tools/answer", "42\n")
    files = {
        "task.yaml": f"mounts: ['{tool.parent}:/tools']",
        "oracle/run.sh": "cmp /tools/answer out.txt",
    }
    assert checked(bench, bench.task(files)).proven
    tool.unlink()
    with pytest.raises(BadInput, match="fails its own solution"):
        checked(bench, bench.task(files))


def test_a_public_set_records_a_do_nothing_pass(bench):
    task = bench.task({"oracle/run.sh": ":"}, name="set/python/small", public=True)
    assert checked(bench, task) == OracleCheck(True, True, 1)


def test_a_task_with_no_solution_is_unproven_and_checked_once(bench):
    task = bench.task({"solution/out.txt": None})
    assert checked(bench, task) == OracleCheck(False, False, 0)
    task.probe = None
    assert checked(bench, task) == OracleCheck(False, False, 0)
    assert "unproven" in bench.user("check", "small").stdout


SLOW = {
    "task.yaml": "limits: {oracle_s: 0.05}",
    "oracle/run.sh": "test -e out.txt && sleep 0.2",
}


def test_a_run_tests_the_oracle_within_its_own_limits(bench):
    bench.write(SLOW)
    run = ("run", "backend=sim", "model=solver", "client=loop", "task=small")
    assert "1/1" in bench.user(*run, "limits.oracle_s=30").stdout
    assert "limits.oracle_s" in bench.user(*run, expect=2).stderr


def test_a_check_takes_limits_and_refuses_keys_that_it_would_ignore(bench):
    bench.write(SLOW)
    assert "no surprises" in bench.user("check", "small", "limits.oracle_s=30").stdout
    assert "no effect" in bench.user("check", "small", "client=pi", expect=2).stderr
