"""Shell completion. Each shell's script hands over the line, and gets whole words back."""

import re
from argparse import SUPPRESS, Action, ArgumentParser
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

from matrix import cli

SHELLS = ("bash", "zsh", "fish")
PLAIN = re.compile(r"[\w@%+=:,./~-]+")  # what a shell takes without quotes


def script(shell: str) -> str:
    return Path(__file__).with_name(f"matrix.{shell}").read_text(encoding="utf-8")


def complete(line: str) -> list[str]:
    """What the last word of a command line, cut at the cursor, may become."""
    *before, word = re.split(r"\s+", line.lstrip())
    offered = _offered(before[1:], word)
    return sorted({one for one in offered if one.startswith(word) and PLAIN.fullmatch(one)})


def _offered(before: list[str], word: str) -> Iterable[str]:
    if not before:
        return ("--help", "--version") if word.startswith("-") else cli.COMMANDS
    if before[0] not in cli.COMMANDS:
        return ()
    from matrix.cli.completion import values

    parser = cli.parser_of(before[0])
    shown = [action for action in parser._actions if action.help != SUPPRESS]
    options = {name: action for action in shown for name in action.option_strings}
    if word.startswith("-"):
        name, equals, _ = word.partition("=")
        if not (equals and name in options):
            return options
        return [f"{name}={one}" for one in values.of_argument(options[name], before, "")]
    waiting = options.get(before[-1])
    action = waiting if waiting and waiting.nargs != 0 else _positional(parser, options, before)
    return values.of_argument(action, before, word) if action else ()


def _positional(
    parser: ArgumentParser, options: dict[str, Action], before: list[str]
) -> Action | None:
    """The argument whose turn it is."""
    given = sum(
        not word.startswith("-") and not (earlier in options and options[earlier].nargs != 0)
        for earlier, word in pairwise(before)
    )
    actions = [action for action in parser._actions if not action.option_strings]
    if given < len(actions):
        return actions[given]
    return actions[-1] if actions and actions[-1].nargs in ("*", "+") else None
