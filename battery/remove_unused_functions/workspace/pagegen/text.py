import re


def squeeze(text):
    return " ".join(text.split())


def slug(text):
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")


def strip_tags(text):
    return squeeze(re.sub(r"<[^>]*>", "", text))


def shorten(text, width):
    return text if len(text) <= width else text[: width - 3] + "..."


def escape(text):
    return text.replace("&", "&amp;").replace("<", "&lt;")


def word_count(text):
    return len(strip_tags(text).split())
