"""Print the script that completes commands, options, keys and values in a shell.

Add to ~/.bashrc: eval "$(matrix completion bash)"
"""

from argparse import SUPPRESS, ArgumentParser, Namespace

from matrix.cli.completion import words


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("shell", nargs="?", choices=words.SHELLS, default="bash")
    parser.add_argument("--line", help=SUPPRESS)  # how the scripts ask


def main(args: Namespace) -> int:
    if args.line is None:
        print(words.script(args.shell), end="")
        return 0
    offered = words.complete(args.line)
    print("".join(f"{word}\n" for word in offered), end="")
    return 0 if offered else 1
