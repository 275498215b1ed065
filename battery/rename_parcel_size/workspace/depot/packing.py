from operator import attrgetter

CAPACITY_LITRES = 400
MOST_PARCELS = 3


class Pallet:
    def __init__(self):
        self.parcels = []

    @property
    def size(self):
        return len(self.parcels)

    @property
    def free(self):
        return CAPACITY_LITRES - sum(p.size for p in self.parcels)

    def largest(self):
        return max(self.parcels, key=attrgetter("size"))


def pack(parcels):
    """Largest first, each on the pallet with the fewest parcels that has room for it."""
    pallets = []
    for item in sorted(parcels, key=lambda p: -p.size):
        fitting = [p for p in pallets if p.size < MOST_PARCELS and item.size <= p.free]
        if not fitting:
            pallets.append(Pallet())
        min(fitting or pallets[-1:], key=attrgetter("size")).parcels.append(item)
    return pallets
