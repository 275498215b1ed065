import re
from typing import NamedTuple

from .catalog import QueryError

KEYWORDS = set(
    "AND AS ASC BY DESC DISTINCT FROM GROUP HAVING INNER IS JOIN LIMIT NOT NULL ON OR ORDER "
    "SELECT WHERE".split()
)
TOKEN = re.compile(
    r"\s*(?:(?P<number>\d+)|(?P<name>[A-Za-z_]\w*)|'(?P<text>(?:[^']|'')*)'"
    r"|(?P<symbol><>|<=|>=|[-+*=<>(),.]))"
)


class Token(NamedTuple):
    kind: str  # number, name, text, end, or the keyword or symbol itself
    text: str


def tokenize(sql):
    sql = sql.rstrip()
    at = 0
    while at < len(sql):
        match = TOKEN.match(sql, at)
        if not match:
            raise QueryError(f"cannot read {sql[at:].strip()[:10]!r}")
        kind, text, at = match.lastgroup, match[match.lastgroup], match.end()
        if kind == "symbol" or (kind == "name" and text.upper() in KEYWORDS):
            kind = text.upper()
        yield Token(kind, text)
    yield Token("end", "the end")
