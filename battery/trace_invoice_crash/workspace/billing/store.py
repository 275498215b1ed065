import csv
import json
from collections import Counter, defaultdict
from pathlib import Path


class Store:
    """The data folder, read once."""

    def __init__(self, folder):
        folder = Path(folder)
        catalogue = json.loads((folder / "plans.json").read_text(encoding="utf-8"))
        self.defaults = catalogue["defaults"]
        self.plans = catalogue["plans"]
        self.customers = json.loads((folder / "customers.json").read_text(encoding="utf-8"))
        self.usage = defaultdict(Counter)
        with open(folder / "usage.csv", newline="", encoding="utf-8") as file:
            for row in csv.DictReader(file):
                self.usage[row["customer"]][row["meter"]] += int(row["units"])
