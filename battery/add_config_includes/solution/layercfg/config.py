from pathlib import Path

from .reader import read_entries
from .references import expand_all


class Config:
    def __init__(self, entries):
        self._entries = entries
        self._values = expand_all(entries)

    def get(self, name, default=None):
        return self._values.get(name, default)

    def as_dict(self):
        return dict(self._values)

    def origin(self, name):
        """The path and line at which the value was set."""
        entry = self._entries[name]
        return entry.path, entry.line


def load(path):
    return Config(read_entries(Path(path)))
