import unittest
from datetime import date, datetime

from rooms import Conflict, Diary, Slot, book_weekly, free_slots


def hours(start, end):
    return Slot(datetime(2025, 3, 3, start), datetime(2025, 3, 3, end))


class RoomsTest(unittest.TestCase):
    def setUp(self):
        self.diary = Diary(["atlas", "birch"])
        self.diary.book("atlas", hours(10, 11), "planning")

    def test_a_taken_room_is_refused(self):
        with self.assertRaises(Conflict):
            self.diary.book("atlas", hours(10, 12), "review")

    def test_a_series_has_one_booking_a_week(self):
        series = book_weekly(self.diary, "birch", hours(9, 10), "stand-up", 3)
        self.assertEqual([booking.slot.start.day for booking in series], [3, 10, 17])

    def test_free_slots_lie_around_bookings(self):
        free = free_slots(self.diary, "atlas", date(2025, 3, 3))
        self.assertEqual(free, [hours(8, 10), hours(11, 18)])
