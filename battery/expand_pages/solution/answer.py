import re


def expand_pages(selection: str, last: int) -> list[int]:
    pages: list[int] = []
    for part in (part.strip(" ") for part in selection.split(",")):
        if part in ("", "-") or not re.fullmatch(r"[0-9]*-?[0-9]*", part):
            raise ValueError(f"malformed part: {part!r}")
        left, dash, right = part.partition("-")
        start = int(left or 1)
        end = int(right or last) if dash else start
        if not (1 <= start <= last and 1 <= end <= last):
            raise ValueError(f"no such page: {part!r}")
        step = 1 if start <= end else -1
        pages += range(start, end + step, step)
    return list(dict.fromkeys(pages))
