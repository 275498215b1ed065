"""A verdict is believed only if neither chance nor a broken oracle decided it."""

import json

import pytest

from tests.review import conftest

study = conftest.study


def test_a_failure_is_believed_only_while_the_solution_passes(bench):
    tool = bench.user.write("tools/answer", "42\n")
    files = {
        "task.yaml": f"mounts: ['{tool.parent}:/tools']",
        "oracle/run.sh": "cmp /tools/answer out.txt",
    }
    task = bench.task(files)
    assert bench.attempt(task, "echo 42 > out.txt").passed
    wrong = bench.attempt(task, "echo 41 > out.txt")
    assert (wrong.passed, wrong.error) == (False, None)
    tool.unlink()
    assert "own solution" in bench.attempt(task, "echo 42 > out.txt").error
    assert "own solution" in bench.attempt(task, "echo 40 > out.txt").error


def counting(bench, fails_when):
    """Write a task whose oracle counts its runs, and return the words of a run without a jail."""
    count = bench.user.write("count", "")
    script = f"echo >> {count}; n=$(wc -l < {count}); test -e out.txt && ! [ {fails_when} ]"
    bench.write({"oracle/run.sh": script})
    return "run", "backend=sim", "model=solver", "client=loop", "task=small", "sandbox=none"


def test_an_oracle_that_breaks_during_a_run_fails_no_cell(bench):
    bench.user(*counting(bench, "$n -gt 2"), "repeats=2", expect=1)
    cells = bench.user.sql("SELECT status, cause FROM cells")
    assert cells == [{"status": "invalid", "cause": "oracle_error"}] * 2


def flaky_task(bench, right, fails_when):
    """Return a task whose oracle fails in some of its runs, and the file that counts those."""
    count = bench.user.write("count", "")
    script = f"echo >> {count}; n=$(wc -l < {count}); {right} && ! [ {fails_when} ]"
    return bench.task({"oracle/run.sh": script}), count


@pytest.mark.parametrize("fails_when", ["$n = 1", "$n = 2", "$n -le 2 -o $n = 4", "$((n % 3)) = 1"])
def test_right_work_passes_a_flaky_oracle_and_the_task_is_flagged(bench, fails_when):
    task, _ = flaky_task(bench, "test -e out.txt", fails_when)
    grade = bench.attempt(task, "touch out.txt", sandbox="none")
    assert (grade.passed, grade.error, grade.flaky) == (True, None, True)


def test_the_solution_itself_does_not_fail_by_chance(bench):
    task, _ = flaky_task(bench, "test -e out.txt", "$n = 1")
    grade = bench.attempt(task, "echo 42 > out.txt", sandbox="none")
    assert (grade.passed, grade.flaky) == (True, True)


def test_doing_nothing_does_not_pass_by_chance(bench):
    task, _ = flaky_task(bench, "true", "$n != 1 -a ! -e out.txt")
    assert not bench.attempt(task, ":", sandbox="none").passed


def work_that_fails(bench, fails_when):
    """Return a command that writes a program which fails in some of its runs."""
    count = bench.user.write("count", "")
    return f"echo 'echo >> {count}; n=$(wc -l < {count}); ! [ {fails_when} ]' > out.txt"


RUNS_THE_WORK = {"oracle/run.sh": "sh out.txt", "solution/out.txt": "true\n"}


@pytest.mark.parametrize("fails_when", ["$((n % 2)) = 0", "$((n % 3)) = 1", "$n -gt 1"])
def test_work_that_fails_now_and_then_fails(bench, fails_when):
    task = bench.task(RUNS_THE_WORK)
    grade = bench.attempt(task, work_that_fails(bench, fails_when), sandbox="none")
    assert (grade.passed, grade.error, grade.flaky) == (False, None, False)
    assert grade.detail == "flaky_work"
    assert "where the solution never did" in (bench.evidence / "oracle.log").read_text()


def test_work_that_failed_now_and_then_does_not_pass_in_a_later_cell(bench):
    task, work = bench.task(RUNS_THE_WORK), work_that_fails(bench, "$((n % 3)) = 0 -o $n = 1")
    assert not any(bench.attempt(task, work, sandbox="none").passed for _ in range(3))


