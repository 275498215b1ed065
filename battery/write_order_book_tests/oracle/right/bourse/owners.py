from .orders import Rejected


def fee(trade, bps):
    return -(-trade.price * trade.quantity * bps // 10_000)


class Owner:
    def __init__(self):
        self.position = 0
        self.cash = 0
        self.fees = 0
        self.orders = []

    def live_orders(self):
        self.orders = [order for order in self.orders if order.live]
        return list(self.orders)

    def settle(self, order, trade, bps):
        self.position += order.sign * trade.quantity
        self.cash -= order.sign * trade.quantity * trade.price
        self.fees += fee(trade, bps)

    def check_limit(self, order, quantity, limit):
        """Refuse to let order, new or amended, have this quantity if that risks the limit."""
        if limit is None:
            return
        pending = sum(
            other.remaining
            for other in self.live_orders()
            if other.side == order.side and other is not order
        )
        worst = order.sign * self.position + pending + quantity
        if worst > limit:
            raise Rejected(f"{order.owner} could reach {worst}, and the limit is {limit}")

    def profit(self, mark):
        """Net of fees, with the position valued at the price mark."""
        return self.cash + self.position * mark - self.fees
