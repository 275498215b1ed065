from . import dates
from .text import escape, slug


def entry(fields):
    updated = dates.timestamp(dates.parse(fields["date"]))
    title = escape(fields["title"])
    return f"<entry><id>{slug(title)}</id><title>{title}</title><updated>{updated}</updated></entry>"


def build_feed(posts):
    return "<feed>" + "".join(map(entry, posts)) + "</feed>"
