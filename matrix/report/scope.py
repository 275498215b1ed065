"""Work out which sweeps a report is about, from the command line and its template.

What a template uses decides what the names on the command line mean. With `sweeps` they are any
sweeps, and with `pairs()` the two sides of a comparison. Otherwise the report is about one sweep.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from duckdb import DuckDBPyConnection

from matrix import database
from matrix.database.subset import without_arms
from matrix.evidence.sweep import Sweep, find_sweep, list_sweeps
from matrix.report import pairing
from matrix.report.render import globals_used
from matrix.report.templates import find_template, list_templates, name_of
from matrix.util import paths
from matrix.util.errors import BadInput


class Scope(NamedTuple):
    """The sweeps that a report is about."""

    kind: Literal["one", "several", "comparison"]
    sweep: Sweep  # the one that its queries get as `$sweep`
    sweeps: list[Sweep]
    names: list[str]  # the arms or sweeps that the command line named, but for the last `--sweep`
    assumes_latest: bool  # so a damaged sweep, whose date is unknown, may be the one that was meant

    @contextmanager
    def connect(self, arms: Sequence[str] | None) -> Iterator[DuckDBPyConnection]:
        """Open the results, with only the arms that `--arms` selects, if it is given."""
        results = self.sweep.folder.parent
        left_out = pairing.arms_left_out(self.sweeps, arms) if arms else []
        with without_arms(results, left_out) if left_out else database.connect(results) as db:
            needed = self.sweeps if self.kind == "several" else [self.sweep]
            if not any(is_readable(db, sweep.name) for sweep in needed):
                raise BadInput(f"there is nothing to report until {self.sweep.folder} is mended")
            yield db


def choose(
    template: str, names: Sequence[str], sweep_options: Sequence[str], metric: str | None
) -> Scope:
    """Return the scope of `matrix report TEMPLATE NAME... --sweep NAME...`."""
    results = paths.results()
    chosen = [find_sweep(results, name) for name in sweep_options]
    *earlier, sweep = chosen or [find_sweep(results, None)]
    assumes_latest = not (sweep_options or names[1:])
    names = [*names, *(other.name for other in earlier)]
    used = _globals_of(file := find_template(template))
    if file.parent == paths.built_in("reports"):
        _check_arguments(file, used, names, metric)
    known = {other.name: other for other in list_sweeps(results)}
    if "sweeps" in used:
        named = [*dict.fromkeys(find_sweep(results, name) for name in [*names, *sweep_options])]
        return Scope(
            "several", named[-1] if named else sweep, named or [*known.values()], names, False
        )
    if "pairs" in used and names:
        sides = [known.get(name) or pairing.locate(name, sweep)[0] for name in names]
        return Scope("comparison", sweep, [*sides, sweep][:2], names, assumes_latest)
    return Scope("one", sweep, [sweep], names, assumes_latest)


def is_readable(db: DuckDBPyConnection, sweep: str) -> bool:
    """Tell whether the database holds the sweep. It leaves out one that is damaged."""
    return bool(db.execute("FROM store.sweeps WHERE sweep = ?", [sweep]).fetchall())


def _globals_of(template: Path) -> set[str]:
    """Return the globals that a template uses, with those of any built-in that it replaces."""
    replaced = list_templates([paths.built_in("reports")]).get(name_of(template), template)
    return {name for file in {template, replaced} for name in globals_used(file)}


def _check_arguments(
    template: Path, used: set[str], names: Sequence[str], metric: str | None
) -> None:
    """Refuse arguments that a built-in template would ignore.

    Otherwise `matrix report summary OLD --check` would silently judge the latest sweep.
    """
    name, most_names = name_of(template), 2 if "pairs" in used else 1 if "names" in used else 0
    if "sweeps" not in used and len(names) > most_names:
        raise BadInput(
            f"the report {name} has no use for {names[-1]!r}; --sweep NAME picks one sweep"
        )
    if metric and "metric" not in used:
        built_ins = list_templates([template.parent]).items()
        readers = " or ".join(key for key, file in built_ins if "metric" in globals_used(file))
        raise BadInput(f"--metric is for the report {readers}, not {name}")
