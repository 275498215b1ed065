import io
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from matrix.database import files
from matrix.database.query import run_query
from matrix.util.tables import print_json

COMMAND = str(Path(sys.executable).with_name("matrix"))


@dataclass
class User:
    """Types commands in a folder of their own."""

    folder: Path

    def __call__(self, *words, expect=0, env=None, stdin=None):
        done = subprocess.run(
            [COMMAND, *map(str, words)],
            cwd=self.folder,
            env=os.environ | (env or {}),
            input=stdin or "",
            capture_output=True,
            text=True,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert expect is None or done.returncode == expect, done.stdout + done.stderr
        return done

    def start(self, *words, **options):
        return subprocess.Popen([COMMAND, *map(str, words)], cwd=self.folder, text=True, **options)

    def sql(self, query):
        """Returns what `matrix sql` prints as JSON.

        Only a refresh needs the command itself, since that measures with the user's plugins.
        """
        results = self.folder / os.environ.get("MATRIX_RESULTS", "results")
        if not files.is_up_to_date(results):
            return json.loads(self("sql", query, "--format", "json").stdout)
        with files.open_read_only(results / files.INDEX, 1) as db:
            result = run_query(db, query)
        print_json(result.columns, result.rows, printed := io.StringIO())
        return json.loads(printed.getvalue())

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


@pytest.fixture
def shell(user):
    """Runs a line in bash. What pip installs goes to the test's own folder, with no download."""
    site = user.folder / ".site"
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(site),
        "PIP_TARGET": str(site),
        "PIP_NO_INDEX": "1",
        "PIP_NO_BUILD_ISOLATION": "0",  # to pip, this means none
    }

    def run(line, expect=0):
        done = subprocess.run(
            ["bash", "-c", line], cwd=user.folder, env=env, input="", capture_output=True, text=True
        )
        assert done.returncode == expect, f"{line}\n{done.stdout}{done.stderr}"
        return done.stdout

    return run


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Under CI a skip is a failure: everything that the tests need can be had there."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped under CI: {report.longrepr}"
    return report
