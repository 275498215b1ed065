from typing import NamedTuple

from .tax import tax_on
from .terms import terms_for


class Invoice(NamedTuple):
    net: int
    tax: int

    @property
    def total(self):
        return self.net + self.tax


def make_invoice(store, customer):
    terms = terms_for(store, customer)
    net = terms["base_cents"]
    for name, units in store.usage[customer["id"]].items():
        meter = terms["meters"][name]
        net += max(0, units - meter["included"]) * meter["unit_cents"]
    return Invoice(net, tax_on(net, terms["tax"]))
