import asyncio
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path


def sh(jail, script, timeout_s=60):
    return asyncio.run(jail.run(["sh", "-c", script], timeout_s=timeout_s))


def python(jail, code, timeout_s=60):
    return asyncio.run(jail.run(["python3", "-c", code], timeout_s=timeout_s))


def unique_sleep():
    """An argument by which a test knows its own `sleep`. It ends by itself if the test fails."""
    return f"40.{int.from_bytes(os.urandom(4))}"


def running(word):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            found += [process.name] * (word.encode() in (process / "cmdline").read_bytes())
    return found


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


FRESH = """
import asyncio, sys
from pathlib import Path
from matrix import Limits, registry
jail = registry.sandboxes.build({"name": "bubblewrap"}).jail(Path(sys.argv[1]), "w", Limits())
jail.require(*sys.argv[3:])
print(asyncio.run(jail.run(["sh", "-c", sys.argv[2]], timeout_s=60)).output, end="")
"""


def sh_as_user(scratch, script, requires, *, cwd, **env):
    """In a process of its own, since what is found on the host is remembered."""
    argv = [sys.executable, "-c", FRESH, scratch, script, *requires]
    env = os.environ | {name: str(value) for name, value in env.items()}
    return subprocess.run(argv, cwd=cwd, env=env, text=True, stdout=-1, check=True).stdout


def write(path, text, mode=0o755):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path
