"""No cell is scored that may have seen a change in files of which the sweep keeps no copy."""

import asyncio
import os

import pytest
from matrix.plugins.tasks.folder import setup_script
from matrix.plugins.tasks.folder.task import FolderTask
from matrix.plugins.tasks.harbor.task import HarborTask
from matrix.plugins.tasks.library import Library
from matrix.plugins.tasks.tau import TauRetail

from matrix import BadInput
from matrix.runner import cell, preflight
from matrix.util.live_files import FilesChanged, LiveFiles, unchanged
from tests import tiny
from tests.conversation import lookalike
from tests.review import conftest

study = conftest.study

ATTEMPTS = "SELECT coalesce(cause, status) FROM attempts ORDER BY repeat, number"
GREETING = """curl -s $MATRIX_URL/v1/chat/completions -d @- <<END
{"model": "$MATRIX_MODEL", "messages": [{"role": "user", "content": "Hello."}]}
END
echo done > done.txt
"""


@pytest.fixture
def table(study, user):
    """The file in the mount of the task `touch`."""
    tiny.task(user, yaml="mounts: ['../../data:/data']\n")
    return user.write("data/table.txt", "one\n")


@pytest.fixture
def in_second_cell(monkeypatch):
    """Have a function called between the talk and the grade of the second repeat's first try."""

    def arrange(change):
        async def run_after_first(run):
            if run.record.repeat > 1:
                await ended[run.record.repeat - 1].wait()
            try:
                return await run_watched(run)
            finally:
                ended[run.record.repeat].set()

        async def change_and_grade(run, *arguments):
            if (run.record.repeat, run.record.number) == (2, 1):
                change()
            return await grade(run, *arguments)

        ended = {repeat: asyncio.Event() for repeat in (1, 2, 3)}
        grade, run_watched = cell.AttemptRun.grade, cell._run_on_unchanged_files
        monkeypatch.setattr(cell.AttemptRun, "grade", change_and_grade)
        monkeypatch.setattr(cell, "_run_on_unchanged_files", run_after_first)

    return arrange


def outcomes(study):
    return [outcome for (outcome,) in study.rows(ATTEMPTS)]


def test_an_edited_mount_ends_the_scoring_until_it_is_put_back(study, table, in_second_cell):
    in_second_cell(lambda: table.write_text("two\n"))
    study.run("repeats=3")
    assert outcomes(study) == ["passed", *["files_changed"] * 3]
    assert study.rows("SELECT count(wall_s) FROM attempts") == [(2,)]  # no further model time
    study.write("data/table.txt", "one\n")
    assert study.regrade().graded == 1
    study.resume()
    assert study.rows("SELECT cells, passes FROM arms") == [(3, 3)]


def test_an_edit_that_is_undone_costs_only_the_attempt_under_way(study, table, in_second_cell):
    in_second_cell(lambda: (table.write_text("two\n"), table.write_text("one\n")))
    study.run("repeats=3")
    assert outcomes(study) == ["passed", "files_changed", "passed", "passed"]


def test_a_link_that_is_pointed_elsewhere_has_no_effect_on_the_run(study, table, in_second_cell):
    study.write("battery/touch/oracle/run.sh", "test -s done.txt && grep one /data/table.txt")
    other, link = study.write("other/table.txt", "two\n").parent, table.parent
    link.symlink_to(link.rename(link.with_name("first")))
    in_second_cell(lambda: (link.unlink(), link.symlink_to(other)))
    study.run("repeats=3")
    assert outcomes(study) == ["passed"] * 3


def test_an_edited_agent_is_not_scored_with_the_old_one(study, in_second_cell):
    agent = study.write("agent.sh", GREETING)
    in_second_cell(lambda: agent.write_text(f"{GREETING}rm done.txt\n"))
    study.run("repeats=3", "model=greeter", "client=command", "client.argv=[sh,./agent.sh]")
    assert outcomes(study) == ["passed", *["files_changed"] * 3]
    with pytest.raises(BadInput, match="the client's version was"):
        study.resume()


