from datetime import date, timedelta


def read_date(text: str) -> date:
    day = date.fromisoformat(text)
    if day.isoformat() != text:
        raise ValueError(f"not written as YYYY-MM-DD: {text!r}")
    return day


def add_workdays(start: str, days: int, holidays: list[str]) -> str:
    day, closed = read_date(start), set(map(read_date, holidays))
    step = timedelta(-1 if days < 0 else 1)
    if days == 0:
        day, days = day - step, 1
    for _ in range(abs(days)):
        day += step
        while day.weekday() > 4 or day in closed:
            day += step
    return day.isoformat()
