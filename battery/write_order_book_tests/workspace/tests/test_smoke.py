import unittest

from bourse import Exchange


class SmokeTest(unittest.TestCase):
    def test_a_trade(self):
        x = Exchange()
        x.submit("a1", "A", "sell", 10, price=101)
        self.assertEqual(x.submit("b1", "B", "buy", 4), [("a1", "b1", 101, 4)])
