"""Remove what was cached only for drafts of tasks that were then given up.

An entry that a draft makes gets a marker file. A draft that is kept removes that marker, and so
does any other process that uses the entry. Only entries that still have theirs are removed.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from matrix.util import fs

CleanUp = Callable[[], None] | None


class _Draft(NamedTuple):
    made: dict[Path, CleanUp]  # by any draft of its series
    used: set[Path]  # those of them that this one needs


_draft: ContextVar[_Draft | None] = ContextVar("draft", default=None)


def claim(entry: Path, clean_up: CleanUp = None) -> None:
    """Announce the use of a folder in the cache, before looking whether it is there.

    `clean_up` is called if the folder is removed.
    """
    draft, marker = _draft.get(), _marker(entry)
    if draft and entry in draft.made:
        draft.used.add(entry)
    elif marker.exists():
        marker.unlink(missing_ok=True)
    elif draft and not entry.exists():
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
        draft.made[entry] = clean_up
        draft.used.add(entry)


class Drafts:
    """A series of drafts, which may share entries."""

    def __init__(self) -> None:
        self._made: dict[Path, CleanUp] = {}

    @contextmanager
    def draft(self, given_up_by: type[Exception]) -> Iterator[None]:
        """Keep the entries that the block uses, unless it raises `given_up_by`."""
        draft = _Draft(self._made, set())
        token = _draft.set(draft)
        try:
            yield
        except given_up_by:
            draft.used.clear()
            raise
        finally:
            _draft.reset(token)
            for entry in draft.used:
                _marker(entry).unlink(missing_ok=True)

    def remove_unclaimed(self) -> None:
        """Remove the entries that these drafts made, and that nothing else has used."""
        for entry, clean_up in self._made.items():
            # Either a claim has removed the marker, or the entry could not be made.
            with suppress(FileNotFoundError):
                _marker(entry).unlink()
                # After a rename, nobody can find half of an entry.
                with fs.temporary_folder(entry.parent) as trash:
                    entry.rename(trash / entry.name)
                if clean_up:
                    clean_up()


def _marker(entry: Path) -> Path:
    return entry.with_name(f"{entry.name}.unclaimed")
