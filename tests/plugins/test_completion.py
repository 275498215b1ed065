import os
import pty
import select
import subprocess
import sys
from pathlib import Path

import pytest

from matrix import cli
from matrix.cli.completion.words import complete


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("matrix res", "rescore resume"),
        ("matrix --v", "--version"),
        ("matrix run --p", "--plan"),
        ("matrix run cli", "client. client="),
        ("matrix run -m limits.wa", "limits.wall_s="),
        ("matrix run client=pi,op", "client=pi,opencode"),
        ("matrix run client=goose,go", "client=goose,goose_shim"),
        ("matrix run client.profile=", "client.profile=lean client.profile=shipped"),
        ("matrix run roles.judge.backend=si", "roles.judge.backend=sim"),
        ("matrix run backend=sim model=sol", "model=solver"),
        ("matrix run experiment=dem", "experiment=demo"),
        ("matrix run parser=r", "parser=repair"),
        ("matrix check rename liv", "liveness"),
        ("matrix report --html sum", "summary"),
        ("matrix sql x --format j", "json"),
        ("matrix sql --format=c", "--format=csv"),
        ("matrix new cl", "client"),
        ("matrix new client cl", ""),
        ("matrix run task.path=", ""),
        ("matrix nonsense ", ""),
    ],
)
def test_words(line, words):
    assert complete(line) == words.split()


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_every_command_has_its_options(command):
    assert "--help" in complete(f"matrix {command} --")


def test_your_own_names_are_offered_unless_a_shell_would_run_them(user):
    for name in ("monday", "$(touch x)"):
        user.write(f"results/{name}/manifest.json", "{}")
    assert user("completion", "--line", "matrix resume ").stdout == "monday\n"


@pytest.mark.parametrize(
    ("typed", "line"),
    [
        ("ru\tclient=pi,op\texperi\tdem\t", "run client=pi,opencode experiment=demo"),
        (
            "run backend=sim model=big:3\ttask.path=fol\t",
            "run backend=sim model=big:30b task.path=folder/",
        ),
    ],
)
def test_in_a_real_bash(user, typed, line):
    """The line is wrapped in an `echo` once it is complete, so that it does not run."""
    user.write("folder/file", "")
    user.write("conf/model/big:30b.yaml", "")
    rc = user.write("rc", 'eval "$(matrix completion bash)"\nPS1=ready\n')
    env = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "HOME": str(user.folder)}
    ours, theirs = pty.openpty()
    ends = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    argv = ["bash", "--rcfile", rc, "-i"]
    with subprocess.Popen(argv, cwd=user.folder, env=env, start_new_session=True, **ends) as bash:
        try:
            shown = b""
            while b"ready" not in shown:
                assert select.select([ours], [], [], 60)[0]
                shown += os.read(ours, 4096)
            os.write(ours, f"matrix {typed}\x01echo >line \nexit\n".encode())
            bash.wait(60)
        finally:
            bash.kill()
            os.close(ours)
            os.close(theirs)
    assert (user.folder / "line").read_text() == f"matrix {line}\n"
