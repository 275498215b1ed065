"""Keeps a server's models loaded after a batch, in case the next batch there needs the same."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace

import msgspec

from matrix.evidence.sweep import Sweep
from matrix.schedule.batch import Batch
from matrix.schedule.rigging import Rigging
from matrix.types.plugin import Choice


@dataclass
class Residents:
    _idle: list[Rigging] = field(default_factory=list)  # at most one for each server

    def are_loaded_for(self, batch: Batch, server: Choice | None = None) -> bool:
        """Whether the batch could start without a load: on this server, or else on any."""
        return any(_alike(one.batch, batch) and server in (None, one.server) for one in self._idle)

    @asynccontextmanager
    async def rigging(self, batch: Batch, server: Choice, sweep: Sweep) -> AsyncIterator[Rigging]:
        """The server's last one if it fits, and otherwise a new one. A fault unloads it."""
        rigging = Rigging(batch, server, sweep, AsyncExitStack())
        if last := next((one for one in self._idle if one.server == server), None):
            self._idle.remove(last)
            if _alike(last.batch, batch):
                rigging = replace(last, batch=batch)
            else:
                await last.loads.aclose()
        async with rigging.loads as loads:
            yield rigging
            self._idle.append(replace(rigging, loads=loads.pop_all()))

    async def unload(self, keep: Sequence[Choice] = ()) -> None:
        """Leave every server but these as it was found."""
        async with AsyncExitStack() as leaving:
            for one in self._idle:
                if one.server not in keep:
                    leaving.push_async_exit(one.loads)
            self._idle = [one for one in self._idle if one.server in keep]


def _alike(last: Batch, batch: Batch) -> bool:
    """A spare model must go too: it would take memory from the batch's own."""
    return _models(batch) == _models(last)


def _models(batch: Batch) -> set[bytes]:
    roles = (role for arm in batch.arms.values() for role in arm.live_roles.values())
    return {msgspec.json.encode((r.backend, r.model, r.context), order="sorted") for r in roles}
