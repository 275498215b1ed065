from bisect import insort
from collections import deque

from .orders import BUY


class Side:
    """The resting orders of one side: a queue for each price."""

    def __init__(self, side):
        self._rank = (lambda price: -price) if side == BUY else (lambda price: price)
        self._prices = []
        self._queues = {}

    def __iter__(self):
        for price in self._prices:
            yield from self._queues[price]

    def first(self):
        return next(iter(self), None)

    def add(self, order):
        if order.price not in self._queues:
            self._queues[order.price] = deque()
            insort(self._prices, order.price, key=self._rank)
        order.show()
        self._queues[order.price].append(order)

    def remove(self, order):
        queue = self._queues[order.price]
        queue.remove(order)
        if not queue:
            del self._queues[order.price]
            self._prices.remove(order.price)

    def depth(self):
        return [
            (price, sum(order.shown for order in self._queues[price])) for price in self._prices
        ]
