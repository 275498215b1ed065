class StoreError(Exception):
    """The base of everything that the store raises on purpose."""


class Corrupt(StoreError):
    """Bytes on disk are not what was written."""


class Closed(StoreError):
    """The store was used after close()."""
