"""Check what this machine has, and which servers answer. Nothing is installed or written."""

import asyncio
import platform
import shutil
import subprocess
from collections.abc import Iterator, Sequence

from msgspec import structs

from matrix import __version__, registry
from matrix.clients.install import NotInstalled, forbid_downloads
from matrix.doctor.finding import Finding, State
from matrix.plan.arms import settings_for
from matrix.plan.presets import choices
from matrix.types.client import Client
from matrix.types.plugin import Choice, servers
from matrix.types.settings import Settings
from matrix.util import images
from matrix.util.errors import BadInput
from matrix.util.network import fence
from matrix.util.text import listing

ANY = "any"  # stands in for a model where none is named
TIMEOUT_S = 10
SHOWN_MODELS = 20
PROGRAMS: dict[str, tuple[str, str, State]] = {  # its Debian package, its use, and if it is missing
    "node": ("nodejs", "some clients and tasks run on it", "FAIL"),
    "npm": ("npm", "it installs clients", "FAIL"),
    "rg": ("ripgrep", "some clients search with it", "FAIL"),
    "git": ("git", "agents expect it", "note"),
}


async def arms_for(overrides: Sequence[str]) -> list[Settings]:
    """Return the arms that a run with these overrides would have. No model need be named."""
    named = any(word.startswith(("model=", "experiment=")) for word in overrides)
    return await settings_for(overrides if named else [f"model={ANY}", *overrides])


def check_programs() -> Iterator[Finding]:
    yield Finding("ok", "matrix", f"{__version__}, on Python {platform.python_version()}")
    for name, (package, use, state) in PROGRAMS.items():
        if version := _version(name):
            yield Finding("ok", name, version)
        else:
            remedy = f"Run: sudo apt install {package}"
            yield Finding(state, name, f"missing, or it does not start; {use}", remedy)


def check_sandbox(choice: Choice) -> Finding:
    built = registry.sandboxes.build(choice)
    try:
        built.check()
    except BadInput as error:
        return Finding("FAIL", built.name, str(error))
    if built.confines:
        return Finding("ok", built.name, "makes a jail")
    return Finding("note", f"sandbox={built.name}", "model-written code runs as you, unconfined")


def check_images() -> Finding:
    try:
        images.check()
    except BadInput as error:
        return Finding(
            "note", "images", f"needed only for tasks that run in a container image: {error}"
        )
    return Finding("ok", "images", "tasks can run in container images")


def check_network() -> Finding:
    try:
        fence.check()
    except BadInput as error:
        return Finding(
            "note",
            "network",
            f"needed only to build images, and for tasks that use the internet: {error}",
        )
    return Finding(
        "ok",
        "network",
        "a jail can be given the internet, without reaching this machine or its LAN",
    )


def check_plugins() -> Iterator[Finding]:
    for problem in registry.problems():
        yield Finding("FAIL", "plugins", problem)
    origins = {plugins.origin(name) for plugins in registry.REGISTRIES.values() for name in plugins}
    yield Finding("ok", "plugins", ", ".join(sorted(origins)))


def check_clients() -> Iterator[Finding]:
    for name, client_class in registry.clients.items():
        if needed := [
            f"client.{field.name}" for field in structs.fields(client_class) if field.required
        ]:
            yield Finding("note", name, f"needs {' and '.join(needed)}")
        else:
            yield _check_client(client_class())


async def check_usual_backends() -> list[Finding]:
    """Look for each backend where a run would. None of them has to be there."""

    async def look(name: str) -> list[Finding]:
        try:
            [settings, *_] = await arms_for([f"backend={name}"])
        except BadInput as error:
            return [Finding("note", name, str(error))]
        return [await check_backend(server, "note", name) for server in servers(settings.backend)]

    by_backend = await asyncio.gather(*map(look, choices("backend")))
    return [finding for findings in by_backend for finding in findings]


async def check_backend(choice: Choice, if_down: State, name: str = "") -> Finding:
    name, address = name or choice["name"], None
    try:
        built = registry.backends.build(choice)
        address = built.address("")
        models = await asyncio.wait_for(built.models(), TIMEOUT_S)
    except TimeoutError:
        silent = f"{address or 'the server'} gave no answer in {TIMEOUT_S} s"
        return Finding(if_down, name, silent, "Restart it, or set another backend.url")
    except Exception as error:  # a plugin may raise anything
        return Finding(if_down, name, describe_error(error))
    where = "simulated" if built.simulated else address or "no server"
    if models is None:
        listed = "it does not list its models"
    else:
        listed = listing(models, SHOWN_MODELS) or "it has no models yet"
    state: State = "ok" if models else "note"
    return Finding(state, name, f"{where}: {listed}", is_live_server=not built.simulated)


async def check_models(arms: Sequence[Settings]) -> list[Finding]:
    """Ask the servers, as a run would, whether they have each model of these arms."""
    roles = [role for arm in arms for role in (arm.agent, *arm.roles.values())]
    asked = {
        (str(server), role.model): server for role in roles for server in servers(role.backend)
    }
    named = [(choice, name) for (_, name), choice in asked.items() if name != ANY]
    return list(await asyncio.gather(*(_check_model(choice, name) for choice, name in named)))


async def _check_model(choice: Choice, name: str) -> Finding:
    try:
        await asyncio.wait_for(registry.backends.build(choice).identify(name), TIMEOUT_S)
    except TimeoutError:
        return Finding("FAIL", name, f"{choice['name']} gave no answer in {TIMEOUT_S} s")
    except Exception as error:  # a plugin may raise anything
        return Finding("FAIL", name, describe_error(error))
    return Finding("ok", name, f"on {choice['name']}")


def describe_error(error: Exception) -> str:
    """Describe an error. One that is not meant for users gets its type in front."""
    return str(error) if isinstance(error, BadInput) else f"{type(error).__name__}: {error}"


def _check_client(client: Client) -> Finding:
    mark = " (untested adapter)" * client.untested
    try:
        with forbid_downloads():
            version = client.install().version
    except NotInstalled:
        remedy = f"installs on first use, or now with: matrix doctor client={client.name}"
        return Finding("note", client.name, f"not installed{mark}; {remedy}")
    except Exception as error:  # a plugin may raise anything
        return Finding("note", client.name, f"not ready{mark}: {describe_error(error)}")
    return Finding("ok", client.name, (version or "needs no install") + mark)


def _version(program: str) -> str | None:
    if not shutil.which(program):
        return None
    try:
        output = subprocess.check_output([program, "--version"], text=True, timeout=TIMEOUT_S)
    except (OSError, subprocess.SubprocessError):
        return None
    return output.partition("\n")[0]
