"""The content of a task's mounts, which is recorded beside its digest."""

import json
import shutil

import pytest
from matrix.plugins.tasks.folder import mounts
from msgspec.structs import replace

from matrix import BadInput
from matrix.evidence.ledger import Frozen
from matrix.runner.reconcile import freeze_protocol
from matrix.types.protocol import Protocol
from matrix.util import cache
from tests import synthetic
from tests.conftest import User
from tests.review import conftest

study = conftest.study

TASK = {"task.yaml": "mounts: ['data:/data']", "data/table.txt": "one\n"}


def digest_now(folder):
    cache.clear()
    return mounts.watch(folder).digest


def test_a_copy_has_the_same_hash_and_any_change_of_content_another(bench, monkeypatch):
    monkeypatch.setattr(mounts, "SETTLED_S", -60)
    data = bench.write(TASK) / "data"
    copy = shutil.copytree(data, data.with_name("copy"), copy_function=shutil.copyfile)
    bench.write({"copy/.git/index": "x", "copy/__pycache__/a.pyc": "x"})
    digests = [digest_now(data)]
    assert digest_now(copy) == digests[0]
    for change in (
        lambda: (copy / "table.txt").write_text("three\n"),
        lambda: (copy / "table.txt").rename(copy / "other.txt"),
        lambda: (copy / "link").symlink_to("other.txt"),
    ):
        change()
        digests.append(digest_now(copy))
    assert len({*digests, digest_now(data / "table.txt")}) == 5


@pytest.mark.parametrize(("settled_s", "reads"), [(-60, 0), (3600, 1)])
def test_only_a_mount_that_has_just_changed_is_read_again(bench, monkeypatch, settled_s, reads):
    monkeypatch.setattr(mounts, "SETTLED_S", settled_s)
    data, read = bench.write(TASK) / "data", []
    digest_now(data)
    monkeypatch.setattr(mounts, "_content_hash", lambda path, _: read.append(path) or b"")
    digest_now(data)
    assert len(read) == reads


@pytest.mark.parametrize("script", ["setup.sh", "dependencies/setup.sh"])
def test_a_script_runs_again_when_a_mount_has_changed(bench, script):
    files = TASK | {script: 'cp /data/table.txt "${DEPENDENCIES:-.}"'}
    for content in ("one\n", "two\n"):
        cache.clear()
        task = bench.task(files | {"data/table.txt": content})
        bench.attempt(task, 'cat "${DEPENDENCIES:-.}/table.txt"; echo 42 > out.txt')
        assert bench.output == content


def test_results_from_two_contents_never_mix(study, bench, tmp_path_factory, caplog):
    user, other = bench.user, User(tmp_path_factory.mktemp("other"))
    bench.write(TASK)
    study.run("task=small")
    shutil.copytree(user.folder / "results", other.folder / "results")
    bench.write(TASK | {"data/table.txt": "two\n"})
    with pytest.raises(BadInput, match=r"(?s)small mounts have changed.*--rerun-changed$"):
        study.run("task=small", "repeats=2")
    assert "agent is given has changed" in str(study.regrade().problems)
    study.run("task=small", "sweep=new", "reuse=s")
    assert "not reused: the files that" in caplog.text

    # A plan that does not know the content goes on, as one from an earlier release does.
    path = user.folder / "results/s/manifest.json"
    manifest = json.loads(path.read_text())
    del manifest["tasks"]["small"]["facts"]["mounts_digest"]
    path.write_text(json.dumps(manifest))
    study.run("task=small", "repeats=2")
    user("export", "--sweep", "s", "-o", "s.zip")
    assert "small mounts differs" in other("import", user.folder / "s.zip", expect=2).stderr


@pytest.mark.parametrize(("first", "freezings"), [("one", 2), ("two", 1), (None, 1)])
def test_other_content_amends_a_protocol(tmp_path, first, freezings):
    sweep = synthetic.sketch(tmp_path, "s", {"a": "1", "b": "0"})
    manifest, protocol = sweep.manifest(), Protocol(subject="a", baseline="b")
    for digest in (first, "two"):
        manifest.tasks["t1"].facts = replace(manifest.tasks["t1"].facts, mounts_digest=digest)
        freeze_protocol(sweep, manifest, protocol)
    assert len(sweep.entries(Frozen)) == freezings
