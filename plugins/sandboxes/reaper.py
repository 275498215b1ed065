"""Ends every jailed program when matrix itself dies, even by `kill -9`.

One shell per matrix process hears which process groups are alive. When its pipe closes, it kills
them, and whatever left them but still carries our mark in its environment.
"""

import atexit
import os
import subprocess
from functools import cache

MARK = "MATRIX_JAIL"
OWNER = os.urandom(8).hex()

SCRIPT = f"""
while read -r line; do groups=$line; done
[ -n "$groups" ] || exit
for group in $groups; do kill -9 "-$group"; done
for round in 1 2 3; do
    for file in $(grep -lsz '^{MARK}={OWNER}' /proc/[0-9]*/environ); do
        file=${{file#/proc/}}
        kill -9 "${{file%/*}}"
    done
done
"""

_groups: set[int] = set()


def watch(group: int) -> None:
    _groups.add(group)
    _tell()


def forget(*groups: int) -> None:
    _groups.difference_update(groups)
    _tell()


def _tell() -> None:
    try:
        os.write(_pipe(), " ".join(map(str, _groups)).encode() + b"\n")
    except BrokenPipeError:  # somebody killed it
        _pipe.cache_clear()
        _tell()


@cache
def _pipe() -> int:
    shell = subprocess.Popen(
        ["/bin/sh", "-c", SCRIPT],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env={"PATH": os.defpath},
        start_new_session=True,
    )
    atexit.register(shell.communicate)
    assert shell.stdin
    return shell.stdin.fileno()
