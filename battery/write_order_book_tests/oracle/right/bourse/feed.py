"""Changes of the visible book, for subscribers that keep a copy of it."""

from collections import namedtuple

from .orders import BUY, SELL

Update = namedtuple("Update", "number side price quantity")  # quantity 0 removes the level


class Publisher:
    def __init__(self, exchange, levels=10):
        self._exchange = exchange
        self._levels = levels
        self._published = {BUY: {}, SELL: {}}
        self._number = 0

    def poll(self):
        updates = []
        for side, before in self._published.items():
            after = dict(self._exchange.depth(side)[: self._levels])
            for price in sorted(before.keys() | after.keys()):
                if before.get(price) != after.get(price):
                    self._number += 1
                    updates.append(Update(self._number, side, price, after.get(price, 0)))
            self._published[side] = after
        return updates


class Subscriber:
    def __init__(self):
        self._sides = {BUY: {}, SELL: {}}
        self._number = 0

    def receive(self, update):
        if update.number != self._number + 1:
            raise LookupError(f"expected update {self._number + 1}, not {update.number}")
        self._number = update.number
        if update.quantity:
            self._sides[update.side][update.price] = update.quantity
        else:
            del self._sides[update.side][update.price]

    def depth(self, side):
        return sorted(self._sides[side].items(), reverse=side == BUY)
