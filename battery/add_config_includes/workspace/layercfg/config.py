from pathlib import Path

from .reader import read_entries
from .references import expand_all


class Config:
    def __init__(self, path, entries):
        self._path = path
        self._entries = entries
        self._values = expand_all(entries, path)

    def get(self, name, default=None):
        return self._values.get(name, default)

    def as_dict(self):
        return dict(self._values)

    def origin(self, name):
        """The path and line at which the value was set."""
        return self._path, self._entries[name].line


def load(path):
    path = Path(path)
    return Config(path, read_entries(path))
