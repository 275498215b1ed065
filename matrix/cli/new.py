"""Write a task, a suite or a plugin. It works as it is, and nothing is overwritten.

`matrix new suite` and --from-commit make tasks from a repository's commits, and only read that
repository. After Ctrl-C, or with a larger --limit, the same command goes on where it stopped. It
gives up after eight commits in a row whose tests cannot be run. --verbose prints the log behind
each commit that was left out.

--from-commit also takes a merge, as one change to its first parent. If the task fails its checks,
its folder is kept: mend its setup.sh, dependencies/ or oracle/run.sh, and repeat the command. To
list the tests of a finished task again, remove its oracle/tests.json first. A cheat that works
only marks this task for review, whereas a suite leaves its commit out.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from matrix.cli.scaffold import KINDS
from matrix.types.settings import JAIL
from matrix.util.errors import BadInput, unknown


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("kind", metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("name", metavar="NAME", help="what to call it")
    parser.add_argument(
        "--package", action="store_true", help="a plugin that pip installs, not one in ./plugins"
    )
    agent = parser.add_argument_group(
        "a client for a published agent"
    ).add_mutually_exclusive_group()
    agent.add_argument("--npm", metavar="PACKAGE@VERSION", help="its package on npm")
    agent.add_argument("--pip", metavar="PACKAGE==VERSION", help="its package on PyPI")
    commit = parser.add_argument_group("a task from a real fix, or a suite from many")
    commit.add_argument("--from-commit", metavar="REV", help="a commit that changes code and tests")
    commit.add_argument(
        "--commits",
        metavar="RANGE",
        help="for a suite: a range such as v1.0..main, or HEAD for the whole history",
    )
    commit.add_argument(
        "--limit",
        metavar="N",
        type=int,
        help="for a suite: stop at N tasks, newest first, counting those marked for review",
    )
    commit.add_argument("--repo", metavar="DIR", type=Path, help="the repository (default: .)")
    commit.add_argument(
        "--test-command",
        metavar="CMD",
        help="instead of the runner that is detected: a shell command that leaves JUnit XML in "
        "$JUNIT_DIR",
    )
    commit.add_argument(
        "--image",
        help="instead of installing dependencies: an image that has them, or FOLDER/Dockerfile",
    )
    commit.add_argument("--sandbox", default=JAIL, help="where installs and tests run")
    commit.add_argument(
        "overrides",
        nargs="*",
        default=[],  # or argparse names it among the required arguments
        metavar="KEY=VALUE",
        help="roles.judge=MODEL has that model write the prompts; backend=NAME says where it is",
    )


def main(args: Namespace) -> int:
    _check_options(args)
    if args.kind == "suite" or args.from_commit is not None:
        print(_write_from_commits(args))
    else:
        print(_write_task(args) if args.kind == "task" else _write_plugin(args))
    return 0


def _check_options(args: Namespace) -> None:
    """Refuse the options that this kind does not take."""
    if args.kind not in KINDS:
        raise unknown("kind", args.kind, KINDS)
    if args.kind != "task" and args.from_commit is not None:
        raise BadInput("--from-commit is for tasks; a suite takes --commits RANGE")
    if args.kind == "suite" and args.commits is None:
        raise BadInput("a suite needs --commits RANGE, such as HEAD~100.. or HEAD for all")
    if args.kind != "suite" and (args.commits is not None or args.limit is not None):
        raise BadInput("--commits and --limit are for `matrix new suite`")
    if args.limit is not None and args.limit < 1:
        raise BadInput("--limit must be 1 or more")
    if args.from_commit is None and args.kind != "suite":
        if args.repo or args.test_command or args.image:
            raise BadInput("--repo, --test-command and --image need --from-commit REV")
        if args.overrides:
            raise BadInput(f"unrecognized arguments: {' '.join(args.overrides)}")
    if args.kind in ("task", "suite") and args.package:
        raise BadInput("--package is for plugins, not tasks")
    if args.kind != "client" and (args.npm is not None or args.pip is not None):
        raise BadInput("--npm and --pip are for clients")


def _write_from_commits(args: Namespace) -> str:
    """Write a suite or the task of one commit, and return the message for the user."""
    import asyncio

    from matrix.cli.scaffold import from_commit
    from matrix.cli.signals import run_until_signal

    write = from_commit.write_suite if args.kind == "suite" else from_commit.write_task
    try:
        return asyncio.run(run_until_signal(write(args)))
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


def _write_plugin(args: Namespace) -> str:
    """Write a plugin, and return the message for the user."""
    from matrix.cli.scaffold import plugin

    files, commands = plugin.write(
        args.kind, args.name, package=args.package, npm=args.npm, pip=args.pip
    )
    wrote = "".join(f"Wrote {file}\n" for file in files)
    return "\n  ".join([f"{wrote}\nNext:", *commands])


def _write_task(args: Namespace) -> str:
    """Write an example task, and return the message for the user."""
    from matrix.cli.scaffold import task

    return f"Wrote {task.write(args.name)}.\nNext: matrix check {args.name}"
