import itertools
from dataclasses import dataclass

from .slots import Slot


class Conflict(Exception):
    """The room is taken."""


@dataclass(frozen=True)
class Booking:
    id: int
    room: str
    slot: Slot
    title: str


class Diary:
    def __init__(self, rooms):
        self._bookings = {room: [] for room in rooms}
        self._ids = itertools.count(1)

    def bookings(self, room):
        return sorted(self._bookings[room], key=lambda booking: booking.slot)

    def on_day(self, room, day):
        return [booking for booking in self.bookings(room) if booking.slot.start.date() == day]

    def book(self, room, slot, title):
        for other in self._bookings[room]:
            if other.slot.overlaps(slot):
                raise Conflict(f"{room} is taken by {other.title!r}")
        booking = Booking(next(self._ids), room, slot, title)
        self._bookings[room].append(booking)
        return booking

    def cancel(self, booking):
        self._bookings[booking.room].remove(booking)
