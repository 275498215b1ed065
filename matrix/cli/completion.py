"""Print the script that completes commands, options, keys and values in a shell.

Add to ~/.bashrc: eval "$(matrix completion bash)"
"""

from argparse import SUPPRESS, ArgumentParser, Namespace

from matrix import completion


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("shell", nargs="?", choices=completion.SHELLS, default="bash")
    parser.add_argument("--line", help=SUPPRESS)  # how the scripts ask


def main(args: Namespace) -> int:
    if args.line is None:
        print(completion.script(args.shell), end="")
        return 0
    words = completion.complete(args.line)
    print("".join(f"{word}\n" for word in words), end="")
    return 0 if words else 1
