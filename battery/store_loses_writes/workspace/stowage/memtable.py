from bisect import bisect_left, insort


class Memtable:
    """The newest entry of each key written since the last flush."""

    def __init__(self):
        self._entries = {}
        self._keys = []

    def __len__(self):
        return len(self._keys)

    def add(self, entry):
        if entry.key not in self._entries:
            insort(self._keys, entry.key)
        self._entries[entry.key] = entry

    def find(self, key):
        return self._entries.get(key)

    def entries(self, start=None, stop=None):
        low = 0 if start is None else bisect_left(self._keys, start)
        high = len(self._keys) if stop is None else bisect_left(self._keys, stop)
        return [self._entries[key] for key in self._keys[low:high]]
