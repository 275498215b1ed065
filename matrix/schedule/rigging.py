"""Loads a batch's models on one server, and makes each of its arms ready to run there."""

import logging
from collections.abc import Collection
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

import msgspec

from matrix import registry, tags
from matrix.cell.job import Rig
from matrix.errors import BadInput
from matrix.evidence.ledger import Loaded
from matrix.evidence.sweep import Sweep
from matrix.plan.settings import servers
from matrix.schedule.batch import Batch
from matrix.types.backend import Model
from matrix.types.chat import Decoding
from matrix.types.plugin import Choice
from matrix.types.settings import Role, Settings

log = logging.getLogger(__name__)


@dataclass
class Rigging:
    batch: Batch
    server: Choice
    sweep: Sweep
    loads: AsyncExitStack
    _models: dict[bytes, Model] = field(default_factory=dict)
    _ignored: dict[tuple[Model, Decoding], dict[str, str]] = field(default_factory=dict)

    def rigs(self) -> dict[str, Rig]:
        """Each arm without its models, which `load` adds."""
        return {id: self._rig(settings) for id, settings in self.batch.arms.items()}

    async def load(self, rigs: Collection[Rig]) -> Model:
        """Returns the agent's model."""
        for rig in rigs:
            await self._equip(rig)
        await self._check_room()
        agent = await self._model(self.batch.agent)
        await tags.warn(agent, {rig.settings.tag for rig in rigs})
        return agent

    def _rig(self, settings: Settings) -> Rig:
        client = registry.clients.build(settings.client)
        sandbox = registry.sandboxes.build(settings.sandbox)
        address = registry.backends.build(self.server).address(settings.model)
        return Rig(settings, client, client.install(), sandbox, address, {}, {})

    async def _equip(self, rig: Rig) -> None:
        roles = rig.settings.live_roles
        models = {name: await self._model(role) for name, role in roles.items()}
        for name, role in roles.items():
            prefix = "decoding" if name == "agent" else f"roles.{name}.decoding"
            found = await self._prove(models[name], role.decoding)
            rig.ignored.update({f"{prefix}.{key}": why for key, why in found.items()})
        rig.models.update(models)

    async def _model(self, role: Role) -> Model:
        """Roles that name the same model share one load."""
        listed = servers(role.backend)
        server = self.server if self.server in listed else listed[0]
        key = msgspec.json.encode((server, role.model), order="sorted")
        if key not in self._models:
            backend = registry.backends.build(server)
            model = await self.loads.enter_async_context(backend.load(role.model, role.context))
            self.sweep.note(Loaded(backend.address(role.model), role.model, model.facts))
            self._models[key] = model
            _announce(role, model)
        return self._models[key]

    async def _check_room(self) -> None:
        """A server that cannot hold every role's model would swap them on each turn."""
        names = {model: msgspec.json.decode(key)[1] for key, model in self._models.items()}
        if len(names) > 1 and (gone := [names[one] for one in names if not await one.resident()]):
            raise BadInput(
                f"the server cannot hold {' and '.join(names.values())} at once: it unloaded "
                f"{' and '.join(gone)}. Let it hold more models, lower a `context`, give the roles "
                "one model, or give one its own server with roles.ROLE.backend.url"
            )

    async def _prove(self, model: Model, decoding: Decoding) -> dict[str, str]:
        if decoding.pinned() and (model, decoding) not in self._ignored:
            self._ignored[model, decoding] = await model.ignored(decoding)
        return self._ignored.get((model, decoding), {})


def _announce(role: Role, model: Model) -> None:
    facts = model.facts
    if facts.load_s:
        log.info("loaded %s in %.1f s", role.model, facts.load_s)
    if facts.context and facts.context != role.context:
        log.info("%s has a window of %d tokens, not %d", role.model, facts.context, role.context)
    if facts.spill:
        log.warning("%s: %s Its time-outs will be invalid, not failed.", role.model, facts.spill)
