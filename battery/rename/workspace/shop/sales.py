from shop import prices


def largest_order(orders):
    return max(orders, key=prices.calc)
