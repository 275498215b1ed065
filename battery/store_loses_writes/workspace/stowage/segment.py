"""An immutable file of entries in key order: blocks, a JSON footer, the footer's size."""

import json
import struct
from bisect import bisect_right

from .bloom import Bloom
from .errors import Corrupt
from .files import write_atomically
from .record import decode_all, encode

BLOCK_ENTRIES = 16
TRAILER = struct.Struct(">I")


def write_segment(path, entries, sync):
    data = bytearray()
    index = []
    for first in range(0, len(entries), BLOCK_ENTRIES):
        block = b"".join(encode(entry) for entry in entries[first : first + BLOCK_ENTRIES])
        index.append([entries[first].key, len(data), len(block)])
        data += block
    footer = {
        "index": index,
        "count": len(entries),
        "max_seq": max(entry.seq for entry in entries),
        "bloom": Bloom.of([entry.key for entry in entries]).dump(),
    }
    encoded = json.dumps(footer).encode()
    write_atomically(path, data + encoded + TRAILER.pack(len(encoded)), sync)


def read_footer(path):
    try:
        with open(path, "rb") as file:
            file.seek(-TRAILER.size, 2)
            (size,) = TRAILER.unpack(file.read())
            file.seek(-TRAILER.size - size, 2)
            return json.loads(file.read(size))
    except (OSError, ValueError) as error:
        raise Corrupt(f"{path.name}: {error}") from error


class Segment:
    def __init__(self, path, cache):
        footer = read_footer(path)
        self.path = path
        self.name = path.name
        self.count = footer["count"]
        self.max_seq = footer["max_seq"]
        self._index = footer["index"]
        self._first_keys = [first for first, _, _ in self._index]
        self._bloom = Bloom.load(footer["bloom"])
        self._cache = cache

    def _read(self, number):
        _, offset, size = self._index[number]
        with open(self.path, "rb") as file:
            file.seek(offset)
            return list(decode_all(file.read(size)))

    def _block(self, number):
        return self._cache.fetch(self.name, number, lambda: self._read(number))

    def _block_of(self, key):
        return max(0, bisect_right(self._first_keys, key) - 1)

    def find(self, key):
        if key not in self._bloom:
            return None
        for entry in self._block(self._block_of(key)):
            if entry.key == key:
                return entry
        return None

    def entries(self, start=None, stop=None):
        first = 0 if start is None else self._block_of(start)
        for number in range(first, len(self._index)):
            for entry in self._block(number):
                if stop is not None and entry.key >= stop:
                    return
                if start is None or entry.key >= start:
                    yield entry

    def remove(self):
        self._cache.forget(self.name)
        self.path.unlink()
