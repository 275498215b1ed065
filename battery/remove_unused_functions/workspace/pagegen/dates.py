import datetime

MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()


def parse(text):
    return datetime.date.fromisoformat(text)


def ordinal(day):
    suffix = "th" if 11 <= day <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(day % 10, "th")
    return f"{day}{suffix}"


def long_form(date):
    return f"{ordinal(date.day)} {MONTHS[date.month - 1]} {date.year}"


def short_form(date):
    return f"{date.day}/{date.month}"


def timestamp(date):
    return f"{date.isoformat()}T00:00:00Z"
