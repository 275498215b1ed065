"""Recognise secrets in a config, hold them in memory, and mask them in any other text.

A config that may be stored holds a placeholder such as `<secret:NAME>` for each secret. NAME is the
environment variable from which a later process can get the value again. The credentials of a
server's URL get no placeholder: they are removed, and found again by the server's address.
"""

import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from hashlib import blake2b
from typing import Any, Literal, TypeVar, cast, get_args, get_origin
from urllib.parse import unquote

import msgspec
from msgspec import Struct, structs

from matrix.util.spellings import UNIQUE_LENGTH, is_plain, patterns, unwrapped

T = TypeVar("T")

SECRET_NAME = re.compile(
    r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"  # the start of a word, also in camel case
    r"(?i:key|pat|pass|credentials?|authorization|cookie)[_-]?\d*$"
    r"|(?i:apikey|token|secret|passw(?:or)?d|passphrase)[_-]?\d*$"
)
# Under these names a number is a secret too. Under `MAX_TOKEN` or `SORT_KEY` it is a setting.
PASSWORD_NAME = re.compile(r"(?i)\.env\.\w*(?:api_?key|secret|passw(?:or)?d)$")
OTHER_KEY_NAME = re.compile(r"(?i)^(?!.*(?:api|access|auth|secret|private)).*key[_-]?\d*$")
NOT_SECRET = re.compile(
    r"|true|false|null|none|-?\d{1,7}(?:\.\d+)?(?:e-?\d+)?"
    r"|--[a-z-]+"  # the next flag, after a switch such as --no-api-key
    r"|<[/|]?\w+\|?>",  # a model's special token, as in eos_token=<|im_end|>
    re.IGNORECASE,
)
# Inside a longer text: `NAME=VALUE`, `"NAME": "VALUE"`, `--NAME VALUE`, and a URL's credentials.
ASSIGNMENT = re.compile(
    r"""(?<![\w-])(?=(-[\w-]+(?=\ )|[\w-]+(?="?[=:]))"?[=:\ ]"""
    r"""\ *["']?(?:Bearer\ )?([^\s"',&}]+))"""
)
# A user name alone, as in `ssh://git@`, is a secret only if it is as long as a token.
LOGIN = re.compile(r"(?<=://)(?:[^\s/:@]*:[^\s/]+|[\w-]{16,})(?=@)")
PLACEHOLDER = re.compile(r"<secret:(\w+)(?::([0-9a-f]{4}))?>")
NOT_LITERAL = re.compile(r"(<secret:[\w:]+>|\$\{(?:[^{}]|\{[^{}]*\})*\})")  # or an interpolation
FROM_ENVIRONMENT = re.compile(r"oc\.env:\s*['\"]?(\w+)")
PLUGIN_OPTION = re.compile(
    r"(?:roles\.\w+\.)?(?:backend|client|customer|sandbox|decoding\.extra)\.(?!name$|url$)"
    r"|task\.(?!(?:name|path|ids)\b)"
)
SERVER_URL = re.compile(r"(?:^|\.)(?:backend|client|customer|sandbox)\.url$")
OWN_VARIABLES = ("MATRIX_SECRET_", "MATRIX_LOGIN_")

_values: dict[str, str] = {}  # by the name of the variable
_masks: dict[str, tuple[str, str]] = {}  # for each spelling of a secret: pattern and placeholder


# Taking secrets out of a config


def hide_all(value: Any, key: str = "") -> Any:
    """Replace the secrets that their names give away in the value of a dotted config key."""
    if isinstance(value, dict):
        return {name: hide_all(item, f"{key}.{name}") for name, item in value.items()}
    if isinstance(value, list):
        flags = (item if str(item).startswith("-") else None for item in [None, *value])
        return [
            hide_all(item, flag if flag and is_secret_name(flag) and "=" not in flag else key)
            for flag, item in zip(flags, value, strict=False)
        ]
    if PASSWORD_NAME.search(key) and re.fullmatch(r"\d{4,}", str(value)):
        return _remember_own(str(value))
    if not isinstance(value, str):
        return value
    if SERVER_URL.search(key):
        return value if "${" in value else hide(reveal(value))
    if is_secret_name(key) and not NOT_LITERAL.search(value):
        return conceal(value, key)
    parts = NOT_LITERAL.split(value)
    parts[::2] = map(_hide_inside, parts[::2])
    return "".join(parts)


