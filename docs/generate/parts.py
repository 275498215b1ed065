"""Write each generated part of the reference as lines of Markdown."""

import argparse
import ast
import inspect
import pkgutil
import re
import textwrap
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from matrix.plugins.backends.sim.actors import ACTORS
from matrix.plugins.tasks import conversation

import matrix
from docs.generate import source
from matrix import Configurable, Place, cli, hookspecs, registry
from matrix.cli import catalogue
from matrix.database import schema, tables
from matrix.measure.cause import MEANINGS
from matrix.types.settings import Settings
from matrix.util import paths
from matrix.util.text import read_yaml

Lines = Iterator[str]

# A key with its comment. Those that have no default are commented out.
CONFIG_LINE = re.compile(r"^(?:# |  - )?(\w+): (\S+) # (.*)", re.MULTILINE)
SQL_OBJECT = re.compile(r"((?:^--.*\n)*)^CREATE (VIEW|MACRO) (\w+)(\([^)]*\))?\s+AS", re.MULTILINE)


def commands() -> Lines:
    """Describe each command, as its `--help` does."""
    for name in cli.COMMANDS:
        parser = cli.parser_of(name)
        options = [a for a in parser._actions if a.dest not in ("help", "verbose")]
        options = [option for option in options if option.help != argparse.SUPPRESS]
        yield from (f"## matrix {name}", "", inspect.cleandoc(parser.description or ""), "")
        if options:
            rows = [(f"`{_spelling(option)}`", _help(name, option)) for option in options]
            yield from _table(["Argument", "Meaning"], rows)


def keys() -> Lines:
    """List the top-level config keys."""
    config = (paths.built_in("conf") / "config.yaml").read_text("utf-8")
    rows = {
        key: (
            f"`{key}`",
            "" if value == "null" or value.isupper() else f"`{value}`",
            _sentence(text),
        )
        for key, value, text in CONFIG_LINE.findall(config)
    }
    others = _field_rows(Settings, "", skip=["preset", "client_setup", *rows])
    yield from _table(["Key", "Default", "Meaning"], sorted([*rows.values(), *others]))


def fields(path: str, prefix: str = "") -> Lines:
    """List a struct's fields as keys."""
    yield from _table(
        ["Key", "Default", "Meaning"], _field_rows(pkgutil.resolve_name(path), prefix)
    )


def plugins(kind: str) -> Lines:
    """Describe the built-in plugins of one kind. Options that several share are listed once."""
    classes = _built_in(kind)
    holders: dict[tuple[str, ...], list[str]] = {}
    for name, plugin in classes.items():
        for row in _field_rows(plugin, f"{kind}."):
            holders.setdefault(row, []).append(name)
    for name, plugin in classes.items():
        yield from (f"### {name}", "", inspect.cleandoc(plugin.__doc__ or ""), "")
        if own := [row for row, names in holders.items() if names == [name]]:
            yield from _table(["Key", "Default", "Meaning"], own)
    shared = [(*row, _names(names, classes)) for row, names in holders.items() if names[1:]]
    if shared:
        yield from ("### Shared options", "")
        yield from _table(["Key", "Default", "Meaning", "Taken by"], shared)


def choices(kind: str) -> Lines:
    """List what `matrix list KIND` shows."""
    rows = [(f"`{row.name}`", row.description) for row in catalogue.of(kind)]
    yield from _table(["Name", "What it is"], rows)


def suites() -> Lines:
    """List the built-in suites with their tasks."""
    files = sorted((paths.built_in("conf") / "task").glob("*.yaml"))
    purposes = {row.name: row.description for row in catalogue.of("task")}
    rows = [
        (f"`{file.stem}`", purposes[file.stem], _code(read_yaml(file)["ids"])) for file in files
    ]
    yield from _table(["Suite", "What it is", "Tasks"], rows)


def setup_places() -> Lines:
    """Show where each client reads each part of its set-up."""
    parts = ("instructions", "system_prompt", "skills", "mcp", "settings")
    rows = []
    for name, client in _built_in("client").items():
        if issubclass(client, Configurable):
            shipped, lean = client().places(), client(profile="lean").places()
            places = (_place(getattr(shipped, part), getattr(lean, part)) for part in parts)
            rows.append((f"`{name}`", *places))
    yield from _table(["Client", *(f"`{part}`" for part in parts)], rows)


