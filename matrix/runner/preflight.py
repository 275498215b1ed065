"""Check the servers, clients and oracles, before a sweep writes anything or loads a model."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import msgspec

from matrix import registry
from matrix.evidence.ledger import Began
from matrix.evidence.manifest import Arm, PlannedTask
from matrix.live import activity
from matrix.plan.network import sandbox_of
from matrix.plan.tasks import SelectedTask
from matrix.runner.faults import refuse_on_error
from matrix.runner.models import check_contexts
from matrix.runner.oracle_check import group_by_sandbox, quick_check
from matrix.runner.task_images import build_network, warn_of_refusal, with_check
from matrix.types.plugin import servers
from matrix.types.sandbox import JailSpec, Sandbox
from matrix.types.settings import Limits, Role, Settings
from matrix.types.task import Stage
from matrix.util import images
from matrix.util.concurrency import usable_cores
from matrix.util.errors import BadInput
from matrix.util.programs import base_python
from matrix.util.text import listing

log = logging.getLogger(__name__)


async def check(
    arms_to_run: Sequence[Arm],
    tasks: Mapping[str, SelectedTask],
    all_arms: Sequence[Arm],
    *,
    fetch_images: bool = False,
) -> tuple[list[Began], dict[str, PlannedTask]]:
    """Return the model and client versions of the busy arms, and the tasks with their checks.

    Raise BadInput for a server that is down, a missing model, or an oracle that cannot be trusted.
    Without `fetch_images`, a task that has an image is left to `task_images.py`.
    """
    return await _check_arms(arms_to_run, tasks), await _check_tasks(tasks, all_arms, fetch_images)


async def _check_arms(arms: Sequence[Arm], tasks: Mapping[str, SelectedTask]) -> list[Began]:
    """Identify each arm's models and client. Models come first, since an install is slow."""
    roles = {role.load_key: role for arm in arms for role in arm.settings.all_roles.values()}
    digests = {key: await _identify_model(role) for key, role in roles.items()}
    _warn_of_same_model((role, digests[key]) for key, role in roles.items())
    await check_contexts(arms)

    client_versions: dict[bytes, str | None] = {}
    versions = []
    for arm in arms:
        in_image = any(tasks[name].task.image for name in arm.tasks if name in tasks)
        client = msgspec.json.encode((arm.settings.client, arm.settings.sandbox, in_image))
        if client not in client_versions:
            client_versions[client] = _install_client(arm.settings, in_image)
        # The judge changes no result, so its digest is not recorded.
        by_role = {name: digests[role.load_key] for name, role in arm.settings.live_roles.items()}
        versions.append(Began(arm.id, by_role.pop("agent"), client_versions[client], by_role))
    return versions


async def _identify_model(role: Role) -> str | None:
    """Return the model's digest, if a server tells it. All of the role's servers must agree."""
    backends = [registry.backends.build(server) for server in servers(role.backend)]
    with activity.step(f"asking the server for the model {role.model}"):
        by_server = {
            backend.address(role.model): await backend.identify(role.model) for backend in backends
        }
    digests = set(by_server.values()) - {None}
    if len(digests) > 1:
        listed = ", ".join(f"{digest} on {server}" for server, digest in by_server.items())
        raise BadInput(f"{role.model} is not the same model on every server: {listed}")
    return next(iter(digests), None)


def _warn_of_same_model(digests: Iterable[tuple[Role, str | None]]) -> None:
    """Warn where one backend serves the same model under several names."""
    names: dict[tuple[str, str], set[str]] = defaultdict(set)
    for role, digest in digests:
        if digest:
            names[role.backend["name"], digest].add(role.model)
    for (_, digest), models in names.items():
        if len(models) > 1:
            listed = " and ".join(sorted(models))
            log.warning("%s have the same digest (%s): they are one model", listed, digest[:19])


def _install_client(settings: Settings, in_image: bool) -> str | None:
    """Install the client, check that a jail can have its programs, and return its version."""
    sandbox = registry.sandboxes.build(settings.sandbox)
    sandbox.check()
    with (
        refuse_on_error(step := f"installing the client {settings.client['name']}"),
        activity.step(step),
    ):
        installed = registry.clients.build(settings.client).install()
    if in_image and installed.folder and base_python(installed.folder):
        raise BadInput(
            f"client={settings.client['name']} runs on this machine's Python, which cannot be "
            "mounted in an image; choose another client for the tasks that have one"
        )
    with Stage.temporary(sandbox, Limits()) as stage:
        stage.jail(JailSpec(programs=tuple(installed.programs)))
    return installed.version


async def _check_tasks(
    tasks: Mapping[str, SelectedTask], arms: Sequence[Arm], fetch_images: bool
) -> dict[str, PlannedTask]:
    """Test each task's oracle in every sandbox that an arm runs the task in."""
    sandboxes = group_by_sandbox(arms, lambda arm: sandbox_of(arm.settings))
    # The manifest holds one result for a task: the first, which is a jail's if any arm has one.
    sandboxes.sort(key=lambda group: not group.sandbox.confines)
    cores = asyncio.Semaphore(usable_cores())
    unproven: set[str] = set()

    async def check_task(chosen: SelectedTask) -> PlannedTask:
        task = chosen.task
        groups = [group for group in sandboxes if any(task.name in a.tasks for a in group.arms)]
        if task.image:
            _check_images_run(task.name, [group.sandbox for group in groups])
            if not fetch_images:
                return PlannedTask(task.facts(), chosen.source)
        try:
            async with cores, task.hold_image(build_network(groups[0].sandbox, arms)):
                with refuse_on_error(step := f"checking the task {task.name}"), activity.step(step):
                    result, *_ = [await quick_check(task, *group) for group in groups]
        except BadInput as error:
            if not task.image:
                raise
            warn_of_refusal(task, error)
            return PlannedTask(task.facts(), chosen.source)
        if not result.proven:
            unproven.add(task.name)
        return with_check(PlannedTask(task.facts(), chosen.source), result)

    checked = dict(zip(tasks, await asyncio.gather(*map(check_task, tasks.values())), strict=True))
    if names := [name for name in tasks if name in unproven]:
        log.warning("unproven, as no solution shows that they can be passed: %s", listing(names))
    return checked


def _check_images_run(task_name: str, sandboxes: Iterable[Sandbox]) -> None:
    """Raise BadInput if this machine or one of the sandboxes can run no image at all."""
    for sandbox in sandboxes:
        if type(sandbox).image_jail is Sandbox.image_jail:
            raise BadInput(f"sandbox={sandbox.name} cannot run the image of the task {task_name}")
    images.check()
    images.limit_bytes()  # a bad value stops the run, and not each task
