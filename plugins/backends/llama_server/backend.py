"""Finds a model on a llama-server, or starts one for it."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from hashlib import sha256
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

from msgspec.structs import replace

from matrix import BadInput, Model, ModelFacts, Refusal, unknown

from .. import gpu
from ..served import Served, tidying
from . import gguf, process, routes
from .launch import Launch, Word, names_a_source
from .model import LlamaModel, about
from .routes import Listed, Props

if TYPE_CHECKING:
    from ..link import Link

OUR_OWN = "llama-server on this machine"  # they share its GPU, so they count as one server


class LlamaServer(Served):
    """A running llama-server or router, or one that is started for a GGUF file or Hub name."""

    name = "llama_server"
    usual_port = 8080
    reuses_connections = False  # it drops one that has carried a stream
    how_to_start = "Start llama-server, give a GGUF file as the model"

    binary: str | None = None
    args: str | list[Word] = []
    env: dict[str, Word] = {}

    def address(self, model: str) -> str:
        return OUR_OWN if self._starts(model) else super().address(model)

    async def models(self) -> list[str] | None:
        if self._starts(""):
            return None
        async with self.planning() as link:
            return [listed.id for listed in await routes.listing(link)]

    async def identify(self, model: str) -> str | None:
        if self._starts(model):
            file = self._launch(model).file
            return gguf.digest(file) if file else None
        async with self.planning() as link:
            listed = await _find(link, model)
            return _digest(link, listed, await _path(link, listed))

    def load(self, model: str, context: int) -> AbstractAsyncContextManager[Model]:
        return self._start(model, context) if self._starts(model) else self._attach(model)

    def _starts(self, model: str) -> bool:
        tuned = bool(self.binary or self.args or self.env)
        if self.url and tuned:
            raise BadInput(
                "backend.binary, args and env are for a server that matrix starts; "
                "they would do nothing to the one at backend.url"
            )
        return tuned or (not self.url and names_a_source(model))

    def _launch(self, model: str) -> Launch:
        return Launch.of(model, self.binary or "llama-server", self.args, self.env)

    @asynccontextmanager
    async def _start(self, model: str, context: int) -> AsyncIterator[Model]:
        launch, began = self._launch(model), monotonic()
        async with process.started(launch.command(context), launch.env) as server:
            load_s = monotonic() - began
            listed, *_ = await routes.listing(server.link)
            loaded = await _inspect(server.link, listed, load_s, server.log)
            loaded.facts = replace(loaded.facts, launch=launch.record(context))
            yield loaded

    @asynccontextmanager
    async def _attach(self, model: str) -> AsyncIterator[Model]:
        async with self.connect() as link:
            try:
                listed = await _find(link, model)
            except BadInput as error:
                raise Refusal("rejected", f"{link.address} has changed: {error}") from None
            found = listed.status is None or listed.status.value != "unloaded"
            unloading = tidying(lambda: _unload(link, listed.id), f"unload {model}")
            async with nullcontext() if found else unloading:
                began = monotonic()
                if not found:
                    await link.ask("/models/load", object, {"model": listed.id})
                listed = await _loaded(link, listed.id)
                yield await _inspect(link, listed, None if found else monotonic() - began)


async def _find(link: Link, model: str) -> Listed:
    """A server with one model answers to any name, so the name is checked here."""
    listing = await routes.listing(link)
    for listed in sorted(listing, key=lambda listed: listed.id != model):
        if model in listed.names():
            return listed
    if len(listing) == 1 and not listing[0].status and model == await _path(link, listing[0]):
        return listing[0]
    raise unknown("model", model, [listed.id for listed in listing])


async def _loaded(link: Link, name: str) -> Listed:
    while True:
        listed = await _find(link, name)
        if listed.status is None or listed.status.value not in ("loading", "unloaded"):
            return listed
        if listed.status.value == "unloaded":
            raise Refusal("rejected", f"the router could not load {name}; its log says why")
        await asyncio.sleep(0.05)


async def _unload(link: Link, name: str) -> None:
    if await link.peek("/models/unload", object, {"model": name}):  # unless it has gone already
        while any(
            one.id == name and one.status and one.status.value != "unloaded"
            for one in await routes.listing(link)
        ):
            await asyncio.sleep(0.05)


async def _path(link: Link, listed: Listed) -> str:
    """The model's file, as the server names it. Asking a router for its props would load it."""
    if listed.status is None:
        return (await link.ask("/props", Props)).model_path
    args = listed.status.args
    return args[args.index("--model") + 1] if "--model" in args else ""


def _file(link: Link, path: str) -> Path | None:
    file = Path(path)
    here = link.address.is_loopback and file.is_absolute()
    return file if here and os.access(file, os.R_OK) else None


def _digest(link: Link, listed: Listed, path: str) -> str | None:
    if file := _file(link, path):
        return gguf.digest(file)
    if listed.status or not listed.meta:
        return None
    # Of a file that we cannot read, its name and size are all there is.
    return sha256(f"{Path(path).name} {listed.meta.get('size')}".encode()).hexdigest()


async def _inspect(link: Link, listed: Listed, load_s: float | None, log: str = "") -> LlamaModel:
    props = await link.ask(about("/props", listed.id), Props)
    weights = (listed.meta or {}).get("size", 0)
    facts = ModelFacts(
        context=props.context,
        slots=props.total_slots,
        tools=props.tools,
        thinks=props.thinks,
        digest=_digest(link, listed, await _path(link, listed)),
        quantisation=gguf.quantisation(props.model_path, _file(link, props.model_path)),
        server_version=props.build_info,
        sampler=props.sampler(),
        load_s=load_s,
        spill=spill(log, weights, props.context or 0) if link.address.is_loopback else None,
    )
    return LlamaModel(link, listed.id, facts, sees=props.modalities.get("vision", True))


def spill(log: str, weights: int, context: int) -> str | None:
    """No route tells where the layers are. A server's log may; else only a large spill shows."""
    needed = re.search(r"projected to use (\d+) MiB of device memory", log)
    over = re.search(r"need to (?:reduce device memory by|use) (\d+) MiB", log)
    if needed and over:
        need, lack = (int(found[1]) * gpu.MIB for found in (needed, over))
        return gpu.spill(need, need - lack, weights, context)
    used_mb = gpu.used_mb()
    # Token embeddings always stay with the CPU, and in a small model they are a large part.
    if used_mb is not None and used_mb * gpu.MIB < 0.85 * weights - 2**29:
        return gpu.spill(weights, used_mb * gpu.MIB, weights, context)
    return None
