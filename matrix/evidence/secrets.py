"""Keep secrets out of evidence as it is written, and as that of format 1 is read.

Format 1 stored a config's secrets as they were typed. Reading its settings teaches them to
`credentials`, which then masks them in the transcripts and logs too.
"""

import base64
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from matrix.evidence import journal
from matrix.evidence.ledger import AnyEntry, Extended, Loaded, Regraded, Reviewed
from matrix.evidence.manifest import Arm, Manifest
from matrix.types.plugin import Choice
from matrix.types.record import Attempt
from matrix.types.settings import Settings
from matrix.types.setup import ClientSetup
from matrix.util import credentials, fs

FROM_VARIABLE = re.compile(r"\$\{oc\.env:(\w+)[^}]*\}")
BASE64 = re.compile(rb'(?<=":")[A-Za-z0-9+/]{6,}={0,2}(?=")')  # how JSON holds a field of bytes


def clean_manifest(manifest: Manifest) -> Manifest:
    """Return a plan without its secrets."""
    arms = list(map(_clean_arm, manifest.arms))
    commands = list(map(credentials.scrub_command, manifest.commands))
    launcher = {key: credentials.hide_all(value, key) for key, value in manifest.launcher.items()}
    tasks = {
        name: replace(task, source=credentials.hide_all(task.source, "task"))
        for name, task in manifest.tasks.items()
    }
    return replace(manifest, arms=arms, commands=commands, launcher=launcher, tasks=tasks)


def clean_setup(setup: ClientSetup | None, client: Choice) -> ClientSetup | None:
    """Hide the secrets in what was read for a client, given its options with their placeholders."""
    if setup is None:
        return None
    content = msgspec.to_builtins(setup)
    if isinstance(client.get("settings"), dict):
        content["settings"] = credentials.keep_hidden(setup.settings, client["settings"])
    for key in content.keys() & {"settings", "mcp", "files"}:
        content[key] = credentials.hide_all(content[key], key)
    return msgspec.convert(content, ClientSetup)


def clean_attempt(attempt: Attempt) -> Attempt:
    """Return an attempt's record without secrets. What identifies the attempt is left alone."""
    if attempt.format == 1:
        attempt = replace(attempt, settings=_clean_settings(attempt.settings))
    free_text = ("model", "role_models", "talk", "grade", "reason")
    return replace(attempt, **credentials.masked({key: getattr(attempt, key) for key in free_text}))


def clean_entry(entry: AnyEntry) -> AnyEntry:
    """Return a ledger's entry without secrets."""
    match entry:
        case Loaded():
            return replace(entry, facts=credentials.masked(entry.facts))
        case Regraded():
            return replace(entry, grade=credentials.masked(entry.grade))
        case Reviewed():
            return replace(entry, comment=credentials.mask(entry.comment))
        case Extended():
            return replace(entry, arms=list(map(_clean_arm, entry.arms)))
    return entry


def clean_content(file: Path) -> bytes:
    """Return the content of a file that a task or client left in an attempt, without secrets."""
    content = file.read_bytes()
    if file.suffix == ".jsonl" and credentials.spellings():
        content = BASE64.sub(_mask_base64, content)
    return credentials.mask_bytes(content)


def clean_folder(attempt: Path) -> None:
    """Mask the files of an attempt that has ended. Its record and journal are masked already."""
    if credentials.spellings():
        for name in fs.plain_files(attempt):
            if name not in ("cell.json", journal.FILE):
                content = clean_content(attempt / name)
                if content != (attempt / name).read_bytes():
                    (attempt / name).write_bytes(content)


def is_work_masked(folder: Path, attempt: Attempt) -> bool:
    """Tell whether a secret was masked in what an oracle grades: the reply or the stored work."""
    contents = [attempt.talk.reply.encode(errors="replace") if attempt.talk else b""]
    for file in folder.glob("*.json*"):
        if file.name not in ("cell.json", journal.FILE):
            contents.append(content := file.read_bytes())
            contents += map(_decode_base64, BASE64.findall(content))
    return any(credentials.PLACEHOLDER.search(os.fsdecode(content)) for content in contents)


def _mask_base64(match: re.Match[bytes]) -> bytes:
    content = _decode_base64(match[0])
    masked = credentials.mask_bytes(content)
    return match[0] if masked == content else base64.b64encode(masked)


def _decode_base64(text: bytes) -> bytes:
    with suppress(ValueError):  # it was only a long word
        return base64.b64decode(text)
    return b""


def learn_variables(arm: Arm, settings: Settings) -> None:
    """Remember as secrets the values of `settings` that came from `${oc.env:...}` in a label."""
    config = msgspec.to_builtins(settings)
    for key, label in arm.chosen.items():
        value, source = _value_at(config, key), FROM_VARIABLE.search(label)
        is_option = credentials.PLUGIN_OPTION.match(key) and isinstance(value, str)
        if source and is_option and not credentials.PLACEHOLDER.search(value):
            before, after = label[: source.start()], label[source.end() :]
            secret = value.removeprefix(before).removesuffix(after)
            if secret not in (arm.settings.model, arm.settings.tag):
                credentials.conceal_variable(source[1], secret, key)


def _clean_arm(arm: Arm) -> Arm:
    learn_variables(arm, arm.settings)
    settings = _clean_settings(arm.settings)
    chosen = {key: _clean_label(key, label) for key, label in arm.chosen.items()}
    name, params = arm.name, {key: _clean_label(key, label) for key, label in arm.params.items()}
    for key, label in arm.params.items():
        name = name.replace(f"{key}={label}", f"{key}={params[key]}")
    return replace(arm, name=name, params=params, settings=settings, chosen=chosen)


def _clean_label(key: str, label: str) -> str:
    if key in ("model", "tag") or credentials.SERVER_URL.search(key):
        return label
    return credentials.mask(credentials.hide_all(label, key))


def _clean_settings(settings: Settings) -> Settings:
    def clean(group: str, choice: dict[str, Any]) -> dict[str, Any]:
        return {
            key: value if key in ("name", "url") else credentials.masked(value)
            for key, value in credentials.hide_all(choice, group).items()
        }

    groups = ("backend", "client", "customer", "sandbox")
    roles = {
        name: replace(role, backend=clean("backend", role.backend))
        for name, role in settings.roles.items()
    }
    choices = {group: clean(group, getattr(settings, group)) for group in groups}
    return replace(settings, roles=roles, **choices)


def _value_at(config: Any, key: str) -> Any:
    for part in key.split("."):
        config = config.get(part) if isinstance(config, dict) else None
    return config
