"""Finds a model on an Ollama, loads it, and leaves the server as it was."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from time import monotonic
from typing import TYPE_CHECKING

from matrix import BadInput, Model, ModelFacts, Refusal, unknown

from .. import gpu
from ..address import Address
from ..served import Served, tidying
from . import routes
from .model import OllamaModel
from .residence import Residence
from .routes import Entry, Version

if TYPE_CHECKING:
    from ..link import Link


class Ollama(Served):
    """An Ollama: at `url`, at OLLAMA_HOST, or on its usual port."""

    name = "ollama"
    usual_port = 11434
    how_to_start = "Start it with `ollama serve`"

    def where(self) -> Address:
        url = self.url or os.environ.get("OLLAMA_HOST", "").strip() or "127.0.0.1"
        return Address.parse(url.rstrip("/").removesuffix("/api"), self.usual_port)

    async def models(self) -> list[str]:
        async with self.planning() as link:
            return [entry.name for entry in await routes.entries(link, "/api/tags")]

    async def identify(self, model: str) -> str:
        async with self.planning() as link:
            stored = await routes.entries(link, "/api/tags")
        if found := _named(model, stored):
            return found.digest
        names = [entry.name.removesuffix(":latest") for entry in stored]
        raise BadInput(f"{unknown('model', model, names)}\nTo fetch it: ollama pull {model}")

    @asynccontextmanager
    async def load(self, model: str, context: int) -> AsyncIterator[Model]:
        async with self.connect() as link:
            stored = _named(model, await routes.entries(link, "/api/tags"))
            if stored is None:
                raise Refusal("rejected", f"{link.address} no longer has the model {model}")
            residence = Residence(link, stored.name, await routes.card(link, stored.name), context)
            before = await residence.entry()
            async with tidying(lambda: residence.restore(before), f"unload {model}"):
                facts = await _load(link, residence, stored, before)
                yield OllamaModel(link, residence, facts)


def _named(model: str, entries: list[Entry]) -> Entry | None:
    spellings = (model.lower(), f"{model.lower()}:latest")
    return next((entry for entry in entries if entry.name.lower() in spellings), None)


async def _load(
    link: Link, residence: Residence, stored: Entry, before: Entry | None
) -> ModelFacts:
    started = monotonic()
    await residence.load()
    load_s = monotonic() - started
    loaded = await residence.entry()  # a cloud model is never resident
    context = loaded.context_length if loaded else None
    version, card = await link.ask("/api/version", Version), residence.card
    quantisation = card.details.quantization_level
    return ModelFacts(
        context=context,
        tools=card.can("tools"),
        thinks=card.can("thinking"),
        digest=stored.digest,
        quantisation=quantisation if quantisation not in ("", "unknown") else None,
        server_version=version.version,
        sampler=card.sampler(),
        load_s=None if before and before.context_length == context else load_s,
        spill=_spill(link, loaded, stored) if loaded else None,
        truncation_check="guarantee" if loaded and version.forbids_truncation() else "heuristic",
    )


def _spill(link: Link, loaded: Entry, stored: Entry) -> str | None:
    has_gpu = loaded.size_vram > 0 or (link.address.is_loopback and gpu.used_mb() is not None)
    if not has_gpu or loaded.size_vram >= loaded.size:
        return None
    return gpu.spill(loaded.size, loaded.size_vram, stored.size, loaded.context_length or 0)
