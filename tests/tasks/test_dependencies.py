"""`dependencies/`, whose result tasks share."""

import asyncio
from contextlib import suppress

import pytest

from matrix import BadInput
from matrix.util.cache_claims import Drafts

INSTALL = 'date +%N > "$DEPENDENCIES/stamp"; cp lock "$DEPENDENCIES"; echo same > "$DEPENDENCIES/a"'


def task_with(bench, lock, source="", script=INSTALL):
    files = {"dependencies/setup.sh": script, "dependencies/lock": lock, "workspace/code": source}
    return bench.task(files | {"oracle/run.sh": 'test -s "$DEPENDENCIES/stamp"'})


@pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])
def test_tasks_share_a_result_while_their_lock_files_are_equal(bench, sandbox):
    stamps, digests = [], []
    for lock, source in (("1", "a"), ("1", "b"), ("2", "a")):
        task = task_with(bench, lock, source)
        assert bench.attempt(task, 'cat "$DEPENDENCIES/stamp"', sandbox=sandbox).passed
        stamps.append(bench.output)
        digests.append(task.digest)
    assert stamps[0] == stamps[1] != stamps[2]
    assert len(set(digests)) == 3


def test_the_result_is_read_only_and_equal_files_are_stored_once(bench):
    for lock in "12":
        assert bench.attempt(task_with(bench, lock), ': > "$DEPENDENCIES/stamp"').passed
        assert "Read-only" in bench.output
    first, second = (bench.user.folder / "cache/dependencies").glob("*/a")
    assert first.samefile(second)


def test_a_kept_copy_has_the_same_digest(bench):
    task = task_with(bench, "1")
    assert task.keep(bench.user.folder / "kept").digest == task.digest


def test_a_failure_or_a_credential_leaves_no_result(bench, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "http://me:made-up-password@index.invalid")
    for ending, message in {
        "false": "exited with 1",
        'echo "$PIP_INDEX_URL" > "$DEPENDENCIES/url"': "credential in /dependencies/url",
    }.items():
        task = task_with(bench, "1", script=f"{INSTALL}\n{ending}")
        with pytest.raises(BadInput, match=message):
            asyncio.run(task.set_up(bench.stage(task).sandbox))
        assert not list((bench.user.folder / "cache/dependencies").glob("*/stamp"))


def test_only_what_was_made_for_nothing_but_drafts_that_were_given_up_is_removed(bench):
    def set_up(lock):
        bench.write({"setup.sh": 'cp "$DEPENDENCIES/lock" ~'})
        task = task_with(bench, lock)
        asyncio.run(task.set_up(bench.stage(task).sandbox))

    set_up("older")
    drafts = Drafts()
    with drafts.draft(LookupError):
        set_up("kept before")
    with suppress(LookupError), drafts.draft(LookupError):
        for lock in ("older", "kept before", "kept after", "of a run", "of another suite", "alone"):
            set_up(lock)
        raise LookupError
    with drafts.draft(LookupError):
        set_up("kept after")
    set_up("of a run")
    with suppress(LookupError), Drafts().draft(LookupError):
        set_up("of another suite")
    drafts.remove_unclaimed()

    cache = bench.user.folder / "cache"
    wanted = {"older", "kept before", "kept after", "of a run", "of another suite"}
    for pattern in ("dependencies/*/lock", "setup/*/home/lock"):
        assert {path.read_text() for path in cache.glob(pattern)} == wanted
    assert "alone" not in {path.read_text() for path in cache.glob("dependencies/files/*")}
    assert not list(cache.glob("*/*.unclaimed"))
