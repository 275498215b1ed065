"""A report as one HTML file that needs no network, with the story of each cell that it links to."""

import gzip
from base64 import b64encode
from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec
from jinja2 import Template
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from matrix.report.page.stories import Told, stories
from matrix.report.render import Report

HERE = Path(__file__).parent
BUNDLE = 50  # stories that are packed, and unpacked on a click, together


def page(report: Report, text: str) -> str:
    def chart(_: object, tokens: Sequence[Token], at: int, *rest: Any) -> str:
        return report.charts.get(unquote(str(tokens[at].attrs["src"])), "")

    converter = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    converter.add_render_rule("image", chart)
    converter.add_render_rule("table_open", lambda *_: '<div class="wide"><table>')
    converter.add_render_rule("table_close", lambda *_: "</table></div>")
    script = (HERE / "page.js").read_text(encoding="utf-8")
    template: Template = Template((HERE / "page.html").read_text(encoding="utf-8"), autoescape=True)
    return template.render(
        title=report.sweep.name,
        body=Markup(converter.render(text)),
        style=Markup((HERE / "page.css").read_text(encoding="utf-8")),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        bundles=_bundles(stories(report)),
    )


def _bundles(told: Iterator[tuple[str, Told]]) -> Iterator[tuple[str, str]]:
    """Packed, a story is inert text, and costs the browser nothing until it is opened."""
    while bundle := dict(islice(told, BUNDLE)):
        packed = gzip.compress(msgspec.json.encode(bundle), compresslevel=6, mtime=0)
        yield " ".join(bundle), b64encode(packed).decode()
