import unittest

from bourse import Exchange, Rejected


def selling(*orders, **settings):
    """An exchange with sell orders (id, quantity, price, options), owned by their id's initial."""
    x = Exchange(**settings)
    for id, quantity, price, *options in orders:
        x.submit(id, id[0], "sell", quantity, price, **dict(*options))
    return x


def fills(trades):
    return [(trade.maker, trade.quantity) for trade in trades]


class Rules(unittest.TestCase):
    def test_fill_or_kill_counts_hidden_quantity(self):
        x = selling(("a", 4, 10, {"peak": 2}))
        self.assertEqual(fills(x.submit("z", "z", "buy", 4, 10, "fok")), [("a", 2), ("a", 2)])

    def test_fill_or_kill_ignores_own_and_dearer_orders(self):
        x = selling(("a", 2, 10), ("b", 2, 10), ("c", 2, 11))
        self.assertEqual(x.submit("z", "a", "buy", 4, 10, "fok"), [])
        self.assertEqual(x.depth("sell"), [(10, 4), (11, 2)])

    def test_peak_is_not_topped_up(self):
        x = selling(("a", 9, 10, {"peak": 3}))
        x.submit("z", "z", "buy", 1)
        x.amend("a", quantity=7)
        self.assertEqual(x.depth("sell"), [(10, 2)])

    def test_refused_amendment_changes_nothing(self):
        x = selling(("a", 2, 10, {"post_only": True}), ("b", 2, 10))
        x.submit("y", "y", "buy", 1, 9)
        self.assertRaises(Rejected, x.amend, "a", price=9)
        self.assertEqual(fills(x.submit("z", "z", "buy", 1)), [("a", 1)])

    def test_amendment_without_a_change_keeps_its_place(self):
        x = selling(("a", 2, 10), ("b", 2, 10))
        x.amend("a", quantity=2)
        self.assertEqual(fills(x.submit("z", "z", "buy", 1)), [("a", 1)])

    def test_every_trade_of_an_amendment_triggers_stops(self):
        x = selling(("a", 1, 10), ("b", 1, 12))
        x.submit("s", "s", "sell", 1, 50, stop=10)
        x.submit("z", "z", "buy", 2, 5)
        x.amend("z", price=12)
        self.assertEqual(x.status("s"), "open")

    def test_stops_enter_oldest_first(self):
        x = selling(("a", 9, 10))
        for id, stop in [("s", 9), ("t", 10), ("u", 8)]:
            x.submit(id, id, "buy", 1, stop=stop)
        self.assertEqual([t.taker for t in x.submit("z", "z", "buy", 1)], ["z", "s", "t", "u"])

    def test_limit_counts_waiting_orders_and_replaces_amended_ones(self):
        x = selling(("a1", 4, 10), ("a2", 4, None, {"stop": 5}), position_limit=10)
        self.assertRaises(Rejected, x.submit, "a3", "a", "sell", 3, 10)
        x.amend("a1", quantity=6)

    def test_limit_counts_a_short_position(self):
        x = selling(("a1", 6, 10), position_limit=10)
        x.submit("z", "z", "buy", 6)
        self.assertRaises(Rejected, x.submit, "a2", "a", "sell", 5, 10)
        x.submit("a3", "a", "buy", 16, 5)

    def test_fees_round_up(self):
        x = selling(("a", 101, 100), maker_bps=1, taker_bps=2)
        x.submit("y", "z", "buy", 100)
        x.submit("z", "z", "buy", 1)
        self.assertEqual((x.fees("a"), x.fees("z")), (2, 3))