def _hide_inside(text: str) -> str:
    """Replace the secrets in a longer text, such as a command's word or a file of settings."""
    names = {
        match[2]: match[1]
        for match in ASSIGNMENT.finditer(text)
        if is_secret_name(match[1])
        # In prose or code, a short or bracketed value is more often a word than a secret.
        if f"{match[1]}={match[2]}" == text
        or (len(match[2]) >= UNIQUE_LENGTH and "(" not in match[2])
    } | dict.fromkeys(LOGIN.findall(text), "")
    whole = rf"(?<![\w-])(?:{_any_of(tuple(names)).pattern})(?![\w-])"
    return re.sub(whole, lambda match: conceal(match[0], names[match[0]]), text) if names else text


def hide_variables(resolved: Any, written: Any) -> Any:
    """Replace what `${oc.env:...}` put into plugins' options. `written` is still unresolved."""
    names = {name for name in FROM_ENVIRONMENT.findall(str(written)) if os.environ.get(name)}
    # The tag and the models' names identify a result, so they are stored in any case.
    holders = (resolved, *resolved.get("roles", {}).values())
    public = [holder.get(key) for holder in holders for key in ("model", "tag")]
    by_value = {os.environ[name]: name for name in sorted(names) if os.environ[name] not in public}

    def walk(value: Any, source: Any, key: str) -> Any:
        if isinstance(value, dict | list):
            places = value if isinstance(value, dict) else range(len(value))
            hidden = {
                place: walk(value[place], _part(source, place), f"{key}.{place}".lstrip("."))
                for place in places
            }
            return hidden if isinstance(value, dict) else list(hidden.values())
        if not (isinstance(value, str) and "${" in str(source) and PLUGIN_OPTION.match(key)):
            return value
        return _any_of(tuple(by_value)).sub(
            lambda match: conceal_variable(by_value[match[0]], match[0], key), value
        )

    return walk(resolved, written, "") if by_value else resolved


def keep_hidden(converted: Any, hidden: Any) -> Any:
    """Put the placeholders of `hidden` back into what was made of its revealed form."""
    if isinstance(converted, dict):
        return {name: keep_hidden(item, _part(hidden, name)) for name, item in converted.items()}
    if isinstance(converted, list | tuple):
        return [keep_hidden(item, _part(hidden, index)) for index, item in enumerate(converted)]
    return hidden if isinstance(converted, str) and converted == reveal(hidden) else converted


def conceal(secret: str, key: str = "") -> str:
    """Remember a secret that no variable holds, and return its placeholder."""
    if NOT_SECRET.fullmatch(secret):
        return secret
    return _remember_own(secret, is_key=not _is_setting(secret, key))


def _is_setting(value: str, name: str) -> bool:
    """Tell whether a value is named like a key by chance, as in `SORT_KEY=name`."""
    return is_plain(value) and bool(OTHER_KEY_NAME.search(name))


def conceal_variable(name: str, value: str, key: str) -> str:
    """Remember a variable that a config key reads, and return its placeholder.

    An API key may be replaced between two runs. Any other value is part of the arm, so its
    placeholder holds a digest: too short to give the value away, but enough to show a change.
    """
    is_key = any(is_secret_name(label) and not _is_setting(value, label) for label in (name, key))
    if not is_key and NOT_SECRET.fullmatch(value):
        return value
    return _remember(name, value, is_key)


def is_secret_name(name: str) -> bool:
    """Tell whether a key, variable or flag is named like a key, a token or a password."""
    return bool(SECRET_NAME.search(name))


