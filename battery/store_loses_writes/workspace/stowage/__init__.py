from .batch import Batch
from .errors import Closed, Corrupt, StoreError
from .store import Stats, Store

__all__ = ["Batch", "Closed", "Corrupt", "Stats", "Store", "StoreError"]
