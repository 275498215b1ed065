"""Render a report's Jinja template, with the filters and functions that it may use."""

import shlex
import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote

import msgspec
from duckdb import DuckDBPyConnection
from jinja2 import Environment, FileSystemLoader, StrictUndefined, TemplateSyntaxError, meta
from markupsafe import Markup

from matrix.database.query import run_query
from matrix.evidence.sweep import Sweep
from matrix.live.published import read_status
from matrix.measure.cause import MEANINGS
from matrix.report import charts, leaderboard, leads, markdown, number_format, opening, pairing
from matrix.report.links import CellLinks
from matrix.report.templates import SUFFIXES, find_template
from matrix.stats.protocol import criterion
from matrix.types.settings import Settings
from matrix.util import paths
from matrix.util.errors import BadInput, unknown
from matrix.util.text import mark_simulated, plural, read_text

FILTERS: dict[str, Callable[..., object]] = {
    "table": markdown.table,
    "fence": markdown.fence,
    "join": markdown.join,
    "listing": markdown.listing,
    "percent": number_format.percent,
    "number": number_format.number,
    "seconds": number_format.seconds,
    "amount": number_format.amount,
    "change": number_format.change,
    "p_value": number_format.p_value,
    "or_unknown": number_format.or_unknown,
    "plural": plural,
    "assignments": number_format.assignments,
    "quoted": shlex.quote,
    "command": lambda words: shlex.join(map(str, words)),
    "join_lines": "\n".join,
    "keyed": lambda rows, column: {getattr(row, column): row for row in rows},
}


@dataclass
class Report:
    """One report on one sweep. Rendering it also collects its charts and its links to cells."""

    db: DuckDBPyConnection
    sweep: Sweep
    names: Sequence[str] = ()  # the arms or sweeps that the command line named
    sweeps: Sequence[str] = ()  # all that it covers, which are several for a leaderboard
    metric: str | None = None  # from `--metric`
    html: bool = False
    chart_prefix: str | None = None  # of the charts' file names; with None, no chart is drawn
    charts: dict[str, str] = field(default_factory=dict)  # SVG, by file name

    @cached_property
    def links(self) -> CellLinks:
        return CellLinks(self.db, self.sweep.name, self.html)

    def render(self, name: str) -> str:
        """Fill in a template, given by name or path, and return the Markdown."""
        template = find_template(name)
        folders = paths.searched("reports")
        if template.parent not in folders:
            folders.insert(0, template.parent)
        environment = _environment(folders)
        environment.globals.update(self._globals(environment))
        try:
            return markdown.tidy(environment.get_template(template.name).render())
        except TemplateSyntaxError as error:
            raise _syntax_error(error.filename, error) from None
        except pairing.BadNames:
            raise
        except Exception as error:  # a template is a program, and may raise anything
            frames = traceback.extract_tb(error.__traceback__)
            places = [frame for frame in frames if frame.filename.endswith(SUFFIXES)]
            place = f"{places[-1].filename}, line {places[-1].lineno}" if places else template
            raise BadInput(f"{place}: {error}") from None

    def _globals(self, environment: Environment) -> dict[str, object]:
        """Return what a template may use. docs/reference/reports.md describes it."""
        defaults = msgspec.to_builtins(Settings(backend={}, model="", client={}))
        rows = cache(partial(opening.read_view, self.db, self.sweep.name))
        return {
            "sweep": self.sweep.name,
            "html": self.html,
            "metric": self.metric,
            "names": self.names,
            "sweeps": list(self.sweeps),
            "boards": partial(leaderboard.boards, self.db, self.sweeps),
            "running": lambda name: read_status(Sweep(self.sweep.folder.with_name(name))),
            "one_of": _require_choice,
            "meanings": MEANINGS,
            "defaults": number_format.assignments(defaults),
            "sql": partial(self._sql, environment),
            "rows": rows,
            "opening": partial(opening.opening, rows),
            "lead_of": leads.from_comparison,
            "pair_in_words": opening.pair,
            "link": self.links.to_cell,
            "cells": self.links.to_list,
            "link_counts": self.links.in_text,
            "pairs": partial(pairing.pairs, self.db, self.sweep, self.names),
            "direction": lambda metric: criterion(metric).direction,
            "interval_chart": partial(self._chart, charts.intervals),
            "stacked_chart": partial(self._chart, charts.stacked),
            "scatter_chart": partial(self._chart, charts.scatter),
        }

    def _sql(self, environment: Environment, query: str, /, **values: Any) -> list[SimpleNamespace]:
        """Run a query, or a file in `sql/`, with `$sweep` set.

        A row is no dict, whose methods would hide columns such as `values` and `items`.
        """
        if query.endswith(".sql"):
            assert environment.loader
            query = environment.loader.get_source(environment, f"sql/{query}")[0]
        result = run_query(self.db, query, {"sweep": self.sweep.name} | values)
        return [SimpleNamespace(**record) for record in result.records()]

    def _chart(
        self,
        draw: Callable[..., str],
        name: str,
        caption: str,
        rows: Iterable[Any],
        simulated: bool | None = None,
        **options: Any,
    ) -> Markup:
        """Draw a chart into `self.charts`, and return the Markdown image that refers to it."""
        rows = [
            tuple(vars(row).values()) if isinstance(row, SimpleNamespace) else row for row in rows
        ]
        if self.chart_prefix is None or not rows:
            return Markup()
        file = f"{self.chart_prefix}-{quote(name, safe='')}.svg"
        if simulated is None:
            simulated = opening.read_view(self.db, self.sweep.name, "sweeps")[0].simulated
        caption = mark_simulated(caption, bool(simulated))
        draw = partial(charts.for_page, draw) if self.html else draw
        self.charts[file] = draw(rows, caption=caption, **options)
        return Markup(f"![{markdown.escape(caption)}]({quote(file)})")


def globals_used(template: Path) -> set[str]:
    """Return the names that a template reads, and does not set itself."""
    try:
        return meta.find_undeclared_variables(_environment().parse(read_text(template)))
    except TemplateSyntaxError as error:
        raise _syntax_error(template, error) from None


def _environment(folders: Sequence[Path] = ()) -> Environment:
    """Make a Jinja environment that escapes every value as Markdown."""
    environment = Environment(
        loader=FileSystemLoader(folders, encoding="utf-8-sig"),
        autoescape=True,  # marks what macros return, so that it is not escaped twice
        finalize=markdown.escape,
        undefined=StrictUndefined,
        extensions=["jinja2.ext.do"],
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(FILTERS)
    return environment


def _syntax_error(file: object, error: TemplateSyntaxError) -> BadInput:
    return BadInput(f"{file}, line {error.lineno}: {error.message}")


def _require_choice(kind: str, name: str, choices: Sequence[str]) -> str:
    """Return a name from the command line, after checking that it is among the choices."""
    if name not in choices:
        raise pairing.BadNames(str(unknown(kind, name, choices)))
    return name
