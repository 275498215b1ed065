"""Load a batch's models on a server, check its arms against them, and unload them again."""

import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

import msgspec
from msgspec.structs import replace

from matrix import registry
from matrix.clients.setup.deliver import server_files
from matrix.evidence.ledger import Loaded
from matrix.evidence.manifest import Arm
from matrix.evidence.sweep import Sweep
from matrix.gateway.template_check import TemplateChecks, first_fault
from matrix.plan.network import sandbox_of
from matrix.runner import server_changes, tag_spelling
from matrix.runner.batch import Batch
from matrix.runner.faults import Fault, template_fault, warn_on_error
from matrix.types.backend import Model
from matrix.types.chat import Decoding, Refusal
from matrix.types.client import Client, Installed
from matrix.types.plugin import Choice, servers
from matrix.types.record import Exchange, Feature, ModelFacts
from matrix.types.sandbox import Sandbox
from matrix.types.settings import Role, Settings
from matrix.types.task import Task
from matrix.util.concurrency import lock
from matrix.util.errors import BadInput
from matrix.util.live_files import LiveFiles

log = logging.getLogger(__name__)


@dataclass
class ArmRuntime:
    """An arm on one server: its plugins, its loaded models, and what the checks found."""

    settings: Settings
    client: Client
    sandbox: Sandbox
    server: str | None = None  # the address of the agent's model
    installed: Installed = field(default_factory=Installed)
    live_files: list[LiveFiles] = field(default_factory=list)  # of its client and MCP servers
    plugin_fault: Fault | None = None  # a plugin raised, so that none of the arm's cells can run

    # `ModelLoader.load` fills in the rest, when a first client may be running already: see
    # `worker.py`. That client's gateway holds `models`, so the dict is never replaced.
    models: dict[str, Model] = field(default_factory=dict)  # by role; all of them, or none yet
    ignored: dict[str, str] = field(default_factory=dict)  # pinned keys with no effect, and why
    server_change: str | None = None  # how a server has changed since the load, if one has

    @classmethod
    def build(cls, settings: Settings, server: Choice) -> "ArmRuntime":
        """Build the arm's plugins and install its client. The models come later."""
        arm = cls(
            settings,
            registry.clients.build(settings.client),
            sandbox_of(settings),
            registry.backends.build(server).address(settings.model),
        )
        try:
            arm.installed = arm.client.install()
            arm.live_files += arm.installed.live_files
            if settings.client_setup:
                arm.live_files += server_files(settings.client_setup)
        except Exception as error:
            arm.plugin_fault = Fault.from_error(error, "the client's install", "client_error")
        return arm

    @property
    def facts(self) -> ModelFacts:
        """Return what the server says about the agent's model, which is nothing until it loads."""
        return self.models["agent"].facts if self.models else ModelFacts()

    @property
    def window(self) -> int:
        """Return the model's real context window if it is known, and else the one asked for."""
        return self.facts.context or self.settings.context

    def fault_for(self, task: Task) -> Fault | None:
        """Return why the arm must not run this task, if a score would mislead.

        An attempt asks when it starts, and again at its first request, when the models are loaded.
        """
        if self.plugin_fault or not self.models:
            return self.plugin_fault
        return (
            self._broken_template(task)
            or self._no_tools(task)
            or self._small_context(task)
            or self._decoding_ignored()
        )

    async def fault_if_changed(self, exchanges: Sequence[Exchange], folder: Path) -> Fault | None:
        """Return a fault unless the servers are shown to be as they were, now that a talk is over.

        `folder` is the attempt's, for the traceback of a backend that raises.
        """
        if not exchanges or any(exchange.refusal == "server" for exchange in exchanges):
            return None  # no server had a part in it, or it gets no score anyway
        try:
            change = await server_changes.change_since_load(self.models)
        except Refusal as refusal:
            return Fault("server_error", f"the server may have changed: {refusal.message}")
        except Exception as error:
            return Fault.from_error(error, "the model's facts", "server_error").keep_in(folder)
        if not change:
            return None
        self.server_change = f"the server has changed since the load: {change}"
        return Fault("server_error", self.server_change)

    def _sends_tools(self, task: Task) -> bool:
        """Tell whether the task is sure to depend on the server's support for tools."""
        return task.needs_tools and self.client.needs_tools and self.settings.parser != "prompted"

    def _broken_template(self, task: Task) -> Fault | None:
        """Return a fault that every try would meet. The gateway catches those that only some do."""
        features: list[Feature] = ["chat"]
        if self._sends_tools(task):
            features += (
                ["tools", "native_calls"] if self.settings.parser == "observe" else ["tools"]
            )
        return template_fault(first_fault(self.facts, features), self.settings)

    def _no_tools(self, task: Task) -> Fault | None:
        if not (self.facts.tools is False and self._sends_tools(task)):
            return None
        reason = (
            f"{self.settings.label} cannot take tools on this server. Add parser=prompted, which "
            "needs no support for tools, or choose task=functions client=direct"
        )
        return Fault("no_tools", reason, "disqualified")

    def _small_context(self, task: Task) -> Fault | None:
        settings, window = self.settings, self.window
        least = task.min_context if settings.min_context is None else settings.min_context
        if not least or window >= least:
            return None
        reason = (
            f"{settings.label} has a window of {window} tokens a slot, under min_context={least}; "
            f"give it a larger one, or accept this one with min_context={window}"
        )
        return Fault("small_context", reason, "disqualified")

    def _decoding_ignored(self) -> Fault | None:
        if not self.ignored:
            return None
        findings = "; ".join(f"{key} is ignored ({why})" for key, why in self.ignored.items())
        overrides = " ".join(f"{key}=null" for key in self.ignored)
        reason = f"{findings}; to run without it, add {overrides}"
        return Fault("decoding_ignored", reason, "disqualified")


