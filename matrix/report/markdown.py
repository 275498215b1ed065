"""Write Markdown for templates.

A `Markup` value is Markdown already. Every other value is escaped, so that it shows as plain text.
"""

import re
from collections.abc import Iterable

from jinja2 import Undefined
from markupsafe import Markup

from matrix.util.text import listing as plain_listing
from matrix.util.text import printable

UNKNOWN = "\N{EN DASH}"
ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
# What must be escaped. An underscore inside a word need not be, nor a `<` before a space. At the
# start of the text, a sign or a number could begin a list or a heading.
SPECIAL = re.compile(
    r"[\\`*\[\]|~$#>&]|<(?! )|(?<![^\W_])_|_(?![^\W_])"
    r"|^[-+](?=[- ]|$)|^=(?==*$)|(?:(?<=^\d)|(?<=^\d\d))[.)](?= |$)"
)
FENCED = re.compile(r"^(`{3,}).*?^\1$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\[(.*?)\]\(#cell\S*?\)")
NUMERIC = re.compile(rf"[-+<{UNKNOWN}]|[-+<]?\s?\d[\d,./]*\s?(%|[a-zA-Z]{{1,3}})?|unknown")


def escape(value: object) -> Markup:
    """Write any value as Markdown on one line. None becomes a dash."""
    if isinstance(value, Markup):
        return value
    if isinstance(value, int) and not isinstance(value, bool):
        return Markup(f"{value:,}")
    text = UNKNOWN if value is None else printable(" ".join(str(value).split("\n")))
    return Markup(SPECIAL.sub(lambda match: ENTITIES.get(match[0], "\\" + match[0]), text))


def join(values: Iterable[object], separator: str = "", attribute: str | None = None) -> Markup:
    """Escape and join values, or one attribute of each."""
    items = (getattr(value, attribute) if attribute else value for value in values)
    return Markup(separator.join(map(escape, items)))


def listing(values: Iterable[object], most: int = 6) -> Markup:
    """Escape values, and list them as `a, b and c`."""
    return Markup(plain_listing(map(escape, values), most))


def fence(text: str | Undefined, language: str = "") -> Markup:
    """Put text in a code block, with a fence longer than any run of backticks in it."""
    ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", str(text)))])
    return Markup(f"{ticks}{language}\n{printable(str(text)).strip()}\n{ticks}")


def table(block: str) -> Markup:
    """Make a table from lines of `a | b`, the header first. An indented line continues a row.

    A column that is blank or a dash in every row is left out.
    """
    lines = [line for line in re.sub(r"\n  +", " ", block).split("\n") if line.strip()]
    rows = [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)] for line in lines]
    if any(len(row) != len(rows[0]) for row in rows):
        raise ValueError("the rows of this table differ in length")
    columns = [column for column in zip(*rows, strict=True) if set(column[1:]) - {"", UNKNOWN}]
    aligned = zip(*map(_align_column, columns), strict=True)
    return Markup("".join(f"| {' | '.join(row)} |\n" for row in aligned))


def _align_column(column: tuple[str, ...]) -> list[str]:
    """Pad a column to one width, numbers to the right, and add the rule under its header."""
    width = min(40, max(3, *map(len, column)))
    if all(NUMERIC.fullmatch(LINK.sub(r"\1", cell)) for cell in column[1:] if cell):
        head, *body = (cell.rjust(width) for cell in column)
        return [head, "-" * (width - 1) + ":", *body]
    head, *body = (cell.ljust(width) for cell in column)
    return [head, "-" * width, *body]


def tidy(text: str) -> str:
    """Join indented lines to the one before, and drop spare blank lines, outside code blocks."""
    parts, end = [], 0
    for block in FENCED.finditer(text):
        parts += [_tidy_prose(text[end : block.start()]), block[0]]
        end = block.end()
    return "".join([*parts, _tidy_prose(text[end:])]).strip() + "\n"


def _tidy_prose(prose: str) -> str:
    prose = re.sub(r"(?<=\S) ?\n +(?![-*+|>] |\d+\. |```| )", " ", prose)
    return re.sub(r"\n(\s*\n)+", "\n\n", prose)
