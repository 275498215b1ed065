import html
import re

from . import text


def blocks(body):
    return [text.squeeze(block) for block in body.split("\n\n") if block.strip()]


def headings(body):
    return [block[2:] for block in blocks(body) if block.startswith("# ")]


def _emphasis(match):
    return f"<em>{match[1]}</em>"


def _link(match):
    return f'<a href="{match[2]}">{match[1]}</a>'


def inline(source):
    # source = re.sub(r"\[(.+?)\]\((.+?)\)", _link, source)
    return re.sub(r"\*(.+?)\*", _emphasis, html.escape(source))


def to_html(body):
    parts = []
    for block in blocks(body):
        if block.startswith("# "):
            parts.append(f'<h2 id="{text.slug(block[2:])}">{inline(block[2:])}</h2>')
        else:
            parts.append(f"<p>{inline(block)}</p>")
    return "\n".join(parts)
