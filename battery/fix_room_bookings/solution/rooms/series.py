from datetime import timedelta

from .diary import Conflict


def book_weekly(diary, room, first, title, weeks):
    """Book the slot `first`, and the same slot in the following weeks. Returns the bookings."""
    if weeks < 1:
        raise ValueError("a series has at least one week")
    booked = []
    try:
        for n in range(weeks):
            booked.append(diary.book(room, first.shifted(timedelta(weeks=n)), title))
    except Conflict:
        for booking in booked:
            diary.cancel(booking)
        raise
    return booked
