"""Parse the `matrix` command line, and run the command that it names.

Each subcommand is a module of this package, which is imported only when it is used. Its docstring
is its help text, `arguments(parser)` declares its options, and `main(args)` returns its status.
"""

import argparse
import atexit
import gc
import io
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from types import ModuleType

from matrix import __version__
from matrix.util.errors import BadInput, unknown

COMMANDS = {
    "run": "try models and agents on tasks; one such run is a sweep",
    "resume": "finish a sweep that was stopped, or that met faults",
    "status": "list the sweeps, and watch one that is running",
    "report": "write a report on a sweep, or compare several",
    "sql": "query the results",
    "show": "show the transcript of a cell, which is one try at a task",
    "shell": "open a shell in the files that a cell left",
    "check": "test that each task's oracle, its hidden check, grades rightly",
    "rescore": "measure or grade stored cells again, with no model",
    "parse": "find the tool calls in replies, and how each reply ends",
    "tags": "find folder names that a model is apt to misspell",
    "doctor": "check this machine, a model or a client, and say what to mend",
    "list": "list the backends, clients, tasks and more that you can choose",
    "new": "write a task, a suite or a plugin to start from",
    "export": "write a sweep as an archive, tables or trajectories",
    "import": "merge an archive from another machine",
    "rename": "give a sweep another name",
    "remove": "delete sweeps, with their evidence",
    "completion": "print the script for tab completion in bash, zsh or fish",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    name, *rest = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name == "help":
        name, *rest = [*rest, "--help"]
    if name in ("-h", "--help"):
        print(_usage())
        return 0
    if name in ("-V", "--version"):
        print(f"matrix {__version__}")
        return 0
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s", handlers=[StderrHandler()])
    # Imports build many objects and few cycles. Collecting them less often, and not at exit,
    # saves about a fifth of a short command's time.
    gc.set_threshold(50_000, 20, 20)
    atexit.register(gc.freeze)
    try:
        return _run_command(name, rest)
    except BadInput as error:
        from matrix.util.credentials import mask

        print(mask(f"matrix: {error}"), file=sys.stderr)
        return 2
    except BrokenPipeError:  # as after `| head`; the flush at exit must not fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        return 130


def _run_command(name: str, arguments: list[str]) -> int:
    """Parse a subcommand's arguments, and run it."""
    if name not in COMMANDS:
        raise unknown("command", name, COMMANDS)
    parser = parser_of(name)
    args, extra = parser.parse_known_intermixed_args(arguments)
    if extra:
        hint = "; a setting has no dashes, as in model=NAME" if name in ("run", "doctor") else ""
        parser.error(f"unrecognized arguments: {' '.join(extra)}{hint}")
    logging.getLogger("matrix").setLevel(logging.DEBUG if args.verbose else logging.INFO)
    status: int = _command_module(name).main(args)
    return status


def parser_of(name: str) -> argparse.ArgumentParser:
    """Build a subcommand's parser, with the options that all subcommands share."""
    parser = argparse.ArgumentParser(
        f"matrix {name}", description=_command_module(name).__doc__, formatter_class=HelpFormatter
    )
    _command_module(name).arguments(parser)
    parser.add_argument("--verbose", action="store_true", help="show tracebacks and debug messages")
    return parser


def _command_module(name: str) -> ModuleType:
    return import_module(f"matrix.cli.{'import_' if name == 'import' else name}")


def _usage() -> str:
    """Return the text of `matrix --help`."""
    commands = "\n".join(f"  {name:<12}{purpose}" for name, purpose in COMMANDS.items())
    return (
        "usage: matrix COMMAND [ARGUMENT...]\n\n"
        "Benchmark coding agents on local models.\n\n"
        f"{commands}\n\n"
        "Start with `matrix run experiment=demo`. `matrix COMMAND --help` explains a command."
    )


class HelpFormatter(argparse.HelpFormatter):
    """A formatter that keeps the paragraphs of a description apart."""

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        fill = super()._fill_text
        return "\n\n".join(fill(paragraph, width, indent) for paragraph in text.split("\n\n"))


class StderrHandler(logging.Handler):
    """A log handler that looks up `sys.stderr` each time, since a progress table replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a full disk or closed pipe must not end a sweep
            sys.stderr.write(f"{self.format(record)}\n")

    def format(self, record: logging.LogRecord) -> str:
        """Spell out control characters, since a message or traceback may quote a model."""
        from matrix.util.credentials import mask
        from matrix.util.text import printable  # it loads YAML, which `--help` does without

        return printable(mask(super().format(record)))
