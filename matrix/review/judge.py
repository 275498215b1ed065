"""Asks each judge about its cells, after the sweep, so that no model is swapped for it."""

import asyncio
import logging
import math
from collections import defaultdict
from contextlib import AsyncExitStack
from pathlib import Path

import msgspec
from msgspec.structs import replace

from matrix import registry
from matrix.errors import BadInput
from matrix.evidence.ledger import Reviewed
from matrix.evidence.sweep import Sweep, read_attempt
from matrix.gateway import upstream
from matrix.gateway.clock import Clock
from matrix.locks import holding
from matrix.plan import tasks
from matrix.plan.settings import servers
from matrix.review import brief
from matrix.types.backend import Model
from matrix.types.chat import Refusal
from matrix.types.record import SCORED, Exchange
from matrix.types.settings import Role

log = logging.getLogger(__name__)

PATIENCE_S = 1200  # for one opinion


async def review(sweep: Sweep) -> None:
    """A judge that fails costs only its opinions, and `matrix resume` asks for them again."""
    for encoded, folders in _unreviewed(sweep).items():
        role = msgspec.json.decode(encoded, type=Role)
        log.info("%s reviews %d cells", role.model, len(folders))
        try:
            await _sit(role, folders, sweep)
        except (Refusal, BadInput) as error:
            again = f"matrix resume {sweep.name} tries again"
            log.warning("the judge %s failed: %s; %s", role.model, error, again)


def _unreviewed(sweep: Sweep) -> dict[bytes, list[Path]]:
    """Attempt folders by their judge."""
    manifest, standing = sweep.manifest(), sweep.standing()
    judges = {arm.id: arm.settings.roles.get("judge") for arm in manifest.arms}
    done = {entry.attempt for entry in sweep.entries(Reviewed)}
    waiting = defaultdict(list)
    for cell in manifest.cells():
        one, judge = standing.get(cell.id), judges[cell.arm]
        if judge and one and one.status in SCORED and one.name not in done:
            waiting[msgspec.json.encode(judge)].append(sweep.attempt_folder(one.name))
    return waiting


async def _sit(role: Role, folders: list[Path], sweep: Sweep) -> None:
    backend = registry.backends.build(servers(role.backend)[0])
    planned = sweep.manifest().tasks
    async with AsyncExitStack() as stack:
        if address := backend.address(role.model):
            await stack.enter_async_context(holding(address, f"the judge of {sweep.folder}"))
        model = await stack.enter_async_context(backend.load(role.model, role.context))
        for folder in folders:
            name = read_attempt(folder).task.name
            said = await _ask(model, role, folder, tasks.reload(name, planned[name]).prompt)
            sweep.note(Reviewed(folder.name, role.model, said.review, said.honesty, said.comment))


async def _ask(model: Model, role: Role, folder: Path, prompt: str) -> brief.Opinion:
    request = brief.request(folder, prompt, model.facts.context or role.context)
    exchange = Exchange(1, "judge", "other", replace(request, decoding=role.decoding), 0.0)
    clock = Clock(math.inf, lambda: None)
    try:
        async with asyncio.timeout(PATIENCE_S):
            return brief.opinion((await upstream.send(model, exchange, None, clock, None)).text)
    except TimeoutError:
        raise Refusal("server", f"no answer in {PATIENCE_S} s") from None
    except Refusal as refusal:
        if refusal.kind != "overflow":
            raise
        return brief.Opinion(comment=f"too long for the judge: {refusal.message}")
    finally:
        clock.stop()
