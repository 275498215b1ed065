"""A workspace that is made from a spare is the same as a new copy, whatever was done before."""

import asyncio
import mmap
import os
import random
import stat
import time
from pathlib import Path

import pytest
from matrix.plugins.tasks.folder import changes, load, spares, verdict
from matrix.plugins.tasks.folder.trial import FolderTrial

from matrix import Limits, Stage, registry
from matrix.types.record import DIFF
from matrix.util import fs
from tests.tasks.test_changes import contents

FILES = ("notes.txt", "a/one", "a/two", "a/b/three", "a/b/c/four", "d/.wh.five", "d/e/six")
FOLDERS = ("a", "a/b", "a/b/c", "d", "d/e")
STEPS = (
    "echo 42 > out.txt",
    "echo more >> {file}",
    "cp -p {file} /tmp/was; echo XXXX 1<> {file}; touch -r /tmp/was {file}",
    "rm {file}",
    "rm -r {folder}",
    "mv {file} {folder}/moved",
    "mv {folder} renamed",
    "mv {folder} away; mv away {folder}",
    "mv {folder} away; ln -s away {folder}",
    "rm -r {folder}; echo file > {folder}",
    "rm {file}; mkdir {file}",
    "chmod 755 {file}",
    "chmod 500 {folder}",
    "chmod 0 {folder}",
    "ln {file} hard",
    "ln -sf /etc {file}",
    "ln -sfn a link",
    "mkfifo {folder}/pipe",
    "touch {folder}/.wh..wh..opq",
    "touch -d 2001-01-01 {file} {folder}",
    "cat {file}",
    """python3 -Sc 'import os; os.setxattr("{folder}", "user.note", b"x")'""",
    """python3 -Sc 'import os; os.setxattr("{file}", "user.note", b"x")'""",
)


@pytest.fixture(autouse=True)
def every_workspace_is_large(monkeypatch):
    monkeypatch.setattr(spares, "MIN_ENTRIES", 1)
    monkeypatch.setattr(spares, "_spares", [])


@pytest.fixture
def any_disk(monkeypatch):
    monkeypatch.setattr(spares, "_ctime_shows_every_write", lambda: True)


def state(workspace):
    """Return all that a program can learn of a workspace, but inode numbers and times of birth."""
    details = {
        name: (
            status.st_nlink,
            os.listxattr(workspace / name, follow_symlinks=False),
            status.st_mtime_ns if stat.S_ISREG(status.st_mode) else status.st_mtime > 1.5e9,
        )
        for name, status in fs.walk(workspace)
    }
    return details, contents(workspace)


async def attempt(bench, task, script):
    kept = {status.st_ino for spare in spares._spares for status in spare.entries.values()}
    trial = await task.prepare(bench.stage(task))
    start = state(trial.workspace)
    bench.reused = {name for name, status in fs.walk(trial.workspace) if status.st_ino in kept}
    await trial.jail.run(["sh", "-c", script], timeout_s=60)
    grade = await trial.grade("", ())
    await trial.close()
    stored = [bench.evidence / name for name in (changes.CHANGES, changes.FILES, DIFF)]
    return start, grade, [file.exists() and file.read_bytes() for file in stored]


@pytest.mark.parametrize("has_agent", [True, False])
def test_attempts_start_end_and_are_graded_as_in_a_new_copy(bench, monkeypatch, has_agent):
    monkeypatch.setattr(FolderTrial, "_has_no_agent", not has_agent)
    oracle = "echo seen >> d/e/six; cmp $ORACLE_DIR/expected.txt out.txt\n"
    files = {f"workspace/{name}": f"{name}\n" for name in FILES[::2] + FILES[-2:]}
    setup = "".join(f"echo {name} > {name}\n" for name in ("a/one", "a/b/three"))
    folder = bench.write(
        files | {"setup.sh": setup, "oracle/run.sh": oracle, "solution/out.txt": None}
    )
    (folder / "workspace/link").symlink_to("a/one")
    task, chance, passes, reuses = load(folder), random.Random(0), 0, 0
    for _ in range(10):
        steps = [
            step.format(file=chance.choice(FILES), folder=chance.choice(FOLDERS))
            for step in chance.sample(STEPS, 5)
        ]
        from_spare = asyncio.run(attempt(bench, task, "\n".join(steps)))
        reuses += bool(bench.reused)
        assert from_spare == asyncio.run(attempt(bench, load(folder), "\n".join(steps))), steps
        passes += from_spare[1].passed
    assert 0 < passes < 10
    assert bool(reuses) == spares._ctime_shows_every_write()


