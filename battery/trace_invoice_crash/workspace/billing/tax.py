PERCENT = {
    "DE": {"standard": 19, "reduced": 7},
    "DK": {"standard": 25},
    "NL": {"standard": 21, "reduced": 9},
}


def tax_on(net, settings):
    """In cents, with half a cent rounded up."""
    percent = PERCENT[settings["country"]][settings["class"]]
    return (net * percent + 50) // 100
