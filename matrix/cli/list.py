"""The backends, clients, tasks and more that you can choose, and where each comes from."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from matrix import folders, registry
from matrix.database.formats import print_table
from matrix.errors import unknown
from matrix.text import read_text

Row = tuple[str, str, str]  # name, origin, description

SHELVES: dict[str, registry.Shelf[Any] | None] = {
    "backend": registry.backends,
    "model": None,
    "client": registry.clients,
    "task": registry.tasks,
    "experiment": None,
    "decoding": None,
    "parser": None,
    "customer": registry.customers,
    "sandbox": registry.sandboxes,
    "format": registry.parsers,
    "metric": registry.metrics,
    "report": None,
}
TITLES = {"format": "format (parser plugins)"}


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=f"only {', '.join(SHELVES)}")


def main(args: Namespace) -> int:
    kinds = [_kind(word) for word in args.kinds] or list(SHELVES)
    for kind in kinds:
        rows = [*_plugins(kind), *_files(kind), *(_battery() if kind == "task" else ())]
        print_table(
            (TITLES.get(kind, kind), "from", "what it is"), _first_of_each(rows), sys.stdout
        )
        print()
    return 0


def _kind(word: str) -> str:
    for kind in SHELVES:
        if word in (kind, f"{kind}s", f"{kind}es"):
            return kind
    raise unknown("kind", word, SHELVES)


def _plugins(kind: str) -> Iterator[Row]:
    shelf = SHELVES[kind]
    for name, plugin in shelf.items() if shelf else ():
        assert shelf
        about = getattr(plugin, "definition", None) or plugin.__doc__ or ""
        mark = "UNTESTED. " if getattr(plugin, "untested", False) else ""
        yield name, shelf.origin(name), mark + about.strip().partition("\n")[0]


def _files(kind: str) -> Iterator[Row]:
    roots = folders.searched("reports" if kind == "report" else "conf")
    for root in roots:
        for file in sorted(root.glob("[!_]*.md*" if kind == "report" else f"{kind}/*.yaml")):
            yield (
                file.name.partition(".")[0] if kind == "report" else file.stem,
                _origin(file),
                _comment(file),
            )


def _battery() -> Iterator[Row]:
    for root in folders.searched("battery"):
        for prompt in sorted(root.glob("*/prompt.md")):
            opening = read_text(prompt).strip().partition("\n")[0].lstrip("# ")
            yield prompt.parent.name, _origin(prompt.parent), opening[:90]


def _origin(path: Path) -> str:
    own = {folders.own("conf"), folders.own("battery"), folders.own("reports")} & {*path.parents}
    return f"./{os.path.relpath(path)}" if own else "built in"


def _comment(file: Path) -> str:
    """The first line of the comment that opens a YAML file or a template."""
    lines = (line for line in read_text(file).splitlines() if "@package" not in line)
    first = next(lines, "")
    return first.strip("{#-} ") if first.startswith(("#", "{#")) else ""


def _first_of_each(rows: list[Row]) -> list[Row]:
    found: dict[str, Row] = {}
    for row in rows:
        found.setdefault(row[0], row)
    return list(found.values())
