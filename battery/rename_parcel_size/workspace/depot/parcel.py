import csv
from dataclasses import dataclass


@dataclass(frozen=True)
class Parcel:
    id: str
    length: float
    width: float
    height: float
    weight: float

    @property
    def size(self):
        """In litres."""
        return self.length * self.width * self.height / 1000

    @property
    def is_bulky(self):
        return self.size > 150


def read_parcels(path):
    with open(path, newline="", encoding="utf-8") as file:
        _header, *rows = csv.reader(file)
    return [Parcel(name, *map(float, numbers)) for name, *numbers in rows]
