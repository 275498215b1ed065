"""The day's trades, and statistics of them."""

from collections import Counter, namedtuple

Bar = namedtuple("Bar", "open high low close volume")


def bar_of(trades):
    prices = [trade.price for trade in trades]
    volume = sum(trade.quantity for trade in trades)
    return Bar(prices[0], max(prices), min(prices), prices[-1], volume)


class Tape:
    def __init__(self):
        self.trades = []

    def record(self, trade):
        self.trades.append(trade)

    def last_price(self):
        return self.trades[-1].price if self.trades else None

    def average_price(self):
        volume = sum(trade.quantity for trade in self.trades)
        if not volume:
            return None
        return sum(trade.price * trade.quantity for trade in self.trades) / volume

    def volume_by_price(self):
        volumes = Counter()
        for trade in self.trades:
            volumes[trade.price] += trade.quantity
        return sorted(volumes.items())

    def bars(self, volume):
        """Summaries of runs of trades, each closed by the trade that brings it to this volume."""
        bars, run, total = [], [], 0
        for trade in self.trades:
            run.append(trade)
            total += trade.quantity
            if total >= volume:
                bars.append(bar_of(run))
                run, total = [], 0
        return bars + [bar_of(run)] if run else bars