def scripted(bench, command):
    """Return the overrides of a run whose model runs one command."""
    call = {"name": "$shell", "arguments": command}
    bench.user.write("script.json", json.dumps([{"tool_calls": [call]}, "Done."]))
    model = ("backend=sim", "model=script", "backend.script=script.json")
    return *model, "client=loop", "task=small"


def test_without_a_solution_such_work_is_unscored_until_the_oracle_is_mended(bench, study):
    bench.write(RUNS_THE_WORK | {"solution/out.txt": None})
    study.run(*scripted(bench, work_that_fails(bench, "$((n % 2)) = 0")), "sandbox=none")
    study.resume()
    cells = study.rows("SELECT status, cause, attempts FROM cells")
    assert cells == [("invalid", "unexplained_error", 1)]
    assert study.rows("SELECT task FROM flaky_tasks") == [("small",)]
    bench.write({"oracle/run.sh": "grep -q count out.txt", "solution/out.txt": "count\n"})
    study.regrade()
    assert study.rows("SELECT status FROM cells") == [("passed",)]


def test_a_real_failure_stands_if_the_solution_fails_by_chance(bench, caplog):
    task, _ = flaky_task(bench, "grep -x 42 out.txt", "$n = 2")
    grade = bench.attempt(task, "echo 41 > out.txt", sandbox="none")
    assert (grade.passed, grade.error) == (False, None)
    assert grade.flaky
    assert "small is flaky" in caplog.text


def test_a_verdict_is_confirmed_once_and_with_the_times_of_the_files(bench):
    task, count = flaky_task(bench, "test a -nt b -o -e out.txt", "$n = 0")
    for _ in range(2):
        assert bench.attempt(task, "touch a; touch -d 2001-01-01 b", sandbox="none").passed
    assert count.read_text() == "\n" * 3


def test_an_oracle_that_rebuilds_a_stale_file_does_so_in_the_second_grading_too(bench):
    make = "if [ source -nt out.txt ]; then cp source out.txt; fi; grep -qx 42 out.txt"
    work = "echo 41 > out.txt; touch -d 2001-01-01 out.txt; echo 42 > source"
    assert bench.attempt(bench.task({"oracle/run.sh": make}), work).passed


@pytest.mark.parametrize(
    "files",
    [
        {"oracle/run.sh": "test notes.txt -ef same || test -e out.txt"},
        {
            "oracle/run.sh": "test notes.txt -ef same && rm same",
            "solution/run.sh": "ln notes.txt same",
        },
    ],
)
def test_a_pass_stands_if_the_oracle_tests_what_cannot_be_stored(bench, files):
    grade = bench.attempt(bench.task(files), "ln notes.txt same")
    assert (grade.passed, grade.flaky) == (True, False)


def test_such_a_pass_is_not_overturned_by_grading_it_again(bench, study):
    oracle = "test notes.txt -ef same || test -e out.txt"
    bench.write({"oracle/run.sh": oracle})
    study.run(*scripted(bench, "ln notes.txt same"), "repeats=2")
    bench.write({"oracle/run.sh": f"{oracle} # mended"})
    assert "cannot be stored" in str(study.regrade().problems)
    assert study.rows("SELECT passed FROM cells") == [(True,)] * 2


def test_a_flaky_oracle_is_not_excused_by_a_solution_that_is_a_script(bench):
    bench.write({"solution/run.sh": "touch out.txt"})
    task, _ = flaky_task(bench, "test -e out.txt", "$((n % 2)) = 0")
    assert bench.attempt(task, "touch out.txt", sandbox="none").flaky


def test_two_verdicts_on_the_same_work_flag_the_task(bench):
    output = bench.user(*counting(bench, "$n = 4"), "repeats=4", expect=1).stdout
    assert "Flaky: the same work both passed and failed in small" in output
    flagged = bench.user.sql("SELECT task, passes, failures FROM flaky_tasks")
    assert flagged == [{"task": "small", "passes": 4, "failures": 0}]
    bench.user("rescore", "--oracles")
    assert "**Flaky.**" in bench.user("report").stdout


def test_the_reply_is_part_of_the_work_only_if_the_oracle_reads_it(bench):
    def hashes(task):
        return {bench.attempt(task, "echo 42 > out.txt", reply).work for reply in "ab"}

    assert len(hashes(bench.task())) == 1
    assert (
        len(hashes(bench.task({"oracle/run.sh": 'grep a "$REPLY_FILE" || test -e out.txt'}))) == 2
    )
