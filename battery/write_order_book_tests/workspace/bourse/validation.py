"""Checks on a request that need no knowledge of the market."""

from .orders import BUY, SELL, Rejected

TIMES_IN_FORCE = ("gtc", "ioc", "fok")


def check_positive(name, value, optional=True):
    if value is None and optional:
        return
    if type(value) is not int or value <= 0:
        raise Rejected(f"{name} must be a positive integer, not {value!r}")


def check_side(side):
    if side not in (BUY, SELL):
        raise Rejected(f"side must be buy or sell, not {side!r}")


def check_order(order):
    check_side(order.side)
    check_positive("quantity", order.remaining, optional=False)
    for name in ("price", "peak", "stop"):
        check_positive(name, getattr(order, name))
    if order.tif not in TIMES_IN_FORCE:
        raise Rejected(f"tif must be one of {', '.join(TIMES_IN_FORCE)}")
    if order.peak is not None and not order.may_rest:
        raise Rejected("only an order that can rest may have a peak")
    if order.post_only and not order.may_rest:
        raise Rejected("only an order that can rest may be post-only")
    if order.post_only and order.stop is not None:
        raise Rejected("a stop order cannot be post-only")
