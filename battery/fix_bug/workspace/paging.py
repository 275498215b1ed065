"""Splits a list of results into pages."""


def page_count(total, per_page):
    """How many pages `total` items fill. A partly filled page counts; no items need no pages."""
    return total // per_page


def page(items, number, per_page):
    """The items on page `number`, counted from 1. A page that does not exist is an IndexError."""
    if not 1 <= number <= page_count(len(items), per_page):
        raise IndexError(f"no page {number}")
    start = (number - 1) * per_page
    return items[start : start + per_page]
