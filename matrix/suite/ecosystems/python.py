"""Install a Python project with pip, at the versions of any lock file, and test it with pytest."""

import re
import shlex
from typing import Any

from matrix.suite.change import Change, read_source
from matrix.suite.ecosystems import python_doctests
from matrix.suite.ecosystems.python_manifests import package_of, read_section, read_toml
from matrix.suite.ecosystems.python_requirements import PYTEST, Requirements
from matrix.suite.ecosystems.recipe import Environment, Runner

TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests?)\.py$")
MANIFESTS: tuple[str, ...] = ("pyproject.toml", "setup.py")

PYTEST_TOML, PYTEST_INI = ("pytest.toml", ".pytest.toml"), ("pytest.ini", ".pytest.ini")
FOUND_BY_PYTEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
IMPORT = re.compile(r"^\s*(?:import|from) (\w+)|importorskip\(.(\w+)", re.MULTILINE)
# The options in `addopts` that decide which tests there are and how they load.
NEEDED_OPTION = re.compile(
    r"(?<!\S)(?:--(?:import-mode|ignore|ignore-glob|deselect|asyncio-mode|ds|dc)[ =]|-[mp] ?)"
    r"""(?!pytest_cov)(?:"[^"]*"|'[^']*'|[^\s"']+)"""
)
# Commits up to this year were written for a Python older than any that a jail has.
LAST_OLD_YEAR = 2022

INSTALL = """\
python3 -m venv "$DEPENDENCIES/venv"
pip="$DEPENDENCIES/venv/bin/pip"
install() {{ "$pip" install --quiet "$@"; }}
# Take no package from after the commit's year, or from after this Python's year if that is later.
# An index that gives no dates cannot do that.
year=$(python3 -c 'import sys; print(max({year}, 2011 + sys.version_info.minor) + 1)')
end=$year-01-01T00:00:00Z
touch "$DEPENDENCIES/venv/pip.conf"
if install 'pip>=26' && install --dry-run --no-deps --uploaded-prior-to "$end" pytest; then
    "$pip" config --quiet --site set install.uploaded-prior-to "$end"
fi
# Old versions may not work with this Python, or with the oracle.
install -r requirements.txt -c constraints.txt || install -r looser-1.txt || install -r looser-2.txt
"""
UNINSTALL = """\
# A package may depend on a release of the project itself, which could hold the fix.
"$pip" uninstall --quiet --yes {name}
"""
SETUP = """\
# The task's own environment holds only the project, and finds the rest in the shared one.
python3 -m venv --without-pip ~/venv
cp "$DEPENDENCIES/venv/pip.conf" ~/venv
for shared in "$DEPENDENCIES"/venv/lib/*/site-packages; do
    own=~/${shared#"$DEPENDENCIES"/}
    # Both files come before the workspace on Python's path, so that nothing there can replace
    # pytest, or run as Python starts.
    echo "$shared" > "$own/0-shared.pth"
    touch "$own/sitecustomize.py"
    find "$shared" -maxdepth 1 -name '*.pth' -exec cp -t "$own" {} +
done
for program in "$DEPENDENCIES"/venv/bin/*; do
    own=~/venv/bin/${program##*/}
    if [ -e "$own" ]; then
        continue
    elif grep -Iq "$DEPENDENCIES/venv/bin/python" "$program"; then
        sed "s|$DEPENDENCIES/venv/bin/python|$HOME/venv/bin/python|" "$program" > "$own"
        chmod +x "$own"
    else
        ln -s "$program" "$own"
    fi
done
"""
RESTORE_NAMES = """\
# The commit is older than this Python, and may use names that have been removed since.
tee ~/venv/lib/*/site-packages/sitecustomize.py >/dev/null <<'END'
import collections.abc, inspect, unittest

for name in collections.abc.__all__:
    vars(collections).setdefault(name, vars(collections.abc).get(name))
ArgSpec = collections.namedtuple("ArgSpec", "args varargs keywords defaults")
inspect.getargspec = lambda function: ArgSpec(*inspect.getfullargspec(function)[:4])
for old, new in dict(
    assert_="assertTrue",
    assertEquals="assertEqual",
    assertNotEquals="assertNotEqual",
    assertAlmostEquals="assertAlmostEqual",
    assertRegexpMatches="assertRegex",
    assertRaisesRegexp="assertRaisesRegex",
).items():
    setattr(unittest.TestCase, old, getattr(unittest.TestCase, new))
END
"""
INSTALL_PROJECT = """\
# The workspace has no history to take a version from.
export SETUPTOOLS_SCM_PRETEND_VERSION=9999 PDM_BUILD_SCM_VERSION=9999 PBR_VERSION=9999
export POETRY_DYNAMIC_VERSIONING_BYPASS=9999 UV_DYNAMIC_VERSIONING_BYPASS=9999
# A project whose build no longer works may still run from its folder.
pip install --quiet --use-pep517 {arguments} ||
    printf '%s\\n' "$PWD/src" "$PWD" > "$(echo ~/venv/lib/*/site-packages)/project.pth"
"""


