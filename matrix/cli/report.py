"""Write a report: a summary, a comparison, a leaderboard, or a template of your own."""

import logging
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from matrix.util.errors import BadInput
from matrix.util.text import printable

log = logging.getLogger(__name__)

BINARY_SUFFIXES = (".pdf", ".doc", ".docx", ".odt", ".xlsx", ".png", ".jpg", ".zip")
DATA_SUFFIXES = (".json", ".jsonl", ".csv", ".tsv", ".parquet", ".yaml", ".yml", ".xml")


def arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "template",
        nargs="?",
        default="summary",
        metavar="TEMPLATE",
        help="summary (the default), compare, leaderboard, tasks, variance, clients, tags, "
        "conversation, or a template of your own; `matrix list reports` describes them",
    )
    add(
        "names",
        nargs="*",
        metavar="NAME",
        help="for compare, two sweeps or two arms (ARM or ARM@SWEEP); for leaderboard, any sweeps",
    )
    add("--sweep", action="append", default=[], help="the sweep to report on (default: the latest)")
    add(
        "--arms",
        action="append",
        metavar="A,B",
        help="show only these arms, by their names or by a model or client",
    )
    add("--metric", help="what compare measures: passed (the default), score, or any metric")
    add("--html", action="store_true", help="write one page that holds each cell's transcript")
    add(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="write to a file: one page if it ends in .html, else Markdown with charts beside it",
    )
    add(
        "--check",
        action="store_true",
        help="exit with 1 unless protocol.subject is shown to beat protocol.baseline (SUPPORTED); "
        "with compare OLD --sweep NEW, exit with 1 if NEW is worse",
    )
    add("--min-rate", metavar="RATE", help="check that every arm passes this share, such as 80%%")
    add(
        "--max-drop",
        metavar="RATE",
        help="the drop in pass rate that compare --check allows (default: 10%%, or ten points)",
    )


def main(args: Namespace) -> int:
    from matrix.report import gate, scope
    from matrix.report.render import Report
    from matrix.stats.protocol import criterion

    output = args.output
    if output and (suffix := output.suffix.lower()) in BINARY_SUFFIXES + DATA_SUFFIXES:
        advice = "; for data, use matrix sql --format" if suffix in DATA_SUFFIXES else ""
        raise BadInput(f"a report is Markdown or HTML, so it cannot be a {suffix} file{advice}")
    covered = scope.choose(args.template, args.names, args.sweep, args.metric)
    metric = criterion(args.metric).metric if args.metric else None
    html = args.html or (output is not None and output.suffix in (".html", ".htm"))
    chart_prefix = output.stem if output else "chart" if html else None
    with covered.connect(args.arms) as db:
        sweeps = [sweep.name for sweep in covered.sweeps]
        report = Report(db, covered.sweep, covered.names, sweeps, metric, html, chart_prefix)
        text = report.render(args.template)
        if html:
            from matrix.report.page import render_page

            text = render_page(report, text)
        options = gate.Options(args.check, args.min_rate, args.max_drop, args.metric)
        failures = gate.check(db, covered, options)
    if output:
        _write(output, text, {} if html else report.charts)
    else:
        sys.stdout.write(text)
    for failure in failures or []:
        log.error("Check failed: %s", printable(failure))
    if failures == []:
        log.info("Check passed.")
    return 1 if failures else 0


def _write(output: Path, text: str, charts: dict[str, str]) -> None:
    """Write the report, and its charts beside it."""
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(text, encoding="utf-8")
        for name, svg in charts.items():
            output.with_name(name).write_text(svg, encoding="utf-8")
    except OSError as error:
        raise BadInput(f"cannot write {error.filename or output}: {error.strerror}") from None
    log.info("Wrote %s", ", ".join([str(output), *charts]))
