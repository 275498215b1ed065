FREE_SHIPPING_FROM = 5000


def calc(lines):
    """The price in cents of (unit price, quantity) pairs."""
    return sum(price * quantity for price, quantity in lines)


def calc_shipping(cents):
    return 0 if cents >= FREE_SHIPPING_FROM else 495
