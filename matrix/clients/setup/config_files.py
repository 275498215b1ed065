"""Read and write clients' own config files, as JSON, YAML or TOML according to their suffix."""

import json
from typing import Any

import yaml

from matrix.util.text import look_alike_hint, parse_toml

Config = dict[str, Any]


def parse(name: str, text: str) -> Config:
    """Decode a config file. Raise ValueError if it is broken, or holds no mapping."""
    if name.endswith(".toml"):
        return parse_toml(text)
    try:
        config = json.loads(text or "{}") if name.endswith(".json") else yaml.safe_load(text) or {}
    except json.JSONDecodeError as error:
        usual = ". JSON has no comments, single quotes or trailing commas"
        hint = look_alike_hint(text, error.lineno, error.colno) or usual
        raise ValueError(f"broken JSON in line {error.lineno}: {error.msg}{hint}") from None
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None
    if not isinstance(config, dict):
        raise ValueError("expected keys with values")
    return config


def spell(name: str, config: Config) -> str:
    """Encode a config file."""
    if name.endswith(".toml"):
        return "\n".join(_toml_pairs(config))
    if name.endswith(".json"):
        return json.dumps(config, ensure_ascii=False)
    return yaml.safe_dump(config, sort_keys=False, allow_unicode=True)


def merge(base: Config, *layers: Config) -> Config:
    """Lay configs over one another. Mappings are merged, and any other value is replaced."""
    merged = dict(base)
    for layer in layers:
        for key, value in layer.items():
            both_mappings = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = merge(merged[key], value) if both_mappings else value
    return merged


def nested(key: str, value: Any) -> Config:
    """Return the config that sets one dotted key. `key[]` gets a list of the value."""
    head, dot, rest = key.partition(".")
    if dot:
        return {head: nested(rest, value)}
    return {key.removesuffix("[]"): [value] if key.endswith("[]") else value}


def _toml_pairs(table: Config) -> list[str]:
    """Spell a table's entries. TOML has no null, so such a key is left unset."""
    return [f"{_toml(key)} = {_toml(value)}" for key, value in table.items() if value is not None]


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(_toml_pairs(value))}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    # JSON's scalars are TOML's too, but for this one character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
