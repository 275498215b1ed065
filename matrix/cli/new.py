"""Write a task or a plugin to start from. It works as it is, and nothing is overwritten."""

from argparse import ArgumentParser, Namespace

from matrix.errors import unknown

KINDS = ("client", "parser", "metric", "backend")


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("kind", metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("name", metavar="NAME")
    parser.add_argument(
        "--package", action="store_true", help="a plugin that pip installs, not one in ./plugins"
    )


def main(args: Namespace) -> int:
    if args.kind not in KINDS:
        raise unknown("kind", args.kind, KINDS)
    from matrix.scaffold import plugin

    files, commands = plugin.write(args.kind, args.name, package=args.package)
    print(*(f"Wrote {file}" for file in files), sep="\n")
    print("\nNext:", *commands, sep="\n  ")
    return 0
