"""The most GPU memory in use while a cell talks."""

import asyncio
from typing import Self

from matrix.cell.job import Rig

INTERVAL_S = 1


class VramWatch:
    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self.peak_mb: float | None = None

    def __enter__(self) -> Self:
        self._watching = asyncio.create_task(self._watch())
        return self

    def __exit__(self, *_: object) -> None:
        self._watching.cancel()

    async def _watch(self) -> None:
        while not self._rig.models:
            await asyncio.sleep(INTERVAL_S / 20)
        while True:
            if (used_mb := await self._rig.models["agent"].vram_mb()) is not None:
                self.peak_mb = max(used_mb, self.peak_mb or 0)
            await asyncio.sleep(INTERVAL_S)
