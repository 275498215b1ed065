from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, order=True)
class Slot:
    start: datetime
    end: datetime

    def __post_init__(self):
        if self.end <= self.start:
            raise ValueError("a slot must end after it starts")

    def contains(self, moment):
        return self.start <= moment < self.end

    def overlaps(self, other):
        return self.contains(other.start) or self.start < other.end <= self.end

    def shifted(self, delta):
        return Slot(self.start + delta, self.end + delta)