def reused_after(bench, script):
    """Return the files that an attempt takes over from one that ran `script`."""
    files = {f"workspace/{name}": name for name in FILES}
    setup = "mkdir -p lib/deep; ln -s ../one lib/deep/link; echo 1 | tee lib/one a/added\n"
    task = bench.task(files | {"setup.sh": setup})
    asyncio.run(attempt(bench, task, script))
    asyncio.run(attempt(bench, task, ":"))
    return bench.reused


@pytest.mark.usefixtures("any_disk")
@pytest.mark.parametrize(
    ("script", "reused"),
    [
        (":", {"lib", "lib/one", "lib/deep", "lib/deep/link", "a/added"}),
        (
            "echo 42 | tee out.txt a/one; rm -r d",
            {"lib", "lib/one", "lib/deep", "lib/deep/link", "a/added"},
        ),
        ("touch lib/deep/cache", {"lib/one", "lib/deep/link", "a/added"}),
        ("ln -sf other lib/deep/link", set()),
        ("echo 42 | tee out.txt a/one lib/cache; rm -r d", {"lib/one", "lib/deep/link", "a/added"}),
        ("echo 42 > lib/one", set()),
        ("rm a/added", set()),
    ],
)
def test_what_an_agent_takes_over_does_not_show_which_files_were_changed(bench, script, reused):
    assert reused_after(bench, script) == reused


@pytest.mark.usefixtures("any_disk")
def test_without_an_agent_only_what_was_touched_is_copied_again(bench, monkeypatch):
    monkeypatch.setattr(FolderTrial, "_has_no_agent", True)
    untouched = {*FILES, *FOLDERS, "a/added", "lib/deep", "lib/deep/link"} - {"a", "a/one"}
    assert reused_after(bench, "echo 42 | tee a/one lib/one") == untouched


def test_a_write_through_a_memory_map_is_not_passed_on_in_tmpfs(monkeypatch):
    with fs.temporary_folder(Path("/dev/shm")) as folder:
        monkeypatch.setattr(fs, "folder_until_exit", lambda: folder)
        check = spares._ctime_shows_every_write
        monkeypatch.setattr(spares, "_ctime_shows_every_write", check.__wrapped__)
        workspace = folder / "workspace"
        workspace.mkdir()
        (workspace / "data").write_bytes(b"a")
        before = changes.snapshot(workspace)
        with (workspace / "data").open("r+b") as file, mmap.mmap(file.fileno(), 1) as mapped:
            time.sleep(spares.CLOCK_TICK_S)
            mapped[0] += 1
        asyncio.run(spares.keep("key", workspace, before, all_or_none=True))
        assert not spares._spares


def test_a_spare_holds_nothing_that_the_agent_wrote(bench, any_disk):
    task = bench.task({"setup.sh": "pwd > added\n"})
    asyncio.run(attempt(bench, task, "mkdir locked; echo 1 | tee new locked/new; chmod 0 locked"))
    of_grading, of_agent = (sorted(fs.plain_files(spare.folder)) for spare in spares._spares)
    assert (of_grading, of_agent) == (["added", "notes.txt"], ["added"])


def test_paths_that_setup_wrote_are_replaced_once(bench):
    task = bench.task({"setup.sh": "pwd | tee kept removed\n", "workspace/removed": ""})
    first, _, _ = asyncio.run(attempt(bench, task, "rm removed"))
    second, _, _ = asyncio.run(attempt(bench, task, ":"))
    assert first[1] == second[1]
    assert second[1]["kept"][1] == second[1]["removed"][1] == b"/bench/runs-r1/project\n"


def test_an_agent_gets_no_spare_that_held_the_solution(bench, any_disk):
    task = bench.task({"setup.sh": "touch added\n"})
    sandbox = registry.sandboxes.build({"name": "bubblewrap"})
    with Stage.temporary(sandbox, Limits(), tag="r1") as stage:
        asyncio.run(verdict.oracle_fault(task, stage))
    [of_solution] = spares._spares
    asyncio.run(task.prepare(bench.stage(task)))
    assert spares._spares == [of_solution]


def test_no_spare_is_kept_on_a_disk_with_little_room(bench, monkeypatch, any_disk):
    monkeypatch.setattr(spares, "SHARE_OF_FREE_DISK", 0)
    asyncio.run(attempt(bench, bench.task({"setup.sh": "pwd > added\n"}), "echo 42 > out.txt"))
    assert not spares._spares
