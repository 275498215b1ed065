import re

DAY = 24 * 60


def read_period(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{2}):([0-5][0-9])-([0-9]{2}):([0-5][0-9])", text)
    if match:
        start, end = (int(match[n]) * 60 + int(match[n + 1]) for n in (1, 3))
        if start < end <= DAY:
            return start, end
    raise ValueError(f"not a period: {text!r}")


def free_slots(busy: list[str], minutes: int) -> list[str]:
    if minutes < 1:
        raise ValueError("minutes must be at least 1")
    free, now = [], 0
    for start, end in [*sorted(map(read_period, busy)), (DAY, DAY)]:
        if start - now >= minutes:
            free.append(f"{now // 60:02}:{now % 60:02}-{start // 60:02}:{start % 60:02}")
        now = max(now, end)
    return free
