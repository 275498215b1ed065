from datetime import date, timedelta


def add_workdays(start, days, holidays):
    day = date.fromisoformat(start)
    while days > 0:
        day += timedelta(1)
        days -= day.weekday() < 5 and str(day) not in holidays
    return str(day)
