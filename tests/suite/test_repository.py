"""Writing a commit's files leaves the user's repository as it was."""

import subprocess

import pytest

from matrix.suite.repository import Repository
from matrix.util.errors import BadInput
from tests.suite.conftest import snapshot


def export(folder, tmp_path):
    before = snapshot(folder)
    try:
        Repository(folder).commit("HEAD").export(tmp_path / "before", tmp_path / "after")
    finally:
        assert snapshot(folder) == before
    return tmp_path / "before", tmp_path / "after"


def test_git_lfs_gives_the_files_that_the_clone_has(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    repo.git("lfs", "install", "--skip-repo")
    repo.git("lfs", "track", "*.bin")
    repo.commit({"a.bin": "old", "lacking.bin": "lacking"})
    repo.commit({"a.bin": "new"})
    for file in (repo.folder / ".git/lfs/objects").glob("*/*/*"):
        if file.read_text() == "lacking":
            file.unlink()
    before, after = export(repo.folder, tmp_path)
    assert ((before / "a.bin").read_text(), (after / "a.bin").read_text()) == ("old", "new")
    assert "oid sha256:" in (after / "lacking.bin").read_text()


def test_a_linked_work_tree_gives_its_files(repo, tmp_path):
    repo.commit({"a": "old"})
    repo.commit({"a": "new"})
    repo.git("worktree", "add", "-q", "--detach", str(tmp_path / "linked: é"))
    assert (export(tmp_path / "linked: é", tmp_path)[1] / "a").read_text() == "new"


def test_a_partial_clone_fetches_nothing(repo, tmp_path):
    repo.commit({"a": "old"})
    repo.commit({"a": "new"})
    repo.git("config", "uploadpack.allowFilter", "true")
    clone = ["git", "clone", "-q", "--filter=blob:none", repo.folder.as_uri(), tmp_path / "clone"]
    subprocess.run(clone, check=True)
    with pytest.raises(BadInput, match="unable to read"):
        export(tmp_path / "clone", tmp_path)
