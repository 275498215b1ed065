from . import dates
from .text import shorten, strip_tags


def filter_upper(value):
    return value.upper()


def filter_teaser(value):
    return shorten(strip_tags(value), 30)


def filter_long_date(value):
    return dates.long_form(dates.parse(value))


def short_date_filter(value):
    return dates.short_form(dates.parse(value))
