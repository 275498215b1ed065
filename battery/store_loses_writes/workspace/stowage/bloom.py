"""A filter that lets most look-ups skip the segments that lack their key."""

import zlib

BITS_PER_KEY = 10
PROBES = 4


class Bloom:
    def __init__(self, size, bits=0):
        self.size = size
        self.bits = bits

    @classmethod
    def of(cls, keys):
        bloom = cls(max(64, BITS_PER_KEY * len(keys)))
        for key in keys:
            for position in bloom._positions(key):
                bloom.bits |= 1 << position
        return bloom

    def _positions(self, key):
        data = key.encode()
        first, step = zlib.crc32(data), zlib.adler32(data) | 1
        return [(first + probe * step) % self.size for probe in range(PROBES)]

    def __contains__(self, key):
        return all(self.bits >> position & 1 for position in self._positions(key))

    def dump(self):
        return [self.size, format(self.bits, "x")]

    @classmethod
    def load(cls, dumped):
        size, bits = dumped
        return cls(size, int(bits, 16))
