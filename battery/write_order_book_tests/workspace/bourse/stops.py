class Stops:
    """Orders that wait for a trade at their stop price, oldest first."""

    def __init__(self):
        self._waiting = []

    def add(self, order):
        self._waiting.append(order)

    def remove(self, order):
        self._waiting.remove(order)

    def release(self, trades):
        released = [
            order
            for order in self._waiting
            if any(order.sign * (trade.price - order.stop) >= 0 for trade in trades)
        ]
        for order in released:
            self._waiting.remove(order)
        return released
