"""Install a Go project's modules, and test it with `go test`."""

import re

from matrix.suite.change import Change, read_source
from matrix.suite.ecosystems.recipe import Environment, Runner, read_files, read_manifest

TEST_FILE = re.compile(r"_test\.go$")
MANIFESTS: tuple[str, ...] = ("go.mod",)

MODULE_FILE = re.compile(r"(^|/)go\.(mod|sum|work|work\.sum)$")
REQUIREMENT = re.compile(r"^(?:require)?\s+(\S+) v\d", re.MULTILINE)
IMPORT = re.compile(r'^(?:import)?\s+(?:[\w.]+ )?"([\w./~-]+)"', re.MULTILINE)

INSTALL = """\
export GOPATH="$DEPENDENCIES/go" GOCACHE="$DEPENDENCIES/build" GOFLAGS=-modcacherw
mkdir "$GOPATH"
# Compile here what every run of the tests would otherwise compile again.
if [ -e go.mod ]; then
    go mod download
    xargs -r -n 1 go build < imports.txt || true  # some are for other systems
fi
go build std
rm -f "$GOCACHE/trim.txt"
"""
SETUP = """\
ln -s "$DEPENDENCIES/go" ~/go
# Go must be able to add to its cache, so that is a folder of links.
mkdir -p ~/.cache
cp -Rs "$DEPENDENCIES/build" ~/.cache/go-build
"""


def environment(change: Change) -> Environment:
    files = {"setup.sh": INSTALL.encode()}
    modules = REQUIREMENT.findall(read_manifest(change.after, "go.mod"))
    module_files = {}
    if modules and "vendor/modules.txt" not in change.files:
        module_files = read_files(change.after, list(filter(MODULE_FILE.search, change.files)))
        files["imports.txt"] = "".join(f"{name}\n" for name in _imports(change, modules)).encode()
    # Go builds only with the versions in go.mod, and an agent cannot fetch any.
    env = {"GOTOOLCHAIN": "local"}
    return Environment(files | module_files, SETUP, ("go",), env, tuple(module_files))


def runner(change: Change) -> Runner | None:
    if "go.mod" not in change.files:
        return None
    return Runner("exec sh \"$ORACLE_KIT/go\" 'go test'", "go test ./...")


def _imports(change: Change, modules: list[str]) -> list[str]:
    """List the packages of these modules that the project imports."""
    sources = (read_source(change.after / name) for name in change.files if name.endswith(".go"))
    imported = {name for source in sources for name in IMPORT.findall(source)}
    prefixes = tuple(f"{module}/" for module in modules)
    return sorted(name for name in imported if f"{name}/".startswith(prefixes))
