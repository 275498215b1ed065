"""The parts of JSON Schema that tools use."""

from typing import Any

from matrix.parsing.literals import MISSING, literal
from matrix.types.chat import Tool

TYPES: dict[type, tuple[str, ...]] = {
    str: ("string",),
    bool: ("boolean",),
    int: ("integer", "number"),
    float: ("number",),
    list: ("array",),
    dict: ("object",),
    type(None): ("null",),
}


def parameters(tool: Tool | None) -> dict[str, Any]:
    return (tool.parameters.get("properties") if tool else None) or {}


def from_text(text: str, schema: Any) -> Any:
    """A value that was written without quotes, given the type that its schema asks for."""
    if not schema or fits(text, schema):
        return text
    value = literal(text.strip().lower() if text.strip().isalpha() else text)
    if value is MISSING:
        value = literal(text)
    return text if value is MISSING else value


def fits(value: Any, schema: Any) -> bool:
    """Whether types, choices, required keys and forbidden keys are as the schema says."""
    if not isinstance(schema, dict):
        return schema is not False
    options = schema.get("anyOf") or schema.get("oneOf")
    if options and not any(fits(value, option) for option in options):
        return False
    if "type" in schema and not _has_type(value, schema["type"]):
        return False
    if "enum" in schema and value not in schema["enum"]:
        return False
    if isinstance(value, list):
        return all(fits(item, schema.get("items")) for item in value)
    if isinstance(value, dict):
        known, others = schema.get("properties") or {}, schema.get("additionalProperties")
        return all(key in value for key in schema.get("required") or ()) and all(
            fits(item, known.get(key, others)) for key, item in value.items()
        )
    return True


def _has_type(value: Any, wanted: str | list[str]) -> bool:
    kind = int if isinstance(value, float) and value.is_integer() else type(value)
    if isinstance(wanted, str):
        return wanted in TYPES[kind]
    return any(name in TYPES[kind] for name in wanted)