class ModelLoader:
    """The models that one server has loaded for a batch."""

    def __init__(
        self, batch: Batch, server: Choice, sweep: Sweep, templates: TemplateChecks
    ) -> None:
        self.server, self._templates = server, templates
        self._load_keys, self._sweep = batch.load_keys(), sweep
        self._loads = AsyncExitStack()  # closing it unloads the models
        self._models: dict[bytes, Model] = {}  # by `Role.load_key`
        self._names: dict[Model, str] = {}
        self._ignored: dict[tuple[Model, Decoding], dict[str, str]] = {}  # each is probed once

    def fits(self, batch: Batch) -> bool:
        """Tell whether the batch needs exactly these models. A spare one would take up memory."""
        return batch.load_keys() == self._load_keys

    async def load(self, arms: Collection[ArmRuntime]) -> None:
        """Give each arm its models. Raises Refusal or BadInput if the server cannot hold them."""
        for arm in arms:
            roles = arm.settings.live_roles
            models = {name: await self._load_once(role) for name, role in roles.items()}
            await self._check_arm(arm, models)
            arm.models.update(models)  # last, since it tells the arm's cells that all is known
        server_changes.require_unchanged(self._sweep, [(arm.settings, arm.models) for arm in arms])
        await self._check_all_resident()
        with warn_on_error("checking the tags"):
            await tag_spelling.warn(models["agent"], {arm.settings.tag for arm in arms})

    async def unload(self) -> None:
        """Leave the server as it was found."""
        with warn_on_error(f"unloading {' and '.join(self._names.values())}"):
            await self._loads.aclose()

    async def _load_once(self, role: Role) -> Model:
        """Return a role's model, on this server if its backend lists it. Load it if need be."""
        listed = servers(role.backend)
        role = replace(role, backend=self.server if self.server in listed else listed[0])
        if role.load_key not in self._models:
            backend = registry.backends.build(role.backend)
            model = await self._loads.enter_async_context(backend.load(role.model, role.context))
            self._models[role.load_key], self._names[model] = model, role.model
            self._sweep.append(Loaded(backend.address(role.model), role.model, model.facts))
            _log_load(role, model.facts)
        return self._models[role.load_key]

    async def _check_arm(self, arm: ArmRuntime, models: dict[str, Model]) -> None:
        """Run the checks that need the arm's loaded models.

        Each check notes its findings on the arm. `ArmRuntime.fault_for` then decides, for each
        task, whether they disqualify the cell.
        """
        try:
            await self._check_templates(arm, models)
            await self._check_decoding(arm, models)
        except (Refusal, BadInput):
            raise  # the server itself failed, which concerns every arm
        except Exception as error:
            arm.plugin_fault = Fault.from_error(error, "the model's checks", "server_error")

    async def _check_templates(self, arm: ArmRuntime, models: dict[str, Model]) -> None:
        """Add to each model's facts what its chat template does to a conversation."""
        offers_tools = bool(arm.client.capabilities) and arm.settings.parser != "prompted"
        for name, role in arm.settings.live_roles.items():
            key = (str(self.server), role.load_key)
            await self._templates.check(
                models[name], key, with_tools=offers_tools and name == "agent"
            )

    async def _check_decoding(self, arm: ArmRuntime, models: dict[str, Model]) -> None:
        """Find the pinned decoding settings that the server ignores."""
        for name, role in arm.settings.live_roles.items():
            if not role.decoding.pinned():
                continue
            probe = (models[name], role.decoding)
            if probe not in self._ignored:
                self._ignored[probe] = await models[name].ignored(role.decoding)
            prefix = "decoding" if name == "agent" else f"roles.{name}.decoding"
            arm.ignored |= {f"{prefix}.{key}": why for key, why in self._ignored[probe].items()}

    async def _check_all_resident(self) -> None:
        """Check that the server holds all the models at once, or it would swap them each turn."""
        names = self._names
        if len(names) < 2:
            return
        if unloaded := [name for model, name in names.items() if not await model.resident()]:
            raise BadInput(
                f"the server cannot hold {' and '.join(names.values())} at once: it unloaded "
                f"{' and '.join(unloaded)}. Let it hold more models, lower a `context`, give the "
                "roles one model, or give one its own server with roles.ROLE.backend.url"
            )


