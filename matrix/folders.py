"""Where things live: the built-in folders, the user's own of the same names, and the cache."""

import os
from importlib import import_module
from pathlib import Path
from typing import Literal

Shared = Literal["conf", "plugins", "battery", "reports"]


def built_in(name: Shared) -> Path:
    return Path(import_module(f"matrix.{name}").__path__[0]).resolve()


def own(name: Shared) -> Path | None:
    """The user's folder in the working directory. A checkout of matrix holds only built-ins."""
    folder = Path(name).resolve()
    return folder if folder.is_dir() and not Path("matrix/hookspecs.py").exists() else None


def searched(name: Shared) -> list[Path]:
    """The folders to look in. The user's comes first, so it wins."""
    return [folder for folder in (own(name), built_in(name)) if folder]


def results() -> Path:
    return Path(os.environ.get("MATRIX_RESULTS", "results")).resolve()


def cache() -> Path:
    """Installed clients, task dependencies and oracle checks. Safe to delete."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("MATRIX_CACHE") or home / "matrix").resolve()
