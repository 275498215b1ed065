PERCENT = {
    "DE": {"standard": 19, "reduced": 7},
    "DK": {"standard": 25},
    "NL": {"standard": 21, "reduced": 9},
}


def tax_on(net, settings):
    """In cents, with half a cent rounded up."""
    rates = PERCENT[settings["country"]]
    percent = rates.get(settings["class"], rates["standard"])
    return (net * percent + 50) // 100
