"""Fail unless a wheel, or the installed matrix, holds just what the source tree does.

python compare.py FILE.whl|installed SOURCE
"""

import sys
from importlib.util import find_spec
from pathlib import Path
from zipfile import ZipFile

BESIDE = ("plugins", "conf", "battery", "reports")


def files(folder, prefix=""):
    """Each file's bytes, and whether it is executable."""
    return {
        prefix + str(path.relative_to(folder)): (path.read_bytes(), path.stat().st_mode & 0o100)
        for path in folder.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts  # pip compiles as it installs
    }


def in_source(source):
    found = files(source / "matrix")
    for name in BESIDE:
        found |= files(source / name, f"{name}/")
    return found


def in_wheel(path):
    with ZipFile(path) as wheel:
        return {
            one.filename.removeprefix("matrix/"): (wheel.read(one), one.external_attr >> 16 & 0o100)
            for one in wheel.infolist()
            if ".dist-info/" not in one.filename
        }


def digests(**options):
    from matrix import registry

    return {task.name: task.digest for task in registry.tasks["battery"](**options).tasks()}


def same(what, found, wanted):
    if wrong := sorted(key for key in {*found, *wanted} if found.get(key) != wanted.get(key)):
        sys.exit(f"these {what} are missing, extra or changed: {wrong}")
    print(f"{len(found)} {what} are the same")


def main(built, source):
    if built != "installed":
        same("files", in_wheel(built), in_source(source))
        return
    same("files", files(Path(find_spec("matrix").origin).parent), in_source(source))
    same("task digests", digests(), digests(path=str(source / "battery")))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
