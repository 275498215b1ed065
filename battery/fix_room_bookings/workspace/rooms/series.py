from datetime import timedelta


def book_weekly(diary, room, first, title, weeks):
    """Book the slot `first`, and the same slot in the following weeks. Returns the bookings."""
    if weeks < 1:
        raise ValueError("a series has at least one week")
    return [diary.book(room, first.shifted(timedelta(weeks=n)), title) for n in range(weeks)]
