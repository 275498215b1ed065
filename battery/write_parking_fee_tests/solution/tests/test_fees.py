import unittest
from datetime import datetime, timedelta

from parking import Stay, fee_cents

MONDAY = datetime(2025, 3, 3, 9)
FRIDAY, SATURDAY, SUNDAY = (MONDAY + timedelta(days=days) for days in (4, 5, 6))


def stay(entry=MONDAY, vehicle="car", **length):
    return Stay(entry, entry + timedelta(**length), vehicle)


class FeeTest(unittest.TestCase):
    def test_impossible_stays_are_refused(self):
        self.assertRaises(ValueError, stay, seconds=-1)
        self.assertRaises(ValueError, stay, vehicle="bus", hours=1)

    def test_a_short_stay_is_free(self):
        self.assertEqual(fee_cents(stay(seconds=0)), 0)
        self.assertEqual(fee_cents(stay(minutes=15)), 0)
        self.assertEqual(fee_cents(stay(minutes=15, seconds=1)), 250)

    def test_each_started_hour_is_charged(self):
        self.assertEqual(fee_cents(stay(minutes=60)), 250)
        self.assertEqual(fee_cents(stay(minutes=61)), 500)
        self.assertEqual(fee_cents(stay(vehicle="van", hours=1)), 400)
        self.assertEqual(fee_cents(stay(vehicle="motorbike", hours=1)), 100)

    def test_a_weekend_entry_halves_the_rate(self):
        self.assertEqual(fee_cents(stay(SATURDAY, hours=2)), 250)
        self.assertEqual(fee_cents(stay(SUNDAY, hours=25)), 2125)
        self.assertEqual(fee_cents(stay(FRIDAY, hours=25)), 2250)

    def test_each_day_is_capped(self):
        self.assertEqual(fee_cents(stay(hours=9)), 2000)
        self.assertEqual(fee_cents(stay(hours=57)), 6000)

    def test_members_pay_less(self):
        self.assertEqual(fee_cents(stay(hours=3), member=True), 630)
        self.assertEqual(fee_cents(stay(hours=12), member=True), 1700)

    def test_a_lost_ticket_sets_a_minimum(self):
        self.assertEqual(fee_cents(stay(minutes=5), lost_ticket=True), 3000)
        self.assertEqual(fee_cents(stay(hours=2), member=True, lost_ticket=True), 3000)
        self.assertEqual(fee_cents(stay(hours=48), lost_ticket=True), 4000)