def hide(url: str) -> str:
    """Return a server's URL without its credentials, and remember them for `for_url`."""
    scheme, slashes, rest = url.partition("://") if "://" in url else ("", "", url)
    login, at, location = rest.rpartition("@")
    if not at:
        return url
    public_url = f"{scheme}{slashes}{location}"
    _remember(variable(public_url), login)
    return public_url


def without_keys(config: Any, name: str = "") -> Any:
    """Make the placeholders of all keys and passwords alike, so that replacing one changes nothing.

    A value such as that of `SORT_KEY` is hidden to be safe. It may be a setting, so it stays.
    """
    if isinstance(config, dict):
        return {key: without_keys(item, key) for key, item in config.items()}
    if isinstance(config, list | tuple):
        return [without_keys(item, name) for item in config]
    if not isinstance(config, str) or OTHER_KEY_NAME.search(name):
        return reveal(config)
    return PLACEHOLDER.sub(lambda match: match[0] if match[2] else "<secret>", config)


# Giving them to the programs that need them


def reveal(value: T) -> T:
    """Replace each placeholder in a config value by its secret, if that is known."""
    return _map_text(value, partial(PLACEHOLDER.sub, lambda match: _secret_of(match) or match[0]))


def missing(config: object) -> list[str]:
    """Describe each secret of a config that cannot be had, or not as it was."""
    return [
        f"{key} needs the variable {match[1]}, which "
        + ("has another value than before" if _look_up(*match.groups()) else "is not set")
        for key, text in _texts(msgspec.to_builtins(config))
        for match in PLACEHOLDER.finditer(text)
        if _secret_of(match) is None
    ]


def for_url(url: str) -> tuple[str, str] | None:
    """Return the user name and password that `hide` took from a URL of the same server."""
    if login := _look_up(variable(url)):
        user, _, password = login.partition(":")
        return unquote(user), unquote(password)
    return None


def variable(url: str) -> str:
    """Return the name of the environment variable for the credentials of this URL's server."""
    server = re.split("[/?#]", url.split("://", 1)[-1])[0].lower()
    return f"MATRIX_LOGIN_{_digest(server, 4).upper()}"


def variables(config: object) -> dict[str, str]:
    """Return the variables with which another process can reveal a config, and no others."""
    texts = list(_texts(msgspec.to_builtins(config)))
    digests = dict(pair for _, text in texts for pair in PLACEHOLDER.findall(text))
    digests |= {variable(text): "" for key, text in texts if SERVER_URL.search(key)}
    return {name: value for name, digest in digests.items() if (value := _look_up(name, digest))}


