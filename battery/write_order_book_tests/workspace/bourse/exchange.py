from collections import defaultdict, deque

from .matching import Matcher
from .orders import CANCELLED, OPEN, WAITING, Order, Rejected
from .owners import Owner
from .stops import Stops
from .tape import Tape
from .validation import check_order, check_positive, check_side


class Exchange:
    def __init__(self, position_limit=None, maker_bps=0, taker_bps=0):
        self._limit = position_limit
        self._maker_bps = maker_bps
        self._taker_bps = taker_bps
        self._orders = {}
        self._owners = defaultdict(Owner)
        self._matcher = Matcher()
        self._stops = Stops()
        self.tape = Tape()

    def submit(
        self, id, owner, side, quantity, price=None, tif="gtc", peak=None, stop=None, post_only=False
    ):
        if id in self._orders:
            raise Rejected(f"order {id} exists")
        order = Order(id, owner, side, quantity, price, tif, peak, stop, post_only)
        check_order(order)
        self._admit(order, quantity, price)
        self._orders[id] = order
        self._owners[owner].orders.append(order)
        if order.status == WAITING:
            self._stops.add(order)
            return []
        return self._run(order)

    def amend(self, id, quantity=None, price=None):
        order = self._find(id)
        if order.status != OPEN:
            raise Rejected(f"order {id} is {order.status}")
        check_positive("quantity", quantity)
        check_positive("price", price)
        quantity = quantity or order.remaining
        price = price or order.price
        self._admit(order, quantity, price)
        if price == order.price and quantity <= order.remaining:
            order.shrink(quantity)
            return []
        self._matcher.withdraw(order)
        order.remaining, order.price = quantity, price
        return self._run(order)

    def cancel(self, id):
        order = self._find(id)
        if order.status == WAITING:
            self._stops.remove(order)
        elif order.status == OPEN:
            self._matcher.withdraw(order)
        else:
            raise Rejected(f"order {id} is {order.status}")
        order.status = CANCELLED

    def cancel_all(self, owner):
        ids = [order.id for order in self._owners[owner].live_orders()]
        for id in ids:
            self.cancel(id)
        return ids

    def status(self, id):
        return self._find(id).status

    def depth(self, side):
        check_side(side)
        return self._matcher.sides[side].depth()

    def position(self, owner):
        return self._owners[owner].position

    def fees(self, owner):
        return self._owners[owner].fees

    def profit(self, owner):
        return self._owners[owner].profit(self.tape.last_price() or 0)

    def owners(self):
        return sorted({order.owner for order in self._orders.values()})

    def spread(self):
        """The gap between the best prices, or None while a side is empty."""
        bids, asks = self.depth("buy"), self.depth("sell")
        return asks[0][0] - bids[0][0] if bids and asks else None

    def _find(self, id):
        if id not in self._orders:
            raise Rejected(f"no order {id}")
        return self._orders[id]

    def _admit(self, order, quantity, price):
        if order.post_only and self._matcher.would_cross(order, price):
            raise Rejected(f"order {order.id} would cross the book")
        self._owners[order.owner].check_limit(order, quantity, self._limit)

    def _run(self, order):
        """Enter an order, and then every stop order that it sets off."""
        all_trades = []
        entering = deque([order])
        while entering:
            trades = self._matcher.enter(entering.popleft())
            for trade in trades:
                self._settle(trade)
            entering.extend(self._stops.release(trades))
            all_trades += trades
        return all_trades

    def _settle(self, trade):
        self.tape.record(trade)
        for id, bps in ((trade.maker, self._maker_bps), (trade.taker, self._taker_bps)):
            order = self._orders[id]
            self._owners[order.owner].settle(order, trade, bps)
