from collections import namedtuple

BUY, SELL = "buy", "sell"
WAITING, OPEN, FILLED, CANCELLED = "waiting", "open", "filled", "cancelled"

Trade = namedtuple("Trade", "maker taker price quantity")


class Rejected(Exception):
    """The request was refused, and nothing changed."""


def opposite(side):
    return SELL if side == BUY else BUY


class Order:
    def __init__(self, id, owner, side, quantity, price, tif, peak, stop, post_only):
        self.id = id
        self.owner = owner
        self.side = side
        self.remaining = quantity
        self.price = price
        self.tif = tif
        self.peak = peak
        self.stop = stop
        self.post_only = post_only
        self.shown = 0
        self.status = OPEN if stop is None else WAITING

    @property
    def live(self):
        return self.status in (WAITING, OPEN)

    @property
    def may_rest(self):
        return self.price is not None and self.tif == "gtc"

    @property
    def sign(self):
        return 1 if self.side == BUY else -1

    def accepts(self, price):
        return self.price is None or self.sign * (self.price - price) >= 0

    def show(self):
        self.shown = min(self.remaining, self.peak or self.remaining)

    def fill(self, quantity):
        self.remaining -= quantity
        self.shown = max(0, self.shown - quantity)
        if not self.remaining:
            self.status = FILLED

    def shrink(self, quantity):
        self.remaining = quantity
        self.shown = min(self.shown, quantity)
