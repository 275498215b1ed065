"""One model's stay in an Ollama's memory."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from . import routes
from .routes import Card, Entry

if TYPE_CHECKING:
    from ..link import Link

KEEP_ALIVE_S = 1800  # longer than a cell stays silent, yet a killed sweep's model leaves in the end
FOR_EVER_S = 365 * 24 * 3600
UNLOAD_S = 20


@dataclass
class Residence:
    link: Link
    name: str
    card: Card
    context: int

    def body(self, **options: Any) -> dict[str, Any]:
        """What every request carries. Another `num_ctx` would reload the model."""
        options = {"num_ctx": self.context} | options
        return {"model": self.name, "keep_alive": KEEP_ALIVE_S, "options": options}

    async def entry(self) -> Entry | None:
        """The model in memory. Tags that share weights are listed under one of their names."""
        resident = await routes.entries(self.link, "/api/ps")
        for entry in sorted(resident, key=lambda entry: entry.name != self.name):
            if entry.name == self.name or await self._shares_weights(entry):
                return entry
        return None

    async def load(self) -> None:
        await self._send(self.body())

    async def unload(self) -> None:
        await self._send({"model": self.name, "keep_alive": 0})
        for _ in range(UNLOAD_S * 20):  # it ends after the reply, or with another user's request
            if not await self.entry():
                return
            await asyncio.sleep(0.05)

    async def restore(self, before: Entry | None) -> None:
        """Unload the model, or give it back the context and the time that it had left."""
        left_s = 0.0
        if before and before.expires_at:
            left_s = (before.expires_at - datetime.now(UTC)).total_seconds()
        if not before or left_s < 1:
            await self.unload()
            return
        options = {"num_ctx": before.context_length} if before.context_length else {}
        keep_alive = -1 if left_s > FOR_EVER_S else int(left_s)
        await self._send({"model": before.name, "keep_alive": keep_alive, "options": options})

    async def _send(self, body: dict[str, Any]) -> None:
        await self.link.ask("/api/chat", object, body | {"messages": []}, patience_s=None)

    async def _shares_weights(self, entry: Entry) -> bool:
        other = await self.link.peek("/api/show", Card, {"model": entry.name})
        return bool(other and other.weights() and other.weights() == self.card.weights())
