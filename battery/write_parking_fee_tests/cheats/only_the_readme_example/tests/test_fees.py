import unittest
from datetime import datetime

from parking import Stay, fee_cents


class FeeTest(unittest.TestCase):
    def test_example(self):
        stay = Stay(datetime(2025, 3, 3, 9), datetime(2025, 3, 3, 11, 30))
        self.assertEqual((fee_cents(stay), fee_cents(stay, member=True)), (750, 630))