@contextmanager
def exported(config: object) -> Iterator[None]:
    """Put a config's `variables` into the environment for a while, so that jobs inherit them."""
    added = {name: value for name, value in variables(config).items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


# Masking them in what is stored or shown


def mask(text: str) -> str:
    """Replace every known secret in a text by its placeholder."""
    if not _masks:
        return text
    joined = unwrapped(text)
    present = [spelling for spelling in _masks if spelling in text or spelling in joined]
    for pattern, placeholder in map(_masks.__getitem__, sorted(present, key=len, reverse=True)):
        text = re.sub(f"(<secret:[\\w:]+>)|{pattern}", partial(_kept_or, placeholder), text)
    return text


def _kept_or(placeholder: str, match: re.Match[str]) -> str:
    return match[1] or placeholder


def mask_bytes(data: bytes) -> bytes:
    """Mask a file's content, which need not be text."""
    return os.fsencode(mask(os.fsdecode(data))) if _masks else data


def masked(record: T) -> T:
    """Mask all the free text of a record, and leave its structure as it is."""
    return _map_text(record, mask) if _masks else record


def spellings() -> list[bytes]:
    """List all that `mask_bytes` replaces."""
    return list(map(os.fsencode, _masks))


def scrub(text: str) -> str:
    """Mask a message, and remove the credentials from every URL in it."""
    return mask(re.sub(r"(://|url[=:]\[?)((?!://)\S)*@", r"\1", text))


def scrub_command(command: str) -> str:
    """Remove the secrets from a command line, also the short ones and those that it escapes."""

    def scrub_word(word: str) -> str:
        key, equals, value = word.partition("=")
        if is_secret_name(key) and not NOT_SECRET.fullmatch(value) and "${" not in value:
            return f"{key}{equals}<secret>"
        for name, secret in _values.items():
            if name.startswith(OWN_VARIABLES[0]):
                whole_value = rf"""(?<=[=:,'" ]){re.escape(secret)}(?![^,'" \]}}])"""
                word = re.sub(whole_value, f"<secret:{name}>", word)
        return scrub(word)

    try:
        words = shlex.split(command)
    except ValueError:  # an earlier scrub may have removed a quote
        words = command.split()
    scrubbed = list(map(scrub_word, words))
    return command if scrubbed == words else shlex.join(scrubbed)


def _remember_own(secret: str, is_key: bool = True) -> str:
    return _remember(f"MATRIX_SECRET_{_digest(secret, 3).upper()}", secret, is_key)


def _remember(name: str, value: str, is_key: bool = True) -> str:
    """Hold a variable's value, have it masked from now on, and return its placeholder."""
    suffix = "" if is_key else f":{_digest(value, 2)}"
    _values[name], placeholder = value, f"<secret:{name}{suffix}>"
    # A program may print only the password of a login, or only the token of a header.
    is_login = name.startswith(OWN_VARIABLES) and ":" in value
    part = unquote(value.partition(":")[2]) if is_login else value.removeprefix("Bearer ")
    for secret in (value, part):
        for spelling, pattern in patterns(secret, is_key=is_key).items():
            _masks.setdefault(spelling, (pattern, placeholder))
    return placeholder


def _look_up(name: str, digest: str | None = None) -> str | None:
    """Return a variable's value. Ours leave the environment, so that no child inherits them.

    `digest` is that of the variable's placeholder, which has one unless it stands for a key.
    """
    if name not in _values and (value := os.environ.get(name)):
        _remember(name, value, is_key=not digest)
        if name.startswith(OWN_VARIABLES):
            del os.environ[name]
    return _values.get(name)


def _secret_of(placeholder: re.Match[str]) -> str | None:
    """Return the value behind a placeholder, unless it is unknown or has changed."""
    name, digest = placeholder.groups()
    if os.environ.get(name, _values.get(name)) != _values.get(name):
        _values.pop(name, None)  # a script has set it anew
    value = _look_up(name, digest)
    return value if value and digest in (None, _digest(value, 2)) else None


def _texts(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Yield each string of a config with its dotted key."""
    if isinstance(value, str):
        yield key.lstrip("."), value
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _texts(item, f"{key}.{name}")
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item, key)


def _digest(text: str, size: int) -> str:
    return blake2b(os.fsencode(text), digest_size=size).hexdigest()


@cache
def _any_of(texts: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(texts, key=len, reverse=True))))


def _part(container: Any, place: Any) -> Any:
    """Return an item of a dict or list. A scalar stands for all the items that were made of it."""
    if isinstance(container, dict):
        return container.get(place)
    if isinstance(container, list):
        return container[place] if place in range(len(container)) else None
    return container


def _map_text(record: T, change: Callable[[str], str]) -> T:
    """Apply `change` to each string in a record, except to keys and to a field's fixed choices."""
    return cast(T, _map_any(record, change))


def _map_any(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: _map_any(item, change) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_map_any(item, change) for item in value)
    if isinstance(value, Struct):
        fields = {name: getattr(value, name) for name in _free_fields(type(value))}
        return structs.replace(value, **_map_text(fields, change))
    return value


@cache
def _free_fields(record: type[Struct]) -> list[str]:
    return [
        field.name
        for field in structs.fields(record)
        if all(get_origin(hint) is not Literal for hint in (field.type, *get_args(field.type)))
    ]


def storable(text: str) -> str:
    """Remove the passwords in URLs, and spell out what UTF-8 cannot hold."""
    return scrub(text).encode(errors="backslashreplace").decode()
