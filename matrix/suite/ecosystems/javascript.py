"""Install a JavaScript project with npm, pnpm or Yarn, and test it with Jest, Vitest or node."""

import json
import re
import shlex
from typing import Any, NamedTuple

from matrix.suite.change import TEST_PATH, Change
from matrix.suite.ecosystems.recipe import Environment, Runner, broken, read_files, read_manifest

TEST_FILE = re.compile(r"\.[cm]?[jt]sx?$")
MANIFESTS: tuple[str, ...] = ("package.json",)


class Installer(NamedTuple):
    """The command of a package manager, with its options for two tries."""

    command: str
    exact: str  # it installs the lock file as it is
    lenient: str  # it keeps as much of the lock file as it can, and builds nothing


def _pnpm(version: int) -> Installer:
    command = f'npx --yes pnpm@{version} install --store-dir "$HOME/store"'
    return Installer(command, "--frozen-lockfile", "--no-frozen-lockfile --ignore-scripts")


NPM = Installer("npm --no-audit --no-fund", "ci", "install --legacy-peer-deps --ignore-scripts")
# By the lock file and a pattern of its format. The first match counts.
INSTALLERS = {
    ("pnpm-lock.yaml", r"^lockfileVersion: '?5"): _pnpm(7),
    ("pnpm-lock.yaml", r"^lockfileVersion: '?6"): _pnpm(8),
    ("pnpm-lock.yaml", ""): _pnpm(10),
    ("yarn.lock", r"^__metadata:"): Installer(
        "npx --yes --package @yarnpkg/cli-dist@4 yarn install",
        "--immutable",
        "--no-immutable --mode=skip-build",
    ),
    ("yarn.lock", ""): Installer(
        "npx --yes yarn@1 install --ignore-engines", "--frozen-lockfile", "--ignore-scripts"
    ),
    ("npm-shrinkwrap.json", ""): NPM,
    ("package-lock.json", ""): NPM,
}
INSTALL_INPUT = re.compile(
    r"^(\.npmrc|\.yarnrc(\.yml)?|\.pnpmfile\.cjs|pnpm-workspace\.yaml)$"
    r"|^(patches|\.yarn/(patches|plugins|releases))/|\.tgz$"
)
PACKAGE_LISTS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
INSTALL_KEYS = (
    *PACKAGE_LISTS,
    *("name", "bin", "workspaces", "overrides", "resolutions", "pnpm"),
    *("dependenciesMeta", "peerDependenciesMeta"),
)
INSTALL = """\
cp -R . "$DEPENDENCIES"
cd "$DEPENDENCIES"
export npm_config_engine_strict=false YARN_NODE_LINKER=node-modules YARN_ENABLE_TELEMETRY=0
export YARN_NPM_REGISTRY_SERVER="${{YARN_NPM_REGISTRY_SERVER:-$(npm config get registry)}}"
# These packages would each download a browser.
export PUPPETEER_SKIP_DOWNLOAD=1 PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD=1 CYPRESS_INSTALL_BINARY=0
# A lock file may be out of date, and an old package may not build with this Node.
{command} {exact} ||
    {command} {lenient}
# The manifests and lock files are those of the commit, which the agent must not see.
find . -name node_modules -prune -o -type f -exec rm {{}} +
rm -f node_modules/.package-lock.json node_modules/.pnpm/lock.yaml node_modules/.yarn-*
"""
SETUP = """\
# Tools write their caches into node_modules, so that is a folder of links to the packages.
workspace=$PWD
cd "$DEPENDENCIES"
find . -name node_modules -prune | while read -r modules; do
    for folder in "$modules" "$modules"/@*; do
        [ -d "$folder" ] || continue
        mkdir -p "$workspace/$folder"
        find "$PWD/${folder#./}" -mindepth 1 -maxdepth 1 ! -name '@*' ! -name .cache \\
            -exec ln -sf -t "$workspace/$folder" {} +
        # A link to one of the project's own packages must lead into the workspace.
        find "$folder" -maxdepth 1 -lname '..*' ! -lname '*.pnpm/*' \\
            -exec cp -P --remove-destination -t "$workspace/$folder" {} +
    done
done
"""

USUAL_TEST_FILE = re.compile(r"\.(test|spec)\.[cm]?[jt]sx?$|(^|/)__tests__/")
CONFIG_OPTION = re.compile(r"\s(?:--config|-c)[ =][\w./-]+")
NODE_TEST = re.compile(r"\b(node|tsx)\s(?:[^&|;]*\s)?--test(?![\w-])[^&|;]*")
NODE_OPTION = re.compile(
    r"\s(?:(?:--import|--require|-r|--loader|--conditions)[ =][\w@./-]+"
    r"|--experimental-(?!test-coverage)[\w=@./-]+)"
)


