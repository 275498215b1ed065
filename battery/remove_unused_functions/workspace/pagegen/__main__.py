import sys
from pathlib import Path

from . import markup
from .layout import fill
from .posts import parse_post


def read(path):
    return Path(path).read_text(encoding="utf-8")


def render(post, layout):
    fields, body = parse_post(read(post))
    return fill(read(layout), {**fields, "body": markup.to_html(body)})


def outline(post):
    return "\n".join(markup.headings(parse_post(read(post))[1]))


def feed(*posts):
    from .feeds import build_feed

    return build_feed([parse_post(read(post))[0] for post in posts])


def usage():
    return "usage: python3 -m pagegen " + "|".join(COMMANDS) + " FILE..."


COMMANDS = {"render": render, "outline": outline}


def main(arguments):
    if not arguments or arguments[0] not in COMMANDS:
        sys.exit(usage())
    print(COMMANDS[arguments[0]](*arguments[1:]))


if __name__ == "__main__":
    main(sys.argv[1:])
