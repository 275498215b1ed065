from .dicts import layered


def terms_for(store, customer):
    return layered(store.defaults, store.plans[customer["plan"]], customer.get("terms", {}))
