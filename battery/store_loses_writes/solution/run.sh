python3 - <<'PATCH'
from pathlib import Path


def edit(name, old, new):
    text = Path(name).read_text()
    assert text.count(old) == 1, (name, old)
    Path(name).write_text(text.replace(old, new))


edit("stowage/wal.py", '''
        offset = 0
        while offset < len(data):
            try:
                entry, _, offset = decode(data, offset)
            except Corrupt:
                break
            entries.append(entry)
''', '''
        batch = []
        offset = whole = 0
        while offset < len(data):
            try:
                entry, more, offset = decode(data, offset)
            except Corrupt:
                break
            batch.append(entry)
            if not more:
                entries += batch
                batch, whole = [], offset
        self._file.truncate(whole)
''')

edit("stowage/manifest.py", '''
        self.names = [name for name in self.names if name not in removed] + added
''', '''
        start = self.names.index(removed[0]) if removed else len(self.names)
        self.names[start : start + len(removed)] = added
''')

edit("stowage/store.py", '''
        self._seq = 0
''', '''
        self._seq = max((segment.max_seq for segment in self._open.values()), default=0)
''')

edit("stowage/store.py", '''
            if entry is not None and entry.value is None:
''', '''
            if entry is not None:
''')

edit("stowage/store.py", '''
        added = self._write_segment(survivors(chosen, self._clock()))
''', '''
        if start == 0:
            entries = survivors(chosen, self._clock())
        else:
            entries = list(newest(segment.entries() for segment in chosen))
        added = self._write_segment(entries)
''')
PATCH
