"""One incoming order against the book."""

from .book import Side
from .orders import BUY, CANCELLED, OPEN, SELL, Trade, opposite


class Matcher:
    def __init__(self):
        self.sides = {BUY: Side(BUY), SELL: Side(SELL)}

    def would_cross(self, order, price):
        best = self.sides[opposite(order.side)].first()
        return best is not None and order.sign * (price - best.price) >= 0

    def withdraw(self, order):
        self.sides[order.side].remove(order)

    def enter(self, order):
        order.status = OPEN
        trades = []
        if order.tif != "fok" or self._available(order) >= order.remaining:
            trades = self._sweep(order)
        if order.remaining and order.may_rest:
            self.sides[order.side].add(order)
        elif order.remaining:
            order.status = CANCELLED
        return trades

    def _available(self, order):
        total = 0
        for resting in self.sides[opposite(order.side)]:
            if not order.accepts(resting.price):
                break
            if resting.owner != order.owner:
                total += resting.remaining
        return total

    def _sweep(self, order):
        side = self.sides[opposite(order.side)]
        trades = []
        while order.remaining:
            resting = side.first()
            if resting is None or not order.accepts(resting.price):
                break
            if resting.owner == order.owner:
                side.remove(resting)
                resting.status = CANCELLED
                continue
            quantity = min(order.remaining, resting.shown)
            order.fill(quantity)
            resting.fill(quantity)
            trades.append(Trade(resting.id, order.id, resting.price, quantity))
            if not resting.shown:
                side.remove(resting)
                if resting.remaining:
                    side.add(resting)
        return trades
