"""Draw the three kinds of chart, as SVG that follows the reader's light or dark theme.

A label, or a key of a bar's counts, may be a `Link`. Then its mark leads to the link's cells.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from html import escape
from math import ceil, floor, log10
from textwrap import wrap
from typing import Any, NamedTuple, TypeVar

from matrix.report.number_format import percent
from matrix.util.text import printable, shorten

T = TypeVar("T")

WIDE, NARROW, CHAR_WIDTH = 760, 350, 6.8  # in pixels
MAX_ROWS = 40
MAX_LABEL = 46  # characters
COLOURS = (
    *("#d1603d", "#4a86c5", "#e3b23c", "#9467bd", "#45b5c4", "#d877ab"),
    *("#96694c", "#a9a836", "#5661b3", "#a83246", "#7c8894", "#eba27a"),
)
FIXED_COLOURS = {"passed": "#3f9b5b", "no verdict": "#b4b9bf"}
STYLE = """
.chart{font:12px system-ui,sans-serif;--paper:#fff;--ink:#1f2328;--faint:#59636e;--rule:#d9dee3;
--mark:#1f66c1}
@media(prefers-color-scheme:dark){.chart{--paper:#0d1117;--ink:#e6edf3;--faint:#9aa4af;
--rule:#30363d;--mark:#62a8f8}}
.chart text{fill:var(--ink)}.chart .faint{fill:var(--faint)}.chart .paper{fill:var(--paper)}
.chart line{stroke:var(--rule)}.chart .cut{stroke:var(--faint);stroke-dasharray:3 4}
.chart .span{stroke:var(--mark);stroke-width:2.5;stroke-linecap:round}
.chart circle{fill:var(--mark)}
"""


class Plot(NamedTuple):
    """The area of a chart that has one row for each label, and shares from left to right."""

    left: float
    top: float
    width: float
    rows: int
    narrow: bool  # each label stands above its row, and not beside it

    @classmethod
    def fit(cls, labels: Sequence[str], top: float, width: int) -> "Plot":
        longest = max(len(shorten(_plain(label), MAX_LABEL)) for label in labels)
        left = 10 if width == NARROW else round(24 + CHAR_WIDTH * longest)
        return cls(left, top, width - left - 24, len(labels), width == NARROW)

    @property
    def bottom(self) -> float:
        return self.y(self.rows - 1) + 12

    def x(self, share: float) -> float:
        return self.left + self.width * share

    def y(self, row: int) -> float:
        return self.top + (42 if self.narrow else 24) * (row + 1) - 12

    def label(self, row: int, label: str) -> str:
        if self.narrow:
            return _text(self.left + 3, self.y(row) - 13, label)
        return _text(self.left - 12, self.y(row) + 4, label, "end")

    def axis(self) -> Iterator[str]:
        """Draw the axis from 0% to 100%, with grid lines."""
        for quarter in range(5):
            x = self.x(quarter / 4)
            yield _line(x, self.top, x, self.bottom)
            yield _text(x, self.bottom + 16, f"{25 * quarter}%", "middle", "faint")


def for_page(draw: Callable[..., str], rows: Sequence[Any], **options: Any) -> str:
    """Draw a chart for a wide screen and for a phone. The page's style shows one of the two."""
    return "".join(
        f'<span class="{screen}">{draw(rows, width=width, **options)}</span>'
        for screen, width in (("on-wide", WIDE), ("on-narrow", NARROW))
    )


def intervals(
    rows: Iterable[tuple[str, float, float, float]],
    caption: str,
    cuts: Mapping[str, float] | None = None,
    width: int = WIDE,
) -> str:
    """Draw a dot and an interval for each (label, share, low, high), and a line at each cut."""
    shown, caption = _limit_rows(rows, caption)
    plot = Plot.fit([row[0] for row in shown], 24, width)
    parts = [*plot.axis()]
    for name, cut in (cuts or {}).items():
        x = plot.x(cut)
        parts.append(_line(x, plot.top - 4, x, plot.bottom, "cut"))
        parts.append(_text(x, plot.top - 9, name, "middle", "faint"))
    for n, (label, share, low, high) in enumerate(shown):
        y = plot.y(n)
        span = _line(plot.x(low), y, plot.x(high), y, "span")
        title = f"{_plain(label)}: {percent(share)} ({percent(low)} to {percent(high)})"
        parts.append(_mark(label, title, plot.label(n, label), span, _dot(plot.x(share), y)))
    return _svg(parts, width, plot.bottom + 22, caption)


def stacked(rows: Iterable[tuple[str, Mapping[str, int]]], caption: str, width: int = WIDE) -> str:
    """Draw a bar for each (label, counts), divided into the shares of its own total."""
    shown, caption = _limit_rows(rows, caption)
    totals = Counter[str]()
    for _, counts in shown:
        totals.update({_plain(key): count for key, count in counts.items() if count})
    colours = _colours(totals)
    plot = Plot.fit([label for label, _ in shown], 0, width)
    parts, x, top = [], plot.left, 6
    for name, colour in colours.items():
        if x + 16 + CHAR_WIDTH * len(name) > width:
            x, top = plot.left, top + 18
        parts += [_box(x, top, 11, 11, colour), _text(x + 15, top + 10, name)]
        x += 28 + CHAR_WIDTH * len(name)
    plot = plot._replace(top=top + 22)
    parts += plot.axis()
    for n, (label, counts) in enumerate(shown):
        parts.append(_mark(label, _plain(label), plot.label(n, label)))
        x, keys = plot.left, {_plain(key): key for key, count in counts.items() if count}
        for name in filter(keys.__contains__, colours):
            count = counts[keys[name]]
            length = plot.width * count / sum(counts.values())
            box = _box(x, plot.y(n) - 8, max(length - 1, 0.5), 16, colours[name])
            parts.append(_mark(keys[name], f"{_plain(label)}: {name}, {count}", box))
            x += length
    return _svg(parts, width, plot.bottom + 22, caption)


def scatter(points: Iterable[tuple[str, float, float]], caption: str, width: int = WIDE) -> str:
    """Draw a labelled dot for each (label, seconds, share)."""
    shown, caption = _limit_rows(points, caption)
    left, top, plot_width, height = 52, 24, width - 52 - 24, 260
    ticks = _ticks(max(point[1] for point in shown))
    parts = []
    for tick in ticks:
        x = left + plot_width * tick / ticks[-1]
        parts += [_text(x, top + height + 20, f"{tick:g} s", "middle", "faint")]
    for quarter in range(5):
        y = top + height * (1 - quarter / 4)
        parts += [_line(left, y, left + plot_width, y)]
        parts += [_text(left - 8, y + 4, f"{25 * quarter}%", "end", "faint")]
    places = [
        (left + plot_width * time / ticks[-1], top + height * (1 - share))
        for _, time, share in shown
    ]
    taken = [(x - 5, x + 5, y) for x, y in places]
    for (label, time, share), (x, y) in zip(shown, places, strict=True):
        words = _place_label(_plain(label), x, y, taken, (width, top + height))
        title = f"{_plain(label)}: {percent(share)} in {time:.3g} s"
        parts.append(_mark(label, title, *words, _dot(x, y)))
    return _svg(parts, width, top + height + 26, caption)


def _place_label(
    label: str, x: float, y: float, taken: list[tuple[float, float, float]], corner: tuple[int, int]
) -> list[str]:
    """Place a label beside its point, or at the nearest free place with a line to the point.

    `taken` holds the left, right and y of all that is drawn so far, and `corner` is the plot's
    bottom right. If no place is free, the label is left out.
    """
    width, (max_x, max_y) = CHAR_WIDTH * len(shorten(label, MAX_LABEL)), corner
    for shift in sorted(range(-140, 141, 14), key=abs):
        for start in (x + 10, x - 10 - width):
            free = all(
                start > right or start + width < left or abs(y + shift - other_y) > 12
                for left, right, other_y in taken
            )
            if free and 52 < start < max_x - width and 8 < y + shift <= max_y:
                taken.append((start, start + width, y + shift))
                near, anchor = (start, "start") if start > x else (x - 10, "end")
                leader = [_line(x, y, near, y + shift, "cut")] if shift else []
                return [*leader, _text(near, y + shift + 4, label, anchor)]
    return []


def _limit_rows(rows: Iterable[T], caption: str) -> tuple[list[T], str]:
    """Keep the first `MAX_ROWS` rows, and note in the caption if there were more."""
    all_rows = list(rows)
    more = f" (the first {MAX_ROWS} of {len(all_rows)})" if all_rows[MAX_ROWS:] else ""
    return all_rows[:MAX_ROWS], caption + more


def _colours(totals: Counter[str]) -> dict[str, str]:
    """Colour each outcome, in the order: passed, the others by count, no verdict."""
    order = sorted(
        totals, key=lambda name: (name != "passed", name == "no verdict", -totals[name], name)
    )
    free = [name for name in order if name not in FIXED_COLOURS]
    colours = {name: COLOURS[n % len(COLOURS)] for n, name in enumerate(free)} | FIXED_COLOURS
    return {name: colours[name] for name in order}


def _ticks(largest: float) -> list[float]:
    """Choose about five round values for an axis, from 0 to beyond `largest`."""
    rough = max(largest, 0.01) / 5
    size = 10.0 ** floor(log10(rough))
    step = next(size * factor for factor in (1, 2, 5, 10) if size * factor >= rough)
    return [round(step * n, 6) for n in range(max(1, ceil(largest * 1.02 / step)) + 1)]


def _plain(label: str) -> str:
    """Return a label's own text, without the Markdown of a link."""
    return getattr(label, "text", "") or str(label)


def _escape(text: str) -> str:
    return escape(printable(text))


def _mark(label: str, title: str, *shapes: str) -> str:
    """Group shapes under a title, as a link if the label is one."""
    inside = f"<title>{_escape(title)}</title>{''.join(shapes)}"
    address = getattr(label, "address", "")
    return f'<a href="{escape(address)}">{inside}</a>' if address else f"<g>{inside}</g>"


def _text(x: float, y: float, text: str, anchor: str = "start", kind: str = "") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text {place} class="{kind}">{_escape(shorten(_plain(text), MAX_LABEL))}</text>'


def _line(x1: float, y1: float, x2: float, y2: float, kind: str = "") -> str:
    return f'<line x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}" class="{kind}"/>'


def _dot(x: float, y: float) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4.5"/>'


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    shape = f'x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height}" rx="2"'
    return f'<rect {shape} fill="{colour}"/>'


def _svg(parts: Sequence[str], width: int, height: float, caption: str) -> str:
    lines = wrap(caption, int(width / CHAR_WIDTH))
    captions = [
        f'<text x="{width / 2}" y="{height + 16 * n}" text-anchor="middle" class="faint">'
        f"{_escape(line)}</text>"
        for n, line in enumerate(lines, 1)
    ]
    height += 16 * len(lines) + 10
    size = f'width="{width}" height="{height:g}" viewBox="0 0 {width} {height:g}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" class="chart" role="group" {size}'
            f' aria-label="{_escape(caption)}">',
            f'<style>{STYLE}</style><rect class="paper" width="100%" height="100%"/>',
            *parts,
            *captions,
            "</svg>\n",
        ]
    )
