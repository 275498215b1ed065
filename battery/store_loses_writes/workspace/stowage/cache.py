from collections import OrderedDict


class BlockCache:
    """Decoded blocks; the least recently used one goes first."""

    def __init__(self, capacity):
        self._capacity = capacity
        self._blocks = OrderedDict()

    def fetch(self, segment, block, load):
        key = (segment, block)
        if key in self._blocks:
            self._blocks.move_to_end(key)
            return self._blocks[key]
        entries = self._blocks[key] = load()
        if len(self._blocks) > self._capacity:
            self._blocks.popitem(last=False)
        return entries

    def forget(self, segment):
        for key in [key for key in self._blocks if key[0] == segment]:
            del self._blocks[key]
