"""Prepare text for display, and read the text and YAML files that users write."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar, TypeVar, get_args, get_type_hints

import msgspec
import yaml

from matrix.util import credentials
from matrix.util.errors import BadInput

T = TypeVar("T")

# Control characters, and those that change the order in which a line is shown.
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")
NUMBER = re.compile(r"[-+]?(\d+(_\d+)*\.?\d*|\.\d+)")  # includes `.5` and `1_000`, unlike JSON
TYPE_WORDS = {  # for msgspec's names of types
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "str": "text",
    "array": "a list",
    "object": "keys with values",
}
NOT_A_NUMBER = re.compile(r"Expected `(?:int|float)[^`]*`, got `str` - at `\$\.(\w+)`")


def printable(text: str) -> str:
    """Spell out control characters, so that a model's text cannot control the terminal."""
    return CONTROL.sub(lambda match: _escape(ord(match[0])), text)


def _escape(code: int) -> str:
    return f"\\x{code:02x}" if code < 256 else f"\\u{code:04x}"


def shorten(text: str, length: int, gap: str = "…") -> str:
    """Cut text to at most `length` characters, by replacing its middle with `gap`."""
    if len(text) <= length:
        return text
    kept = max(0, length - len(gap))
    head, tail = kept // 2, kept - kept // 2
    return text[:head] + gap + text[len(text) - tail :]


def plural(count: int, noun: str) -> str:
    """Write a count with its noun, as in "1 cell" and "1,200 cells"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(values: Iterable[str], most: int = 6) -> str:
    """List values as `a, b and c`, or as `a, b and 7 more` if there are more than `most`."""
    items = list(values)
    if len(items) > most:
        items[most - 1 :] = [f"{len(items) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def mark_simulated(label: str, simulated: bool) -> str:
    """Add "(simulated)" to the label of anything that no real model stands behind."""
    return f"{label} (simulated)" if simulated else label


def read_text(path: Path) -> str:
    """Read a file that a user wrote, dropping a byte order mark and carriage returns."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (PermissionError, IsADirectoryError) as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None


def read_log(path: Path) -> str:
    """Read a program's output, without secrets or bytes that are not UTF-8. It may be missing."""
    return credentials.mask(path.read_bytes().decode(errors="replace")) if path.is_file() else ""


def read_yaml(path: Path) -> dict[str, Any]:
    """Read a YAML mapping. Its scalars stay text until `convert` gives them a type."""
    text = read_text(path)
    try:
        data = yaml.load(text, TextScalarLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = _no_break_space_hint(text)
        raise BadInput(f"{path}{line}: broken YAML: {error.problem}{hint}") from None
    except yaml.YAMLError as error:
        raise BadInput(f"{path}: broken YAML: {str(error).splitlines()[0]}") from None
    if not isinstance(data, dict | None):
        raise BadInput(f"{path}: expected lines of `key: value`")
    return data or {}


def _no_break_space_hint(text: str) -> str:
    """Point to a no-break space after a key. It looks like a space, and YAML blames other lines."""
    for number, line in enumerate(text.split("\n"), 1):
        if re.match(r"\s*[\w.-]+:\N{NO-BREAK SPACE}", line):
            return f". Line {number} has a no-break space after its colon; type a plain space"
    return ""


def parse_toml(text: str) -> dict[str, Any]:
    """Decode TOML, or raise ValueError."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"line (\d+), column (\d+)\)$", str(error))
        hint = look_alike_hint(text, int(place[1]), int(place[2])) if place else ""
        raise ValueError(f"{error}{hint}") from None


def look_alike_hint(text: str, line: int, column: int) -> str:
    """Name the character at a syntax error, unless it is ASCII. It may look like a plain one."""
    character = text.split("\n")[line - 1][column - 1 : column]
    if character.isascii():
        return ""
    name = unicodedata.name(character, ascii(character)).lower()
    return f". Column {column} has a {name}; replace it with plain ASCII"


class TextScalarLoader(yaml.SafeLoader):
    """A YAML loader that leaves every scalar but null as text, so `1.10` and `no` stay intact."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, form) for tag, form in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """Refuse a key that is set twice. PyYAML would silently keep the last value."""
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f"`{key.value}` is set twice", key.start_mark
                )
            seen.add(str(key.value))
        return node


def refuse_yml(path: Path) -> None:
    """Refuse a `.yml` file in place of `path`. Only `.yaml` is read, so it would be ignored."""
    misnamed, expected = path.with_suffix(".yml"), path.with_suffix(".yaml")
    if misnamed.is_file() and not expected.exists():
        raise BadInput(f"{misnamed} would not be read; rename it to {expected.name}")


def convert(data: Any, shape: type[T], where: str = "") -> T:
    """Convert text from YAML or the command line to the types that `shape` declares.

    Raise BadInput, with a message that starts with `where`, if it does not fit.
    """
    try:
        converted = msgspec.convert(data, shape, strict=False)
    except msgspec.ValidationError as error:
        # msgspec reads only JSON's spelling of numbers.
        if (field := NOT_A_NUMBER.fullmatch(str(error))) and NUMBER.fullmatch(data[field[1]]):
            return convert(data | {field[1]: float(data[field[1]])}, shape, where)
        raise BadInput(_explain(error, shape, where)) from None
    for name in getattr(converted, "__struct_fields__", ()):
        value = getattr(converted, name)
        if isinstance(value, int | float) and not abs(value) < 2**63:  # it could not be stored
            raise BadInput(f"{where}: `{name}` must be a finite number under 2^63, not {value}")
    return converted


def _explain(error: msgspec.ValidationError, shape: object, where: str) -> str:
    """Reword msgspec's message for users, adding the choices of a field that has them."""
    problem, _, path = str(error).partition(" - at `$")
    field = path.strip(".`").removeprefix("[0]")
    subject = f"{where}: `{field}`" if field else where
    if expected := re.fullmatch(r"Expected `([^`]+)`(.*?)(?:, got `[^`]+`)?", problem):
        types = [TYPE_WORDS.get(name, name) for name in expected[1].split(" | ") if name != "null"]
        return f"{subject} must be {' or '.join(types)}{expected[2]}"
    problem = problem.replace("Invalid enum value", "invalid value")
    problem = problem.replace("Object contains unknown field", "unknown key")
    problem = problem.replace("Object missing required field", "missing key")
    if problem.startswith("invalid value") and isinstance(shape, type):
        hint = get_type_hints(shape).get(field)
        values = (value for arg in get_args(hint) for value in get_args(arg) or [arg])
        if choices := ", ".join(value for value in values if isinstance(value, str)):
            problem += f". Choices: {choices}"
    return f"{subject}: {problem}"
