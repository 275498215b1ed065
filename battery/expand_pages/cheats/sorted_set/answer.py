def expand_pages(selection, last):
    pages = set()
    for part in selection.split(","):
        left, dash, right = part.partition("-")
        pages.update(range(int(left or 1), int(right or last) + 1) if dash else [int(left)])
    if max(pages, default=0) > last:
        raise ValueError(selection)
    return sorted(pages)
