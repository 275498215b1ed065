"""Find the report templates. This is apart from rendering, to list them without DuckDB."""

import shlex
from collections.abc import Iterable
from pathlib import Path

from matrix.evidence.sweep import Sweep
from matrix.util import paths
from matrix.util.errors import BadInput, unknown

SUFFIXES = (".j2", ".jinja", ".jinja2", ".md")


def find_template(name: str) -> Path:
    """Return the template that the user asked for, by its name or by its path."""
    templates = list_templates(paths.searched("reports"))
    if name in templates:
        return templates[name]
    if Path(name).is_file():
        return Path(name).resolve()
    if Sweep(paths.results() / name).exists():
        raise BadInput(f"{name} is a sweep, not a report; type --sweep {shlex.quote(name)}")
    raise unknown("report", name, templates)


def list_templates(folders: Iterable[Path]) -> dict[str, Path]:
    """Return the file of each template, by name. The first folder that has a name wins."""
    files = [file for folder in folders for file in sorted(folder.iterdir())]
    templates: dict[str, Path] = {}
    # `.md` goes last: a report written to ./reports/summary.md must not hide that template.
    for file in sorted(files, key=lambda file: file.suffix == ".md"):
        if file.suffix in SUFFIXES:
            templates.setdefault(name_of(file), file)
    return templates


def name_of(template: Path) -> str:
    """Return a template's name: `summary` for `summary.md.j2`."""
    return template.name.partition(".")[0]