class ModelCache:
    """Keeps a server's models loaded after a batch, in case its next batch needs the same."""

    def __init__(self) -> None:
        self._idle: list[ModelLoader] = []  # at most one for each server
        self._templates = TemplateChecks()

    def are_loaded_for(self, batch: Batch, server: Choice | None = None) -> bool:
        """Tell whether the batch could start without a load, on this server or else on any."""
        return any(loader.fits(batch) and server in (None, loader.server) for loader in self._idle)

    @asynccontextmanager
    async def loader_for(
        self, batch: Batch, server: Choice, sweep: Sweep
    ) -> AsyncIterator[ModelLoader]:
        """Yield the server's last loader if it fits, or else a new one. An error unloads it."""
        loader = next((loader for loader in self._idle if loader.server == server), None)
        if loader:
            self._idle.remove(loader)
            if not loader.fits(batch):
                await loader.unload()
                loader = None
        loader = loader or ModelLoader(batch, server, sweep, self._templates)
        try:
            yield loader
        except BaseException:
            await loader.unload()
            raise
        self._idle.append(loader)

    async def unload(self, keep: Sequence[Choice] = ()) -> None:
        """Unload the models on every server but those in `keep`."""
        async with AsyncExitStack() as unloads:  # it runs them all, even if one is interrupted
            for loader in self._idle:
                if loader.server not in keep:
                    unloads.push_async_callback(loader.unload)
            self._idle = [loader for loader in self._idle if loader.server in keep]


@asynccontextmanager
async def load_model(role: Role, holder: str) -> AsyncIterator[Model]:
    """Load one model outside a sweep's batches, on the first of its servers.

    It takes that server's lock in the name of `holder`, since a load could evict a sweep's model.
    """
    backend = registry.backends.build(servers(role.backend)[0])
    await backend.identify(role.model)  # reports a missing model before any wait for the lock
    async with AsyncExitStack() as stack:
        if address := backend.address(role.model):
            await stack.enter_async_context(lock(address, holder))
        yield await stack.enter_async_context(backend.load(role.model, role.context))


async def check_contexts(arms: Sequence[Arm]) -> None:
    """Refuse two arms that differ only in `context`, if the server gives both the same window."""
    alike: dict[bytes, list[Arm]] = defaultdict(list)
    for arm in arms:
        roles = {name: replace(role, context=0) for name, role in arm.settings.roles.items()}
        rest = replace(arm.settings, context=0, preset=None, roles=roles)
        alike[msgspec.json.encode(rest, order="sorted")].append(arm)
    for first, second in (pair for group in alike.values() for pair in combinations(group, 2)):
        pairs = [
            (role, second.settings.all_roles[name])
            for name, role in first.settings.all_roles.items()
        ]
        differing = [(role, other) for role, other in pairs if role.context != other.context]
        if not differing or first.tasks.keys().isdisjoint(second.tasks):
            continue
        if all([await _window(role) == await _window(other) for role, other in differing]):
            role, other = differing[0]
            raise BadInput(
                f"context={role.context} and context={other.context} would be the same arm: the "
                f"server gives {role.model} one window for both. To compare windows, serve the "
                "model with each of them, and sweep `model` or `backend.url`"
            )


async def _window(role: Role) -> int | None:
    backend = registry.backends.build(servers(role.backend)[0])
    return await backend.applied_context(role.model, role.context)


def _log_load(role: Role, facts: ModelFacts) -> None:
    if facts.load_s:
        log.info("loaded %s in %.1f s", role.model, facts.load_s)
    if facts.context and facts.context != role.context:
        log.info("%s has a window of %d tokens, not %d", role.model, facts.context, role.context)
    if facts.spill:
        log.warning("%s: %s Its time-outs will be invalid, not failed.", role.model, facts.spill)
