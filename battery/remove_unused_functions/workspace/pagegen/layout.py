import re

from . import filters


def apply_filter(name, value):
    return getattr(filters, f"filter_{name}")(value)


def fill(layout, fields):
    def replace(match):
        field, *names = [part.strip() for part in match[1].split("|")]
        value = fields.get(field, "")
        for name in names:
            value = apply_filter(name, value)
        return value

    return re.sub(r"\{\{(.+?)\}\}", replace, layout)


def fields_used(layout):
    return sorted(set(re.findall(r"\{\{\s*(\w+)", layout)))
