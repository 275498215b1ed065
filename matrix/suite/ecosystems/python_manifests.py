"""Read what a Python project declares, whichever tool it was written for. No code of it is run."""

import ast
import configparser
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from matrix.suite.change import parse_python
from matrix.suite.ecosystems.recipe import broken, read_manifest

NAME_AND_EXTRAS = re.compile(r"([\w.-]*)\s*(?:\[(.*?)\])?")
TOX_CONDITION = re.compile(r"^[\w!{},.-]+\s*:\s|\{(?!toxinidir)")
SETUP_KEYWORDS = ("name", "install_requires", "tests_require", "extras_require")


class Manifests:
    """The name and the requirements of the project in a tree."""

    def __init__(self, tree: Path) -> None:
        declared = read_toml(tree, "pyproject.toml")
        project, tools = declared.get("project", {}), declared.get("tool", {})
        poetry, flit = tools.get("poetry", {}), tools.get("flit", {}).get("metadata", {})
        setup, setup_is_literal = _read_setup(tree)
        self.name: str = project.get("name") or poetry.get("name") or setup.get("name") or ""
        self.main: list[str] = [
            *project.get("dependencies", []),
            *_from_poetry(poetry.get("dependencies", {})),
            *flit.get("requires", []),
            *_as_lines(setup.get("install_requires")),
        ]
        is_static = "dependencies" not in project.get("dynamic", [])
        # If not, only building the project tells its requirements.
        self.is_complete = bool(poetry) or (is_static if project else setup_is_literal)
        # Extras and groups. An item is a requirement, or a table that includes another group.
        self.groups: dict[str, list[Any]] = defaultdict(list)
        for groups in (
            project.get("optional-dependencies", {}),
            declared.get("dependency-groups", {}),
            poetry.get("extras", {}),
            flit.get("requires-extra", {}),
            tools.get("pdm", {}).get("dev-dependencies", {}),
            {"dev": tools.get("uv", {}).get("dev-dependencies", [])},
            {"dev": _from_poetry(poetry.get("dev-dependencies", {}))},
            {
                name: _from_poetry(group.get("dependencies", {}))
                for name, group in poetry.get("group", {}).items()
            },
            {
                name: [*env.get("dependencies", []), *env.get("extra-dependencies", [])]
                for name, env in tools.get("hatch", {}).get("envs", {}).items()
            },
            {name: _as_lines(lines) for name, lines in setup.get("extras_require", {}).items()},
            {"test": _as_lines(setup.get("tests_require"))},
            {"test": _from_tox(tree, tools.get("tox") or read_toml(tree, "tox.toml"))},
        ):
            for name, items in groups.items():
                self.groups[name] += items

    def in_groups(self, names: tuple[str, ...], seen: set[str] | None = None) -> Iterator[str]:
        """Yield the requirements of groups and extras, and of those that they include."""
        seen = set() if seen is None else seen
        for name in names:
            items = [] if name in seen else self.groups.get(name, [])
            seen.add(name)
            for item in items:
                if isinstance(item, dict):
                    yield from self.in_groups((item.get("include-group", ""),), seen)
                elif package_of(item) == package_of(self.name) != "":
                    extras = NAME_AND_EXTRAS.findall(item)[0][1]
                    yield from self.in_groups(tuple(re.findall(r"[\w.-]+", extras)), seen)
                else:
                    yield item


def package_of(requirement: str) -> str:
    """Return the normalized name of the package that a requirement asks for."""
    return re.sub(r"[-_.]+", "-", NAME_AND_EXTRAS.findall(requirement)[0][0]).lower()


def read_toml(tree: Path, name: str) -> dict[str, Any]:
    """Read a TOML file of a tree. A missing one is empty."""
    try:
        return tomllib.loads(read_manifest(tree, name))
    except tomllib.TOMLDecodeError as error:
        raise broken(name, error) from None


def read_section(tree: Path, name: str, section: str) -> dict[str, str]:
    """Read a section of an INI file of a tree. A missing one is empty."""
    parser = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error):
        parser.read_string(read_manifest(tree, name))
    return dict(parser[section]) if parser.has_section(section) else {}


