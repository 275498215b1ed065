from .dicts import layered


def terms_for(store, customer):
    defaults = {**store.defaults, "tax": dict(store.defaults["tax"])}
    return layered(defaults, store.plans[customer["plan"]], customer.get("terms", {}))
