from .record import Entry

MAX_KEY_BYTES = 0xFFFF


def check_key(key):
    if not isinstance(key, str):
        raise TypeError("a key must be text")
    if not 0 < len(key.encode()) <= MAX_KEY_BYTES:
        raise ValueError(f"a key must have 1 to {MAX_KEY_BYTES} bytes")


class Batch:
    """Changes that are applied in order, all or none."""

    def __init__(self):
        self._changes = []

    def __len__(self):
        return len(self._changes)

    def put(self, key, value, ttl=None):
        check_key(key)
        if not isinstance(value, str):
            raise TypeError("a value must be text")
        if ttl is not None and ttl <= 0:
            raise ValueError("ttl must be positive")
        self._changes.append((key, value, ttl))
        return self

    def delete(self, key):
        check_key(key)
        self._changes.append((key, None, None))
        return self

    def entries(self, first_seq, now):
        return [
            Entry(key, value, seq, None if ttl is None else now + ttl)
            for seq, (key, value, ttl) in enumerate(self._changes, first_seq)
        ]