def environment(change: Change) -> Environment:
    requires = ("node", "npm", "npx")
    manifests = _manifests(change)
    if not any(manifest.get(key) for manifest in manifests.values() for key in PACKAGE_LISTS):
        return Environment(requires=requires)
    files = read_files(change.after, list(filter(INSTALL_INPUT.search, change.files)))
    files |= {name: json.dumps(manifest, indent=2).encode() for name, manifest in manifests.items()}
    installer, lock = _installer(change)
    if lock:
        files[lock] = _read_lock(change, lock)
    files["setup.sh"] = INSTALL.format_map(installer._asdict()).encode()
    return Environment(files, SETUP, requires)


def runner(change: Change) -> Runner | None:
    """Find the runner in the scripts that start with `test`, or else among the packages."""
    manifest = _read_json(change, "package.json")
    scripts = sorted((manifest.get("scripts") or {}).items())
    script = " ; ".join(str(text) for name, text in scripts if name.startswith("test"))
    packages = {name for key in PACKAGE_LISTS for name in manifest.get(key) or {}}
    tests = list(filter(TEST_FILE.search, change.test_files))
    node_tests = [name for name in tests if "node:test" in read_manifest(change.after, name)]
    if node := NODE_TEST.search(script):
        loader = " --import tsx" if node[1] == "tsx" else ""
        return _node_runner(f"node{loader}{''.join(NODE_OPTION.findall(node[0]))}", node_tests)
    for name in sorted(("vitest", "jest"), key=lambda name: name not in script):
        if name in packages:
            return _package_runner(name, script, tests)
    return _node_runner("node", node_tests)


def _installer(change: Change) -> tuple[Installer, str | None]:
    """Return the project's package manager, and its lock file if it has one."""
    for (lock, lock_format), installer in INSTALLERS.items():
        if lock in change.files and re.search(lock_format, read_manifest(change.after, lock), re.M):
            return installer, lock
    # A later release of a package may depend on a later release of this project.
    before = change.commit.last_change(MANIFESTS[0])
    return Installer(f"{NPM.command} --before={before}", "install", NPM.lenient), None


def _node_runner(command: str, files: list[str]) -> Runner | None:
    oracle = f'exec sh "$ORACLE_KIT/node-test" {shlex.join([command, *files])}'
    return Runner(oracle, f"{command} --test FILE") if files else None


def _package_runner(name: str, script: str, tests: list[str]) -> Runner:
    """Return the runner for Jest or Vitest, with the options that the project's script gives it."""
    call = re.search(rf"\b{name}\b[^&|;]*", script)
    config = "".join(CONFIG_OPTION.findall(call[0])) if call else ""
    uses_modules = "--experimental-vm-modules" in script
    variables = "NODE_OPTIONS=--experimental-vm-modules " if uses_modules else ""
    files = [] if any(map(USUAL_TEST_FILE.search, tests)) else tests
    arguments = shlex.join([f"{variables}node_modules/.bin/{name}{config}", *files])
    return Runner(
        f'exec sh "$ORACLE_KIT/{name}" {arguments}',
        f"{variables}npx {name}{' run' if name == 'vitest' else ''}{config}",
        (f"{name}.config.*", f"{name}.setup.*", f"{name}.workspace.*"),
    )


def _manifests(change: Change) -> dict[str, dict[str, Any]]:
    """Return what decides the packages, from each `package.json` that takes part in an install.

    Without their scripts, an install does not try to build the project, whose code is not there.
    """
    top = _read_json(change, "package.json")
    names = ["package.json"]
    if "workspaces" in top or "pnpm-workspace.yaml" in change.files:
        nested = [name for name in change.files if name.endswith("/package.json")]
        names += [name for name in nested if not TEST_PATH.search(name)]
    keys = [*INSTALL_KEYS, "version", "private"] if len(names) > 1 else INSTALL_KEYS
    manifests = {name: _read_json(change, name) for name in names}
    return {
        name: {key: manifest[key] for key in keys if key in manifest}
        for name, manifest in manifests.items()
    }


def _read_lock(change: Change, name: str) -> bytes:
    """Read a lock file. npm's loses the project's own version, which each release changes."""
    if not name.endswith(".json"):
        return read_files(change.after, [name]).get(name, b"")
    lock = _read_json(change, name)
    for project in (lock, lock.get("packages", {}).get("", {})):
        project.pop("version", None)
    return json.dumps(lock, indent=2).encode()


def _read_json(change: Change, name: str) -> dict[str, Any]:
    try:
        return dict(json.loads(read_manifest(change.after, name) or "{}"))
    except (ValueError, TypeError) as error:
        raise broken(name, error) from None
