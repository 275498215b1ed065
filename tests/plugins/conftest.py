import os
import subprocess
import sys
from pathlib import Path

import pytest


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
