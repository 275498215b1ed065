from shop.prices import calc, calc_shipping


def amount_due(lines):
    goods = calc(lines)
    return goods + calc_shipping(goods)
