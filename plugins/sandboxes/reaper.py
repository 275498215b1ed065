"""Ends every jailed program when matrix itself dies, even by `kill -9`.

One shell per matrix process hears whether any are alive. When its pipe closes, it kills whatever
carries our mark in its environment, and the process groups of programs that could shed the mark.
"""

import atexit
import os
import subprocess
from functools import cache, lru_cache

MARK = "MATRIX_JAIL"
OWNER = os.urandom(8).hex()

SCRIPT = f"""
while read -r line; do alive=$line; done
[ -n "$alive" ] || exit
for group in ${{alive#yes}}; do kill -9 "-$group"; done
for round in 1 2 3; do
    for file in $(grep -lsz '^{MARK}={OWNER}' /proc/[0-9]*/environ); do
        file=${{file#/proc/}}
        kill -9 "${{file%/*}}"
    done
done
"""

_groups: dict[int, bool] = {}  # and whether each is sure to keep the mark


def watch(group: int, *, stays_marked: bool) -> None:
    _groups[group] = stays_marked
    _tell(_news())


def forget(*groups: int) -> None:
    for group in groups:
        _groups.pop(group, None)
    _tell(_news())


def _news() -> str:
    named = [str(group) for group, stays_marked in _groups.items() if not stays_marked]
    return " ".join(["yes", *named]) if _groups else ""


@lru_cache(maxsize=1)  # waking the shell for the same news would slow every cell
def _tell(news: str) -> None:
    try:
        os.write(_pipe(), f"{news}\n".encode())
    except BrokenPipeError:  # somebody killed it
        _pipe.cache_clear()
        _tell(news)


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
