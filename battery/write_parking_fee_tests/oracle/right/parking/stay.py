import math
from dataclasses import dataclass
from datetime import datetime

VEHICLES = ("car", "van", "motorbike")


@dataclass(frozen=True)
class Stay:
    entry: datetime
    exit: datetime
    vehicle: str = "car"

    def __post_init__(self):
        if self.exit < self.entry:
            raise ValueError("the exit is before the entry")
        if self.vehicle not in VEHICLES:
            raise ValueError(f"unknown vehicle: {self.vehicle}")

    @property
    def minutes(self):
        return math.ceil((self.exit - self.entry).total_seconds() / 60)
