"""The write-ahead log: every write that is not yet in a segment."""

import os

from .errors import Corrupt
from .record import decode, encode


class Log:
    def __init__(self, path, sync):
        self._path = path
        self._sync = sync
        self._file = open(path, "ab", buffering=0)

    def replay(self):
        """The entries that survived the last run, in the order of writing."""
        data = self._path.read_bytes()
        entries = []
        offset = 0
        while offset < len(data):
            try:
                entry, _, offset = decode(data, offset)
            except Corrupt:
                break
            entries.append(entry)
        return entries

    def append(self, entries):
        last = len(entries) - 1
        self._file.write(b"".join(encode(e, more=i < last) for i, e in enumerate(entries)))
        if self._sync:
            os.fsync(self._file.fileno())

    def clear(self):
        self._file.truncate(0)

    def close(self):
        self._file.close()