def _read_setup(tree: Path) -> tuple[dict[str, Any], bool]:
    """Return what `setup.cfg` and `setup.py` give to setuptools, and whether that is all of it."""
    options: dict[str, Any] = read_section(tree, "setup.cfg", "metadata")
    options |= read_section(tree, "setup.cfg", "options")
    options["extras_require"] = read_section(tree, "setup.cfg", "options.extras_require")
    if from_files := [key for key in SETUP_KEYWORDS if str(options.get(key)).startswith("file:")]:
        options = {key: value for key, value in options.items() if key not in from_files}
    if not (script := parse_python(read_manifest(tree, "setup.py"))):
        return options, False
    variables = {
        ast.unparse(node.targets[0]): node.value
        for node in script.body
        if isinstance(node, ast.Assign)
    }
    is_literal = not from_files and "pbr" not in ast.unparse(script)
    calls = (node for node in ast.walk(script) if isinstance(node, ast.Call))
    setups = (call for call in calls if ast.unparse(call.func).endswith("setup"))
    for keyword in (keyword for call in setups for keyword in call.keywords):
        if keyword.arg is None:  # setup(**options)
            is_literal = False
        elif keyword.arg in SETUP_KEYWORDS:
            # A variable may be changed after it is set, such as for one version of Python.
            is_literal &= keyword.arg != "install_requires" or isinstance(keyword.value, ast.List)
            try:
                value = ast.literal_eval(variables.get(ast.unparse(keyword.value), keyword.value))
            except (ValueError, TypeError):
                is_literal &= keyword.arg == "name"
            else:
                if isinstance(value, dict) == (keyword.arg == "extras_require"):
                    options[keyword.arg] = value
    # An extra with a name such as `:os_name == "posix"` is always installed.
    return options, is_literal and not any(name[:1] == ":" for name in options["extras_require"])


def _as_lines(value: object) -> list[str]:
    """Return requirements that are written as a list, or as lines of text."""
    lines = value if isinstance(value, list | tuple | set) else str(value or "").splitlines()
    return [line.strip() for line in lines if isinstance(line, str) and line.strip()]


def _from_tox(tree: Path, settings: dict[str, Any]) -> list[Any]:
    """List what tox installs in every one of its environments."""
    base = settings.get("env_run_base") or read_section(tree, "tox.ini", "testenv")
    deps, extras, groups = (
        [line for line in _as_lines(base.get(key)) if not TOX_CONDITION.search(line)]
        for key in ("deps", "extras", "dependency_groups")
    )
    included = re.findall(r"[\w.-]+", " ".join([*extras, *groups]))
    return [
        *(line.replace("{toxinidir}/", "") for line in deps),
        *({"include-group": name} for name in included),
    ]


def _from_poetry(table: dict[str, Any]) -> list[str]:
    """Turn a table of Poetry's into requirements."""
    lines = []
    for name, value in table.items():
        options = value if isinstance(value, dict) else {"version": value}
        if name == "python" or options.get("optional") or "path" in options:
            continue
        extras = f"[{','.join(options['extras'])}]" if options.get("extras") else ""
        platform = f"sys_platform == '{options['platform']}'" if "platform" in options else ""
        marker = options.get("markers") or platform
        lines.append(
            name + extras + _poetry_version(options.get("version")) + (marker and f" ; {marker}")
        )
    return lines


def _poetry_version(written: object) -> str:
    """Translate a version such as `^1.2`, `~1.2` or `1.2.3`. Other forms allow any version."""
    match = re.fullmatch(r"([~^]|==|>=|)\s*(\d+(?:\.\d+)*)", str(written))
    if not match:
        return ""
    operator, version = match.groups()
    numbers = version.split(".")
    if operator == "^":
        kept = next((index for index, number in enumerate(numbers) if int(number)), len(numbers))
        return f">={version},=={'.'.join(numbers[: kept + 1])}.*"
    if operator == "~":
        return f">={version},=={'.'.join(numbers[:2])}.*"
    return f"{operator or '=='}{version}"
