import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from matrix.suite.change import Change
from matrix.suite.repository import Repository


@dataclass
class Repo:
    """A git repository that a test makes."""

    folder: Path

    def git(self, *words):
        identity = ["-c", "user.name=tests", "-c", "user.email=tests@localhost"]
        command = ["git", *identity, *words]
        return subprocess.check_output(command, cwd=self.folder, text=True).strip()

    def commit(self, files, message="Change"):
        """Commit files, of which None deletes one, and return the short id."""
        for name, text in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(text)
        self.git("add", "-A")
        self.git("commit", "-qm", message)
        return self.git("rev-parse", "HEAD")[:7]

    def change(self, files, message="Change"):
        trees = self.folder.with_name(self.commit(files, message))
        return Change(Repository(self.folder).commit("HEAD"), trees / "before", trees / "after")


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.fixture
def repo(tmp_path):
    repo = Repo(tmp_path / "repo")
    repo.folder.mkdir()
    repo.git("init", "-q", "-b", "main")
    return repo
