"""Sessions written as text, one request on a line:

    sell a1 A 10 price=101 peak=2
    buy b1 B 4 tif=ioc    # a comment
    amend a1 quantity=3
    cancel a1
    pull A
    show book | owners | profile | bars VOLUME
"""

from . import display
from .orders import Rejected

VIEWS = {"book": display.ladder, "owners": display.standings, "profile": display.profile}
NUMBERS = ("price", "quantity", "peak", "stop")


class ScriptError(Exception):
    pass


def options_of(words):
    options = {}
    for word in words:
        name, equals, value = word.partition("=")
        if name in options:
            raise ValueError(f"{name} is given twice")
        if name in NUMBERS:
            options[name] = int(value)
        else:
            options[name] = value if equals else True
    return options


def perform(exchange, words):
    match words:
        case []:
            return []
        case ["buy" | "sell" as side, id, owner, quantity, *rest]:
            trades = exchange.submit(id, owner, side, int(quantity), **options_of(rest))
            return [display.trade_line(trade) for trade in trades]
        case ["amend", id, *rest]:
            return [display.trade_line(trade) for trade in exchange.amend(id, **options_of(rest))]
        case ["cancel", id]:
            exchange.cancel(id)
            return [f"{id} cancelled"]
        case ["pull", owner]:
            return [f"{id} cancelled" for id in exchange.cancel_all(owner)]
        case ["show", "bars", volume]:
            return display.bars(exchange, int(volume))
        case ["show", view] if view in VIEWS:
            return VIEWS[view](exchange)
    raise ValueError(f"cannot understand {' '.join(words)!r}")


def play(exchange, lines):
    """Yield the output of each line. A refusal is output; a malformed line ends the session."""
    for number, line in enumerate(lines, 1):
        try:
            yield from perform(exchange, line.partition("#")[0].split())
        except Rejected as refusal:
            yield f"rejected: {refusal}"
        except (TypeError, ValueError) as error:
            raise ScriptError(f"line {number}: {error}") from error
