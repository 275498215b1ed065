import time
from dataclasses import dataclass
from pathlib import Path

from .batch import Batch, check_key
from .cache import BlockCache
from .errors import Closed
from .files import remove_strays
from .manifest import Manifest
from .memtable import Memtable
from .merging import cheapest_run, newest, survivors
from .segment import Segment, write_segment
from .wal import Log


@dataclass(frozen=True)
class Stats:
    segments: int
    entries: int
    unflushed: int


class Store:
    def __init__(self, folder, flush_at=1000, max_segments=8, clock=time.time, sync=False):
        if flush_at < 1 or max_segments < 1:
            raise ValueError("flush_at and max_segments must be at least 1")
        self._folder = Path(folder)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._flush_at = flush_at
        self._max_segments = max_segments
        self._clock = clock
        self._sync = sync
        self._closed = False
        self._cache = BlockCache(capacity=256)
        self._manifest = Manifest(self._folder / "manifest.json", sync)
        remove_strays(self._folder, self._manifest.names)
        self._open = {name: self._open_segment(name) for name in self._manifest.names}
        self._log = Log(self._folder / "wal.log", sync)
        self._memtable = Memtable()
        self._seq = 0
        self._apply(self._log.replay())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._closed = True
        self._log.close()

    def put(self, key, value, ttl=None):
        self.write(Batch().put(key, value, ttl))

    def delete(self, key):
        self.write(Batch().delete(key))

    def write(self, batch):
        self._check_open()
        entries = batch.entries(self._seq + 1, self._clock())
        self._log.append(entries)
        self._apply(entries)
        if len(self._memtable) >= self._flush_at:
            self.flush()

    def get(self, key, default=None):
        self._check_open()
        check_key(key)
        for source in [self._memtable, *reversed(self._segments())]:
            entry = source.find(key)
            if entry is not None and entry.live(self._clock()):
                return entry.value
            if entry is not None and entry.value is None:
                break
        return default

    def scan(self, start=None, stop=None):
        """The (key, value) pairs with start <= key < stop, in key order."""
        self._check_open()
        now = self._clock()
        sources = [source.entries(start, stop) for source in [self._memtable, *self._segments()]]
        return [(entry.key, entry.value) for entry in newest(sources) if entry.live(now)]

    def flush(self):
        self._check_open()
        if not self._memtable:
            return
        self._manifest.commit(self._write_segment(self._memtable.entries()))
        self._memtable = Memtable()
        self._log.clear()
        run = cheapest_run(self._segments(), self._max_segments)
        if run:
            self.merge(*run)

    def merge(self, start, stop):
        self._check_open()
        segments = self._segments()
        if not 0 <= start < stop <= len(segments):
            raise ValueError(f"no segments {start} to {stop} among {len(segments)}")
        chosen = segments[start:stop]
        added = self._write_segment(survivors(chosen, self._clock()))
        self._manifest.commit(added, removed=[segment.name for segment in chosen])
        for segment in chosen:
            self._open.pop(segment.name).remove()

    def compact(self):
        self.flush()
        if self._open:
            self.merge(0, len(self._open))

    def stats(self):
        return Stats(
            segments=len(self._open),
            entries=sum(segment.count for segment in self._open.values()),
            unflushed=len(self._memtable),
        )

    def _check_open(self):
        if self._closed:
            raise Closed(f"{self._folder} is closed")

    def _apply(self, entries):
        for entry in entries:
            self._memtable.add(entry)
            self._seq = entry.seq

    def _segments(self):
        return [self._open[name] for name in self._manifest.names]

    def _open_segment(self, name):
        return Segment(self._folder / name, self._cache)

    def _write_segment(self, entries):
        """The names of the segments written: none if there are no entries."""
        if not entries:
            return []
        name = self._manifest.new_name()
        write_segment(self._folder / name, entries, self._sync)
        self._open[name] = self._open_segment(name)
        return [name]
