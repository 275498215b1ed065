from .text import squeeze as clean


def parse_post(source):
    head, _, body = source.partition("\n\n")
    return dict(map(parse_field, head.splitlines())), body


def parse_field(line):
    # Unlike parse_list, this keeps commas.
    key, _, value = line.partition(":")
    return key.strip(), clean(value)


def parse_list(text):
    return [parse_item(item) for item in text.strip("[]").split(",")]


def parse_item(text):
    text = text.strip()
    return parse_list(text) if text.startswith("[") else clean(text)
