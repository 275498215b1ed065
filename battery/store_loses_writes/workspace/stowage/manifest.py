"""Which segments are live. Saving the manifest is what commits a flush or a merge."""

import json

from .errors import Corrupt
from .files import write_atomically

FORMAT = 1


class Manifest:
    def __init__(self, path, sync):
        self._path = path
        self._sync = sync
        self.names = []
        self._next_number = 1
        if path.exists():
            self._load()

    def _load(self):
        try:
            saved = json.loads(self._path.read_text())
        except ValueError as error:
            raise Corrupt(f"{self._path.name}: {error}") from error
        if saved["format"] != FORMAT:
            raise Corrupt(f"unknown format {saved['format']}")
        self.names = saved["segments"]
        self._next_number = saved["next"]

    def new_name(self):
        name = f"{self._next_number:06}.seg"
        self._next_number += 1
        return name

    def commit(self, added, removed=()):
        self.names = [name for name in self.names if name not in removed] + added
        saved = {"format": FORMAT, "segments": self.names, "next": self._next_number}
        write_atomically(self._path, json.dumps(saved).encode(), self._sync)
