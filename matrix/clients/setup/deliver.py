"""Add an arm's set-up to the launch of a client."""

import re
from base64 import b64decode
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from matrix.clients.setup import config_files
from matrix.types.client import Launch, Scene
from matrix.types.sandbox import Jail
from matrix.types.setup import ClientSetup, KeptFile, McpServer, SetupRefused
from matrix.util import credentials
from matrix.util.live_files import LiveFiles
from matrix.util.programs import base_python, find, fingerprint

FOLDER_VARIABLE = re.compile(r"\$(HOME|WORKSPACE)\b")


class Place(Struct, frozen=True):
    """Where a client reads one part of its set-up. Give `file`, or a `flag` or `setting`."""

    file: str | None = None  # a file to write, or the folder for skills, relative to the home
    # These are given the path of `file` if there is one, and else the content itself.
    flag: str | None = None
    setting: str | None = None  # a dotted key of the client's config; `key[]` is a list


class Places(Struct, frozen=True):
    """Where a client reads its set-up. None means that it cannot take that part."""

    settings: str | None = None  # its JSON, YAML or TOML config file, relative to the home
    instructions: Place | None = None
    system_prompt: Place | None = None
    skills: Place | None = None
    mcp: Place | None = None  # a file gets the usual `mcpServers`, a setting what that holds
    mcp_prefix: str = "mcp__{server}__"  # how the names of a server's tools begin
    # Spell a server, given its name, as the client's config does.
    mcp_entry: Callable[[str, McpServer], dict[str, Any]] = lambda _, server: structs.asdict(server)


def deliver(
    launch: Launch, places: Places, scene: Scene, args: Sequence[str], env: Mapping[str, str]
) -> Launch:
    """Return the launch with the arm's set-up added, and put the set-up's folders in the jail.

    Raise SetupRefused if it would undo what the adapter has set to reach the gateway.
    """
    setup, jail = credentials.reveal(scene.settings.client_setup or ClientSetup()), scene.jail
    argv, files, added_settings = [*launch.argv], dict(launch.files), []
    servers = {name: places.mcp_entry(name, server) for name, server in setup.mcp.items()}
    parts: list[tuple[Place | None, Any, str]] = [
        (places.instructions, setup.instructions, setup.instructions),
        (places.system_prompt, setup.system_prompt, setup.system_prompt),
        (places.mcp, servers, msgspec.json.encode({"mcpServers": servers}).decode()),
    ]
    for place, value, text in parts:
        if not (place and value):
            continue
        if place.file:
            files[place.file], value = text, f"{jail.home.inside}/{place.file}"
        if place.flag:
            argv.append(f"{place.flag}={value if isinstance(value, str) else text}")
        if place.setting:
            added_settings.append(config_files.nested(place.setting, value))

    if places.settings and (added_settings or setup.settings):
        own = config_files.parse(places.settings, files.get(places.settings, ""))
        own = config_files.merge(own, *added_settings)
        merged = config_files.merge(own, setup.settings)
        _check_gateway_kept("client.settings", own, merged, jail.url)
        for name in setup.settings.keys() & launch.env.keys():
            raise SetupRefused(f"the variable {name} overrides that setting: use client.env.{name}")
        files[places.settings] = config_files.spell(places.settings, merged)
    variables = launch.env | {name: _fill_folders(value, jail) for name, value in env.items()}
    _check_gateway_kept("client.env", launch.env, variables, jail.url)

    for name in setup.files.keys() & files.keys():
        raise SetupRefused(f"client.files holds {name}, which matrix writes itself")
    _write(jail.home.host, setup.files)
    if places.skills and places.skills.file:
        _write(jail.home.host / places.skills.file, setup.skills)
    _mount_servers(setup, jail)
    argv += (_fill_folders(word, jail) for word in args)
    return structs.replace(launch, argv=argv, env=variables, files=files)


def server_files(setup: ClientSetup) -> list[LiveFiles]:
    """Return the files that the MCP servers run from, with their fingerprints as planned."""
    planned = {Path(path): digest for path, digest in setup.mounts.items()}
    planned |= {find(name).file.resolve(): digest for name, digest in setup.programs.items()}
    remedy = "An MCP server runs from it, so `matrix run` makes a new arm"
    return [
        LiveFiles([path], partial(fingerprint, path), digest, remedy)
        for path, digest in planned.items()
    ]


def _check_gateway_kept(key: str, before: object, after: object, url: str) -> None:
    for changed in sorted({*_keys_holding(before, url)} - {*_keys_holding(after, url)}):
        raise SetupRefused(f"{key}{changed} holds the gateway's address, so it cannot be set")


def _keys_holding(value: object, url: str, key: str = "") -> Iterator[str]:
    """Yield the dotted key of each value that has the URL in it."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _keys_holding(item, url, f"{key}.{name}")
    elif url in str(value):
        yield key


def _fill_folders(text: str, jail: Jail) -> str:
    folders = {"HOME": jail.home.inside, "WORKSPACE": jail.workspace.inside}
    return FOLDER_VARIABLE.sub(lambda match: folders[match[1]], text)


def _write(folder: Path, files: Mapping[str, KeptFile]) -> None:
    for name, kept in files.items():
        file = folder / name
        if not file.resolve().is_relative_to(folder.resolve()):  # the sweep may be an imported one
            raise SetupRefused(f"the set-up's file {name} would lie outside the client's home")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(b64decode(kept.text) if kept.base64 else kept.text.encode())
        file.chmod(0o755 if kept.executable else 0o644)


def _mount_servers(setup: ClientSetup, jail: Jail) -> None:
    jail.require(*(server.command for server in setup.mcp.values() if "/" not in server.command))
    for path in map(Path, setup.mounts):
        for needed in filter(None, [path, base_python(path)]):
            jail.mount(needed, str(needed))