def packages() -> Lines:
    """List the core's packages in the order of the import contract."""
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    contracts = project["tool"]["importlinter"]["contracts"]
    [layers] = [contract["layers"] for contract in contracts if contract["type"] == "layers"]
    names = [name for layer in layers for name in layer.split(" | ")]
    jobs = {name: inspect.getdoc(pkgutil.resolve_name(f"matrix.{name}:")) or "" for name in names}
    rows = [(f"`{name}`", job.partition("\n")[0]) for name, job in jobs.items()]
    yield from _table(["In `matrix/`", "Its job"], rows)


def simulated_models() -> Lines:
    """List the models of `backend=sim`."""
    rows = [(f"`{name}`", inspect.getdoc(actor) or "") for name, actor in ACTORS.items()]
    yield from _table(["Model", "What it is scripted to do"], rows)


def metrics() -> Lines:
    """List the metrics."""
    rows = [(f"`{name}`", m.better or "", m.definition) for name, m in _built_in("metric").items()]
    yield from _table(["Metric", "Better", "Definition"], rows)


def causes() -> Lines:
    """List the causes of a failure."""
    rows = [(f"`{name}`", _sentence(meaning)) for name, meaning in MEANINGS.items()]
    yield from _table(["Cause", "Meaning"], rows)


def views() -> Lines:
    """Describe each view that an SQL file declares, with its columns."""
    for kind, name, _, comment in _sql_objects():
        if kind == "VIEW":
            yield from (f"### {name}", "", comment, "", f"Columns: {_code(_columns(name))}.", "")


def macros() -> Lines:
    """List the public SQL macros."""
    rows = [
        (f"`{name}{args}`", text) for kind, name, args, text in _sql_objects() if kind == "MACRO"
    ]
    yield from _table(["Macro", "What it gives"], rows)


def columns(view: str, *table_names: str) -> Lines:
    """Describe a view's columns by the row types of these tables. Metrics have their own list."""
    row_types = [row_type for name in table_names for row_type in tables.TABLES[name]]
    rows, plain = [], []
    for column in _columns(view):
        declared = (source.members(row_type).get(column) for row_type in row_types)
        text = next((field.description for field in declared if field and field.description), None)
        if text:
            rows.append((f"`{column}`", _sentence(text)))
        else:
            plain.append(column)
    yield from _table(["Column", "Meaning"], rows)
    if plain:
        yield f"It also has {_code(plain)}."


def hooks() -> Lines:
    """List the plugin hooks."""
    specs = {name: spec for name, spec in vars(hookspecs).items() if name.startswith("register_")}
    rows = [(f"`{name}`", " ".join(spec.__doc__.split())) for name, spec in specs.items()]
    yield from _table(["Hook", "What it does"], rows)


def api() -> Lines:
    """Describe every name that can be imported from `matrix`, in the order of `matrix/api.py`."""
    for name, module in _public_names().items():
        value = getattr(matrix, name)
        yield from (f"### {name}", "")
        if inspect.isclass(value):
            yield from _class(value)
        elif inspect.isfunction(inspect.unwrap(value)):
            yield from (f"`{_signature(value)}`", "", inspect.getdoc(value) or "", "")
        else:
            declared = source.module_names(pkgutil.resolve_name(module).__file__)[name]
            yield from (f"`{name} = {declared.value}`", "", declared.description, "")


def _public_names() -> dict[str, str]:
    """Return each public name with the module that defines it."""
    names = dict.fromkeys(("run", "results"), "matrix.api")
    for node in ast.walk(ast.parse(inspect.getsource(pkgutil.resolve_name("matrix.api:")))):
        if isinstance(node, ast.ImportFrom):
            names |= {alias.name: str(node.module) for alias in node.names if alias.asname}
    return names | {name: getattr(conversation, name).__module__ for name in conversation.__all__}


