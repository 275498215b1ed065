"""Write a new task folder into the user's battery."""

import logging
import re
from contextlib import suppress
from pathlib import Path

from matrix import registry
from matrix.cli.scaffold.templating import render_folder
from matrix.plan import keys
from matrix.util import fs, paths
from matrix.util.errors import BadInput

log = logging.getLogger(__name__)

BATTERY = Path("battery")


def write(name: str) -> Path:
    """Write a small example task that passes `matrix check`, and return its folder."""
    check_name(name)
    check_free(name)
    target, had_battery = BATTERY / name, BATTERY.exists()
    try:
        with fs.atomic_write(target.resolve()) as draft:
            render_folder("task", draft)
    except OSError as error:
        raise BadInput(f"cannot write {target}: {error}") from None
    finally:
        if not had_battery:
            with suppress(OSError):  # it is not empty if the task was written
                BATTERY.rmdir()
    warn_if_built_in(name)
    return target


def check_free(name: str) -> None:
    """Check that no suite, set or task of the user's has this name."""
    if name in keys.file_names("task") or name in registry.tasks:
        raise BadInput(f"task={name} already names a suite or a set; choose another name")
    if (target := BATTERY / name).exists() or target.is_symlink():
        raise BadInput(f"{target} already exists; choose another name, or remove it")


def warn_if_built_in(name: str) -> None:
    """Warn if the user's new task replaces a built-in one."""
    built_in = paths.built_in("battery")
    # In a clone of matrix the two folders are one, so the task that is found is the new one.
    if built_in != BATTERY.resolve() and (built_in / name).is_dir():
        target = BATTERY / name
        log.warning("%s now stands in for the built-in task %s, in its suite too", target, name)


def check_name(name: str) -> None:
    """Check that a task may have this name."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name):
        raise BadInput(
            f"{name!r} cannot be a name: use a letter, then up to 63 letters, digits, _ or -"
        )
