"""Make the `.git` of a task with `git: true`: one commit of the starting state, and no more."""

import asyncio
import os
import re
import subprocess
from pathlib import Path

from matrix import BadInput
from matrix.util import cache_claims, fs, paths, programs
from matrix.util.text import printable

from . import task_files

NAME, EMAIL, DATE = "Developer", "developer@example.com", "2020-01-01T00:00:00Z"
# The user's own settings must not change the commit, or run anything.
ENVIRONMENT = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_AUTHOR_DATE": DATE,
    "GIT_COMMITTER_DATE": DATE,
}
CONFIG = f"""\
[core]
\trepositoryformatversion = 0
\tfilemode = true
\tbare = false
\tlogallrefupdates = false
[user]
\tname = {NAME}
\temail = {EMAIL}
"""


async def make_once(key: str, authored: Path, start: Path) -> Path:
    """Return a cached `.git` for the workspace `start`, which `key` identifies.

    The commit has the paths of `authored`, the task's own `workspace/`. Git ignores whatever
    `setup.sh` added to those.
    """
    repository = paths.cache() / "git" / key
    cache_claims.claim(repository)
    if not repository.exists():
        if os.path.lexists(start / ".git"):
            raise BadInput(f"{authored} has a .git of its own; remove it, or `git: true`")
        repository.parent.mkdir(parents=True, exist_ok=True)
        await asyncio.to_thread(_make, repository, authored, start)
    return repository


def _make(repository: Path, authored: Path, start: Path) -> None:
    names = [
        entry.path
        for entry in task_files.listing(authored, {*task_files.IGNORED, ".git"})
        if not entry.is_folder and os.path.lexists(start / entry.path)
    ]
    with task_files.create_folder(repository) as draft, fs.temporary_folder() as empty:
        tree = start if start.is_dir() else empty
        env = ENVIRONMENT | {"GIT_DIR": str(draft.resolve()), "GIT_WORK_TREE": str(tree.resolve())}

        def git(*arguments: str, stdin: bytes = b"") -> bytes:
            command = [str(programs.find("git").file), *arguments]
            run = subprocess.run(command, input=stdin, env=env, cwd=tree, capture_output=True)
            if run.returncode:
                reason = printable(run.stderr.decode(errors="replace").strip()[-500:])
                raise BadInput(f"git cannot commit {authored}: {reason}")
            return run.stdout

        git("init", "--quiet", "--template=", "--initial-branch=main")
        (draft / "config").write_text(CONFIG)
        listed = b"".join(os.fsencode(name) + b"\0" for name in names)
        git("update-index", "--add", "-z", "--stdin", stdin=listed)
        # After a large commit, git would clean up in the background while the draft is moved.
        no_cleanup = "-c", "maintenance.auto=false", "-c", "gc.auto=0"
        git(*no_cleanup, "commit", "--quiet", "--allow-empty", "--message=Initial commit")
        git("repack", "-adqn")  # so that each cell copies a few files
        added = git("ls-files", "-z", "--others", "--directory", "--exclude-standard")
        (draft / "info").mkdir(exist_ok=True)
        (draft / "info/exclude").write_bytes(b"".join(map(_pattern, added.split(b"\0")[:-1])))


def _pattern(path: bytes) -> bytes:
    """Return the line of an ignore file that matches just this path."""
    return b"/" + re.sub(rb"[\\*?\[ ]", rb"\\\g<0>", path).replace(b"\n", b"?") + b"\n"
