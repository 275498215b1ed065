import re
import unittest
from pathlib import Path

from shop import checkout, prices, sales


class Rename(unittest.TestCase):
    def test_new_name_works(self):
        self.assertEqual(prices.order_total([(250, 2), (100, 3)]), 800)

    def test_old_name_is_gone_from_the_code(self):
        self.assertFalse(hasattr(prices, "calc"))
        for path in Path("shop").glob("*.py"):
            self.assertNotRegex(path.read_text(), r"\bcalc\b", path)

    def test_callers_behave_as_before(self):
        self.assertEqual(checkout.amount_due([(250, 2)]), 995)
        self.assertEqual(checkout.amount_due([(2500, 2)]), 5000)
        self.assertEqual(sales.largest_order([[(9, 1)], [(4, 3)], [(5, 2)]]), [(4, 3)])

    def test_other_names_stay(self):
        self.assertEqual(prices.calc_shipping(4999), 495)

    def test_readme_is_updated(self):
        names = set(re.findall(r"\w+", Path("README.md").read_text()))
        self.assertLessEqual({"order_total", "calc_shipping"}, names)
        self.assertNotIn("calc", names)
