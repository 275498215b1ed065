from datetime import datetime, time

from .slots import Slot

OPENS = time(8)
CLOSES = time(18)


def free_slots(diary, room, day):
    cursor = datetime.combine(day, OPENS)
    closing = datetime.combine(day, CLOSES)
    free = []
    for booking in diary.on_day(room, day):
        if booking.slot.start.time() >= CLOSES:
            break
        if booking.slot.start > cursor:
            free.append(Slot(cursor, booking.slot.start))
        cursor = max(cursor, booking.slot.end)
    if cursor < closing:
        free.append(Slot(cursor, closing))
    return free
