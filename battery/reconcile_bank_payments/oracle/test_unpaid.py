import csv
import unittest
from pathlib import Path


def rows_of(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return [row for row in csv.reader(file) if row]


class UnpaidTest(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.rows = rows_of("unpaid.csv")
        self.expected = rows_of(Path(__file__).with_name("expected.csv"))

    def test_the_right_invoices_are_listed(self):
        self.assertCountEqual([row[0] for row in self.rows], [row[0] for row in self.expected])

    def test_the_amounts_are_right(self):
        self.assertCountEqual(self.rows, self.expected)

    def test_the_rows_are_in_order(self):
        self.assertEqual(self.rows, self.expected)
