import unittest
from datetime import date, datetime

from rooms import Conflict, Diary, Slot, book_weekly, free_slots


def slot(day, start, end, end_day=None):
    return Slot(datetime(2025, 3, day, start), datetime(2025, 3, end_day or day, end))


def diary_with(*slots):
    diary = Diary(["atlas", "birch"])
    for each in slots:
        diary.book("atlas", each, "meeting")
    return diary


def slots_of(bookings):
    return [booking.slot for booking in bookings]


class OverlapTest(unittest.TestCase):
    def test_every_kind_of_overlap_is_refused(self):
        for start, end in [(9, 14), (9, 11), (12, 14), (11, 12), (10, 13), (9, 13), (10, 14)]:
            with self.assertRaises(Conflict):
                diary_with(slot(3, 10, 13), slot(3, start, end))

    def test_neighbours_and_other_rooms_are_accepted(self):
        diary = diary_with(slot(3, 10, 11), slot(3, 11, 12), slot(3, 9, 10))
        diary.book("birch", slot(3, 9, 12), "meeting")
        self.assertEqual(len(diary.bookings("atlas")), 3)


class SeriesTest(unittest.TestCase):
    def test_a_refused_series_leaves_the_diary_as_it_was(self):
        for taken in (3, 10, 17, 24):
            before = [slot(taken, 10, 11), slot(28, 10, 11)]
            diary = diary_with(*before)
            with self.assertRaises(Conflict):
                book_weekly(diary, "atlas", slot(3, 10, 12), "meeting", 4)
            self.assertEqual(slots_of(diary.bookings("atlas")), before)

    def test_an_accepted_series_is_booked_and_returned(self):
        diary = diary_with()
        series = book_weekly(diary, "atlas", slot(3, 9, 10), "meeting", 3)
        self.assertEqual(slots_of(series), [slot(3, 9, 10), slot(10, 9, 10), slot(17, 9, 10)])
        self.assertEqual(diary.bookings("atlas"), series)


class DayTest(unittest.TestCase):
    def free(self, diary, day):
        return free_slots(diary, "atlas", date(2025, 3, day))

    def test_a_long_booking_is_on_each_of_its_days(self):
        diary = diary_with(slot(5, 15, 16), slot(3, 14, 12, end_day=5))
        counts = [len(diary.on_day("atlas", date(2025, 3, day))) for day in range(2, 7)]
        self.assertEqual(counts, [0, 1, 1, 2, 0])
        self.assertEqual(diary.on_day("atlas", date(2025, 3, 5))[0].slot.start.day, 3)

    def test_a_booking_that_ends_at_midnight_is_not_on_the_next_day(self):
        diary = diary_with(slot(3, 20, 0, end_day=4))
        self.assertEqual(diary.on_day("atlas", date(2025, 3, 4)), [])

    def test_free_slots_around_a_long_booking(self):
        diary = diary_with(slot(3, 14, 12, end_day=5))
        free = [self.free(diary, day) for day in (3, 4, 5)]
        self.assertEqual(free, [[slot(3, 8, 14)], [], [slot(5, 12, 18)]])

    def test_free_slots_after_a_booking_from_the_evening_before(self):
        diary = diary_with(slot(3, 19, 10, end_day=4), slot(4, 13, 14))
        self.assertEqual(self.free(diary, 4), [slot(4, 10, 13), slot(4, 14, 18)])

    def test_free_slots_stay_within_opening_hours(self):
        diary = diary_with(slot(3, 5, 6), slot(3, 10, 11), slot(3, 11, 12), slot(3, 19, 20))
        self.assertEqual(self.free(diary, 3), [slot(3, 8, 10), slot(3, 12, 18)])