def _class(cls: type) -> Lines:
    yield from (inspect.cleandoc(cls.__doc__ or ""), "")
    bases = [base.__name__ for base in cls.__bases__ if hasattr(matrix, base.__name__)]
    if bases:
        yield from (f"It extends {_code(bases)}.", "")
    rows = [
        (f"`{name}: {field.annotation}`".replace(": `", "`"), _sentence(field.description))
        for name, field in source.members(cls).items()
    ]
    for name, member in vars(cls).items():
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        if inspect.isfunction(function) and function.__doc__ and not name.startswith("_"):
            label = name if isinstance(member, property) else _signature(function)
            rows.append((f"`{label}`", " ".join(function.__doc__.split())))
    if rows:
        yield from _table(["Member", "Meaning"], rows)


def _signature(function: Any) -> str:
    """Write a signature as the source has it, which is the same on every version of Python."""
    [node] = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    assert isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    arguments = re.sub(r"^(self|cls)(, )?", "", ast.unparse(node.args))
    returns = f" -> {ast.unparse(node.returns)}" if node.returns else ""
    return f"{'async ' * isinstance(node, ast.AsyncFunctionDef)}{node.name}({arguments}){returns}"


def _built_in(kind: str) -> dict[str, Any]:
    known = registry.REGISTRIES[kind]
    return {name: item for name, item in known.items() if known.origin(name) == registry.BUILT_IN}


def _field_rows(cls: Any, prefix: str, skip: Iterable[str] = ()) -> list[tuple[str, str, str]]:
    return [
        (
            f"`{prefix}{field.encode_name}`",
            _default(field),
            _sentence(source.describe(cls, field.name)),
        )
        for field in msgspec.structs.fields(cls)
        if field.encode_name not in skip
    ]


def _place(place: Place | str | None, under_lean: object) -> str:
    if not place:
        return "-"
    name = place if isinstance(place, str) else place.file or place.flag or place.setting
    return f"`{name}`" + ("" if under_lean else "\\*")


def _default(field: msgspec.structs.FieldInfo) -> str:
    if field.required:
        return "required"
    value = field.default_factory() if field.default is msgspec.NODEFAULT else field.default
    value = msgspec.to_builtins(value)
    if value in (None, "", [], (), {}):
        return ""
    return f"`{value if isinstance(value, str) else msgspec.json.encode(value).decode()}`"


def _spelling(option: argparse.Action) -> str:
    value = option.metavar or option.dest.upper()
    if option.choices and not option.metavar:
        value = " or ".join(map(str, option.choices))
    if not option.option_strings:
        return f"{value}{'...' * (option.nargs in ('*', '+'))}"
    return ", ".join(option.option_strings) + ("" if option.nargs == 0 else f" {value}")


def _help(command: str, option: argparse.Action) -> str:
    if not option.help:
        raise LookupError(f"matrix {command}: {option.dest} needs a help text")
    return _sentence(option.help % vars(option))


def _sql_objects() -> Iterator[tuple[str, str, str, str]]:
    """Yield the kind, name, arguments and comment of each public view and macro."""
    package = Path(matrix.__file__).parent
    for file in [package / "database/views.sql", *sorted(package.glob("stats/*.sql"))]:
        for comment, kind, name, arguments in SQL_OBJECT.findall(file.read_text("utf-8")):
            if not comment:
                raise LookupError(f"{file.name}: {name} needs a comment that explains it")
            yield kind, name, arguments, " ".join(re.sub("(?m)^--", "", comment).split())


def _columns(view: str) -> list[str]:
    with schema.attach(schema.blank(), "READ_ONLY") as db:
        return [name for name, *_ in db.execute(f"DESCRIBE {view}").fetchall()]


def _table(header: list[str], rows: Iterable[Iterable[str]]) -> Lines:
    yield f"| {' | '.join(header)} |"
    yield "|---" * len(header) + "|"
    for row in rows:
        yield "| " + " | ".join(text.replace("|", "\\|") for text in row) + " |"
    yield ""


def _sentence(text: str) -> str:
    """Give a comment a capital and a full stop. A first word that is a name keeps its case."""
    is_name = re.match(r"(matrix|pi|goose|opencode|aider|llama)\b|\w*[_.=]\w", text)
    text = text if is_name else text[:1].upper() + text[1:]
    return text if text.endswith((".", "?")) or not text else f"{text}."


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _names(names: list[str], everyone: Iterable[str]) -> str:
    others = [name for name in everyone if name not in names]
    if len(others) < len(names):
        return f"all but {_code(others)}" if others else "all"
    return _code(names)