def test_a_task_that_is_edited_before_it_is_copied_does_not_run(study, monkeypatch):
    async def check_and_edit(*arguments):
        result = await check(*arguments)
        study.write("battery/touch/oracle/run.sh", "true\n")
        return result

    check = preflight.check
    monkeypatch.setattr(preflight, "check", check_and_edit)
    with pytest.raises(BadInput, match="touch has changed since it was read"):
        study.run()
    assert not study.sweep.stored() and not [*study.sweep.folder.glob("tasks/*")]


def test_a_pipe_in_a_task_is_no_change_to_its_copy(study, user):
    os.mkfifo(user.folder / "battery/touch/oracle/pipe")
    study.run()
    assert outcomes(study) == ["passed"]


def test_what_setup_made_of_a_changed_mount_is_not_cached(study, table, monkeypatch):
    def edit_first(*arguments, **options):
        table.write_text("two\n")
        return access(*arguments, **options)

    study.write("battery/touch/setup.sh", f"cp /data/table.txt .  # {table}")
    study.write("battery/touch/oracle/run.sh", "test -s done.txt && grep one table.txt")
    access = setup_script.registry_access
    with monkeypatch.context() as patch, pytest.raises(FilesChanged):
        patch.setattr(setup_script, "registry_access", edit_first)
        study.run()
    table.write_text("one\n")
    study.run()
    assert outcomes(study) == ["passed"]


def test_no_grade_is_recorded_if_a_mount_changes_during_regrading(study, table, monkeypatch):
    async def edit_and_regrade(*arguments):
        table.write_text("two\n")
        return await regrade(*arguments)

    study.run()
    study.write("battery/touch/oracle/run.sh", "grep done done.txt")
    regrade = FolderTask.regrade
    monkeypatch.setattr(FolderTask, "regrade", edit_and_regrade)
    assert "was written to" in str(study.regrade().problems)
    assert not study.sweep.regrades()


def test_a_harbor_tasks_tests_must_stay_as_they_are(user):
    user.write("task/task.toml", '[environment]\ndocker_image = "small:1"\n')
    user.write("task/instruction.md", "Do it.")
    script = user.write("task/tests/test.sh", "false\n")
    [files] = HarborTask(user.folder / "task", "task", 1).live_files
    status = files.begin_use()
    script.write_text("true\n")
    with pytest.raises(FilesChanged, match="was written to"):
        files.end_use(status)
    with pytest.raises(FilesChanged, match="has changed"):
        files.begin_use()


def test_a_checkout_of_tau_bench_must_keep_its_list_of_tasks(user):
    lookalike.checkout(user)
    [files] = TauRetail(path=str(user.folder / "tau-bench")).tasks()[0].live_files
    tasks = user.folder / "tau-bench/tau_bench/envs/retail/tasks_test.py"
    tasks.write_text(f"{tasks.read_text()}\nTASKS_TEST.reverse()\n")
    with pytest.raises(FilesChanged):
        files.begin_use()


def test_a_simple_domain_is_read_once(user):
    class Edited(Library):
        def policy(self):
            return policy.read_text()

    policy, domain = user.write("policy.md", "Be kind."), Edited()
    domain.tasks()
    policy.write_text("Be rude.")
    assert asyncio.run(domain.open(0, None)).policy == "Be kind."


def test_files_are_hashed_again_only_after_a_write_that_a_cell_could_see(user, monkeypatch):
    async def use(during=lambda: None):
        async with unchanged([files]):
            during()

    def harmless():
        for name in (".git/index", "__pycache__/a.pyc", "results/s/ledger.jsonl"):
            user.write(name, "x")
        os.link(shared, user.folder / ".git/third")
        os.utime(user.folder / "pipe", (0, 0))

    monkeypatch.chdir(user.folder)
    table, shared, reads = user.write("table.txt", "one"), user.write("shared.py", ""), []
    os.link(shared, user.folder / "second")
    os.mkfifo(user.folder / "pipe")
    files = LiveFiles([user.folder], lambda: reads.append(1) or table.read_text(), "one")
    asyncio.run(use(harmless))
    asyncio.run(use())
    assert len(reads) == 1
    with pytest.raises(FilesChanged):
        asyncio.run(use(lambda: os.utime(table, (0, 0))))
    asyncio.run(use())
    assert len(reads) == 2
