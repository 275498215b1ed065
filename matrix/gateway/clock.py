"""A cell's clock, which stands still while the cell waits for something that is not its doing."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic


class Clock:
    def __init__(self, limit_s: float, ring: Callable[[], None]) -> None:
        self._limit_s, self._ring = limit_s, ring
        self._counted_s = 0.0
        self._since = monotonic()
        self._pauses = 0
        self._alarm = asyncio.get_running_loop().call_later(limit_s, ring)

    def read(self) -> float:
        return self._counted_s + (0 if self._pauses else monotonic() - self._since)

    def stop(self) -> None:
        self._counted_s = self.read()
        self._pauses += 1
        self._alarm.cancel()

    @contextmanager
    def paused(self, refund_s: float = 0) -> Iterator[None]:
        """`refund_s` gives back time that was just lost to the server's fault."""
        self.stop()
        self._counted_s = max(0, self._counted_s - refund_s)
        try:
            yield
        finally:
            self._pauses -= 1
            if not self._pauses:
                self._since = monotonic()
                left_s = self._limit_s - self._counted_s
                self._alarm = asyncio.get_running_loop().call_later(left_s, self._ring)
