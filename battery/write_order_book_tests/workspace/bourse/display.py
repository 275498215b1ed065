"""The state of an exchange as text."""

from itertools import zip_longest


def table(header, rows):
    lines = [header, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    return ["  ".join(map(str.rjust, line, widths)).rstrip() for line in lines]


def trade_line(trade):
    return f"{trade.taker} takes {trade.quantity} at {trade.price} from {trade.maker}"


def ladder(exchange):
    levels = zip_longest(exchange.depth("buy"), exchange.depth("sell"), fillvalue=("", ""))
    lines = table(["size", "bid", "ask", "size"], [[*reversed(bid), *ask] for bid, ask in levels])
    spread = exchange.spread()
    return lines if spread is None else [*lines, f"spread {spread}"]


def standings(exchange):
    rows = [
        [owner, exchange.position(owner), exchange.fees(owner), exchange.profit(owner)]
        for owner in exchange.owners()
    ]
    return table(["owner", "position", "fees", "profit"], rows)


def profile(exchange):
    average = exchange.tape.average_price()
    if average is None:
        return ["no trades"]
    return [*table(["price", "volume"], exchange.tape.volume_by_price()), f"average {average:.2f}"]


def bars(exchange, volume):
    return table(["open", "high", "low", "close", "volume"], exchange.tape.bars(volume))
