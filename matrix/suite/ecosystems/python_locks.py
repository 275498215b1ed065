"""Turn the lock file of uv or Poetry into constraints for pip."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from matrix.suite.ecosystems.python_manifests import package_of, read_toml

LOCK_FILES = ("uv.lock", "poetry.lock")


def locked(tree: Path, wanted: Iterable[str]) -> Iterator[str]:
    """Yield a constraint for each of these packages, and for all that they may depend on.

    The others are left out, so that a new version of a linter does not need a new installation.
    """
    lock = next((name for name in LOCK_FILES if (tree / name).exists()), None)
    versions = defaultdict(list)
    for package in read_toml(tree, lock).get("package", []) if lock else []:
        versions[package_of(package["name"])].append(package)
    pending = list(wanted)
    while pending:
        packages = versions.pop(name := pending.pop(), [])
        pending += [needed for package in packages for needed in _dependencies(package)]
        pins = [pin for package in packages if (pin := _pin(package))]
        markers = [_marker(package) for package in packages]
        if len(pins) == 1:
            yield name + pins[0]
        elif pins and all(markers):
            yield from (f"{name}{pin} ; {when}" for pin, when in zip(pins, markers, strict=False))
        elif pins:  # old Poetry does not say which is for what, and lists them in order
            yield f"{name}>={packages[0]['version']},<={packages[-1]['version']}"


def _dependencies(package: dict[str, Any]) -> Iterator[str]:
    """Name what a locked package depends on, with any extra. uv has tables, and Poetry names."""
    lists = [package.get("dependencies", []), *package.get("optional-dependencies", {}).values()]
    for items in lists:
        yield from (package_of(item["name"] if isinstance(item, dict) else item) for item in items)


def _pin(package: dict[str, Any]) -> str | None:
    """Return what follows a locked package's name in a constraint. None for a local package."""
    source = package.get("source", {})
    if source.get("type") == "git":
        return f" @ git+{source['url']}@{source['resolved_reference']}"
    if "git" in source:  # URL?rev=NAME#COMMIT
        return " @ git+" + re.sub(r"(\?[^#]*)?#", "@", source["git"])
    if source.get("type") == "url" or (source.keys() == {"url"}):
        return f" @ {source['url']}"
    if not source or "registry" in source or source.get("type") == "legacy":
        return f"=={package['version']}"
    return None


def _marker(package: dict[str, Any]) -> str:
    """Return the condition under which this one of a package's locked versions applies."""
    markers = package.get("resolution-markers") or package.get("markers") or []
    if not isinstance(markers, list):
        markers = list(markers.values()) if isinstance(markers, dict) else [markers]
    return " or ".join(f"({marker})" for marker in markers)
