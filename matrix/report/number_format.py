"""Format numbers and settings for templates. None stays None."""

import json
from collections.abc import Callable, Mapping
from functools import wraps
from hashlib import sha256
from typing import Concatenate, ParamSpec

P = ParamSpec("P")

FILE_CONTENTS = ("client_setup.", "roles.judge.rubric")  # the settings that hold a file's text


def _if_known(
    formatter: Callable[Concatenate[float, P], str],
) -> Callable[Concatenate[float | None, P], str | None]:
    """Make a formatter return None when it is given None."""

    @wraps(formatter)
    def wrapper(value: float | None, /, *args: P.args, **options: P.kwargs) -> str | None:
        return None if value is None else formatter(value, *args, **options)

    return wrapper


@_if_known
def percent(share: float) -> str:
    """Format a share as a percentage, never rounding it to 0% or 100%."""
    if 0 < round(share, 9) < 1:
        share = min(max(share, 0.001), 0.999)
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


@_if_known
def number(value: float) -> str:
    """Format a number with three significant digits, or with all its whole digits."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 4) + 0:.3g}"


@_if_known
def seconds(value: float) -> str:
    """Format a duration in seconds, minutes or hours."""
    for unit, size in (("h", 3600), ("min", 60)):
        if abs(value) >= 2 * size:
            return f"{value / size:.1f} {unit}"
    return f"{value:.{0 if abs(value) >= 10 else 1 if abs(value) >= 1 else 2}f} s"


@_if_known
def amount(value: float, metric: str) -> str:
    """Format a metric's value in the metric's own unit."""
    if metric in ("score", "weighted_score"):
        return f"{value:.2f}"
    timed = metric.endswith("_s") and not metric.endswith("_per_s")
    return str((percent if metric == "passed" else seconds if timed else number)(value))


@_if_known
def change(value: float, metric: str) -> str:
    """Format a signed difference. One of pass rates is in percentage points."""
    size = str(amount(abs(value), metric)).removesuffix("%")
    return ("+" if value > 0 else "-" if value < 0 else "") + size


@_if_known
def p_value(value: float) -> str:
    """Format a p-value, never rounding one below 0.05 up to 0.05."""
    if value < 0.05:
        value = min(value, 0.049)
    return "< 0.001" if value < 0.001 else f"{value:.3f}" if value < 0.1 else f"{value:.2f}"


def or_unknown(value: object) -> object:
    """Replace None with "unknown", since a table leaves out a column that holds only dashes."""
    return "unknown" if value is None else value


def assignments(settings: Mapping[str, object] | None, prefix: str = "") -> list[str]:
    """Write nested settings as the `key=value` overrides that would set them.

    A file's content, such as a rubric or instructions, is named by its digest.
    """
    overrides = []
    for key, value in (settings or {}).items():
        if isinstance(value, Mapping):
            overrides += assignments(value, f"{prefix}{key}.")
        elif value not in (None, []):
            rounded = round(value, 6) if isinstance(value, float) else value
            text = value if isinstance(value, str) else json.dumps(rounded).removesuffix(".0")
            if f"{prefix}{key}".startswith(FILE_CONTENTS):
                text = f"(text {sha256(text.encode()).hexdigest()[:8]})"
            overrides.append(f"{prefix}{key}={text}")
    return overrides