def environment(change: Change) -> Environment:
    requirements, year = _requirements(change), max(change.commit.year, LAST_OLD_YEAR)
    manifests, is_old = requirements.manifests, year == LAST_OLD_YEAR
    install = INSTALL.format(year=year)
    if manifests.name:
        install += UNINSTALL.format(name=shlex.quote(manifests.name))
    lists = {"requirements.txt": requirements.wanted, "constraints.txt": requirements.constraints}
    lists |= {f"looser-{n}.txt": lines for n, lines in enumerate(requirements.looser(), 1)}
    files = {name: "".join(f"{line}\n" for line in lines) for name, lines in lists.items()}
    setup = SETUP + RESTORE_NAMES * is_old
    if _is_package(change):
        with_packages = f"--editable '.[test,tests,testing]' {shlex.quote(PYTEST)}"
        arguments = "--no-deps --editable ." if manifests.is_complete else with_packages
        setup += INSTALL_PROJECT.format(arguments=arguments)
    env = {"PATH": "$HOME/venv/bin:$PATH", "PYTEST_ADDOPTS": _pytest_options(change, is_old=is_old)}
    encoded = {name: text.encode() for name, text in (files | {"setup.sh": install}).items()}
    return Environment(encoded, setup, env=env)


def runner(change: Change) -> Runner | None:
    files = list(filter(TEST_FILE.search, change.test_files))
    if not files:
        return None
    changed = [name for name in change.changed_tests if name in files] or files
    arguments = [] if all(map(FOUND_BY_PYTEST.search, changed)) else files
    command = shlex.join(["pytest", *arguments[:3]])
    doctests = python_doctests.hidden_files(change, _addopts(change))
    if arguments:  # pytest then looks at no other file
        arguments = [*arguments, *doctests]
    # The oracle keeps no bytecode, so rewriting the asserts would take most of each short run.
    arguments = ["--assert=plain", *arguments]
    if "pytest-benchmark" in map(package_of, _requirements(change).wanted):
        arguments = ["--benchmark-disable", *arguments]  # each benchmark then runs once
    oracle = f'TEST_TIMEOUT=120 exec sh "$ORACLE_KIT/pytest" {shlex.join(arguments)}'
    return Runner(oracle, command, (*PYTEST_TOML, *PYTEST_INI), doctests)


def _requirements(change: Change) -> Requirements:
    tests = (read_source(change.after / name) for name in change.test_files if name[-3:] == ".py")
    imported = {name or skipped for test in tests for name, skipped in IMPORT.findall(test)}
    # `required_plugins` and `filterwarnings` may name packages too.
    settings = _pytest_settings(change)
    for key in ("required_plugins", "filterwarnings"):
        imported.update(re.findall(r"[\w-]+", str(settings.get(key, ""))))
    return Requirements(change.after, imported)


def _pytest_settings(change: Change) -> dict[str, Any]:
    in_toml = read_toml(change.after, "pyproject.toml").get("tool", {}).get("pytest", {})
    sections = [
        *(read_toml(change.after, name).get("pytest", {}) for name in PYTEST_TOML),
        *(read_section(change.after, name, "pytest") for name in PYTEST_INI),
        in_toml.get("ini_options", in_toml),
        read_section(change.after, "tox.ini", "pytest"),
        read_section(change.after, "setup.cfg", "tool:pytest"),
    ]
    return next(filter(None, sections), {})


def _addopts(change: Change) -> str:
    written = _pytest_settings(change).get("addopts", "")
    return written if isinstance(written, str) else shlex.join(written)


def _pytest_options(change: Change, *, is_old: bool) -> str:
    """Return the options that the agent and the oracle get in place of the project's `addopts`.

    Those often ask for coverage and linters, which are not installed.
    """
    options = ["-o addopts=", *NEEDED_OPTION.findall(_addopts(change))]
    # A project that makes warnings errors could not know those of a later Python.
    if is_old and "error" in str(_pytest_settings(change).get("filterwarnings")):
        options.append("-W default::DeprecationWarning")
    return " ".join(options)


def _is_package(change: Change) -> bool:
    """Tell whether the project is meant to be installed. uv and Poetry also manage applications."""
    declared = read_toml(change.before, "pyproject.toml")
    if declared.get("tool", {}).get("poetry", {}).get("package-mode") is False:
        return False
    if "build-system" in declared or (change.before / "setup.py").exists():
        return True
    return "project" in declared and "uv.lock" not in change.files
