"""Cells with large workspaces, and agents that leave much behind."""

import json
import subprocess
import sys

from tests import tiny
from tests.bench.timing import fresh_user, matrix, show

FILES = 20_000
WORKSPACE = "battery/touch/workspace"
MAKE_FILES = f"""
import os
for number in range({FILES}):
    os.makedirs(f"d{{number % 200}}", exist_ok=True)
    with open(f"d{{number % 200}}/f{{number}}.py", "w") as file:
        print(f"x = {{number}};" * 90, file=file)
"""
EDIT = "echo 1 >> d0/f0.py; rm d1/f1.py; mv d2 moved"
MESSES = {
    "nothing more": "true",
    "200 MB of output": "yes abcdefghij | head -c 200000000",
    "10,000 new files": "mkdir new; for n in $(seq 10000); do echo $n > new/$n.txt; done",
    "a new text of 15 MB": "seq 2000000 > big.txt",
}


def large_work():
    """whole commands, with `loop` on a simulated model; the oracle was tested beforehand"""
    with fresh_user() as user:
        tiny.task(user)
        run(user, "true")
        for label, command in MESSES.items():
            show(f"1 cell, {label}", run(user, command))
        user.write(f"{WORKSPACE}/main.py", "x = 1\n")
        user.write("battery/touch/setup.sh", f"python3 -c '{MAKE_FILES}'\n")
        per_cell(user, "that setup.sh made", "echo 1 >> main.py")
        (user.folder / "battery/touch/setup.sh").unlink()
        subprocess.run([sys.executable, "-c", MAKE_FILES], cwd=user.folder / WORKSPACE, check=True)
        per_cell(user, "of the task's own", EDIT)


def per_cell(user, whose, command, few=4, many=16):
    """Show what one more cell costs, from two runs of different lengths."""
    run(user, "true")
    short, long = run(user, command, few), run(user, command, many)
    show(f"{few} in {FILES:,} files {whose}", short)
    show(f"{many} in {FILES:,} files {whose}", long)
    show("each further cell", f"{(long.wall_s - short.wall_s) / (many - few):7.2f} s")


def run(user, command, cells=1):
    call = {"name": "$shell", "arguments": f"{command}; echo done > done.txt"}
    user.write("script.json", json.dumps([{"tool_calls": [call]}, "Done."]))
    words = ("backend=sim", "model=script", "backend.script=script.json", "client=loop")
    cost = matrix(user, "run", *words, "task=touch", "parallel=1", f"repeats={cells}")
    assert not user.sql("SELECT cell FROM cells WHERE passed IS NOT true")
    return cost
