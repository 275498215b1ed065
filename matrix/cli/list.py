"""List the backends, clients, tasks and more that you can choose, and where each comes from."""

import sys
from argparse import ArgumentParser, Namespace

from matrix.cli import catalogue
from matrix.util.errors import unknown


def arguments(parser: ArgumentParser) -> None:
    kinds = ", ".join(catalogue.BUILT_IN_KINDS)
    parser.add_argument(
        "kinds", nargs="*", metavar="KIND", help=f"what to list (default: all): {kinds}"
    )


def main(args: Namespace) -> int:
    from matrix.util.tables import print_table

    kinds = [_singular(word) for word in args.kinds] or catalogue.kinds()
    if "parser" in kinds:  # whoever wrote a parser plugin looks for it under that word
        kinds.append("format")
    for kind in dict.fromkeys(kinds):
        title = "format (parser plugins)" if kind == "format" else kind
        print_table((title, "from", "what it is"), catalogue.of(kind), sys.stdout)
        if kind == "model":
            print("These are only the presets. `matrix doctor` lists the models on your server.")
        print()
    return 0


def _singular(word: str) -> str:
    for kind in catalogue.kinds():
        if word in (kind, f"{kind}s", f"{kind}es", f"{kind.removesuffix('y')}ies"):
            return kind
    raise unknown("kind", word, catalogue.kinds())
