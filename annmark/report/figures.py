"""Charts as the data that plotly.js draws."""

import html
import math
import textwrap
from datetime import UTC, datetime
from typing import Any

from annmark.report.charts import Chart, Dot, Series, Value

HOVER_WIDTH = 44  # characters that fit a phone
TICK_WIDTH = 24
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "x", "star")
GLYPHS = "●■◆▲▼✚✖★"  # the same shapes, for the legend
STYLE_GLYPHS = {"rings": "○", "dashed": "╌"}


class Figures:
    """A page's charts. Hover texts are kept once, as one point is in many charts."""

    def __init__(self) -> None:
        self._figures: list[dict[str, Any]] = []
        self._hovers: dict[str, int] = {}

    def add(self, chart: Chart) -> int:
        colours = chart.colours()
        places = {a: {name: n for n, name in enumerate(chart.categories(a))} for a in "xy"}
        traces = [self._trace(series, colours, places) for series in chart.series]
        layout = {"xaxis": _axis(chart, "x"), "yaxis": _axis(chart, "y")}
        rules = [{"axis": r.axis, "value": r.value, "text": _text(r.name)} for r in chart.rules]
        self._figures.append({"traces": traces, "layout": layout, "rules": rules})
        return len(self._figures) - 1

    def legend(self, chart: Chart) -> list[tuple[str, str, str]]:
        """Names, colours and glyphs. The page lays these out itself, so that they wrap."""
        styles = {series.name: series.style for series in reversed(chart.series)}
        return [
            (name, colour, STYLE_GLYPHS.get(styles[name], GLYPHS[entry % len(GLYPHS)]))
            for entry, (name, colour) in enumerate(chart.colours().items())
        ]

    def to_json(self) -> dict[str, Any]:
        return {"figures": self._figures, "hovers": [_hover(text) for text in self._hovers]}

    def _trace(
        self, series: Series, colours: dict[str, str], places: dict[str, dict[str, int]]
    ) -> dict[str, Any]:
        entry = list(colours).index(series.name)
        trace: dict[str, Any] = {
            "style": series.style,
            "entry": entry,
            "colour": colours[series.name],
            "symbol": SYMBOLS[entry % len(SYMBOLS)],
            "hovers": [
                self._hovers.setdefault(dot.hover or _plain(series, dot), len(self._hovers))
                for dot in series.dots
            ],
        }
        for axis in "xy":
            intervals = [getattr(dot, f"{axis}_interval") or () for dot in series.dots]
            trace[axis] = [_place(getattr(dot, axis), places[axis]) for dot in series.dots]
            if any(intervals):
                trace[f"{axis}_intervals"] = [[_place(e, {}) for e in ends] for ends in intervals]
        return trace


def _axis(chart: Chart, axis: str) -> dict[str, Any]:
    if names := chart.categories(axis):
        ends = [-0.5, len(names) - 0.5]
        return {
            "tickvals": list(range(len(names))),
            "ticktext": [_text(name, TICK_WIDTH) for name in names],
            "range": ends if axis == "x" else ends[::-1],
        }
    if any(isinstance(value, datetime) for value in chart.values(axis)):
        return {"type": "date"}
    own = getattr(chart, axis)
    return {
        "type": "log" if own.scale == "log" else "linear",
        "rangemode": "tozero" if own.from_zero else "normal",
    }


def _place(value: Value, categories: dict[str, int]) -> float | str | None:
    if isinstance(value, str):
        return categories[value]
    if isinstance(value, datetime):
        return (value.astimezone(UTC) if value.tzinfo else value).isoformat()  # plotly drops zones
    return float(value) if math.isfinite(value) else None


def _plain(series: Series, dot: Dot) -> str:
    x, y = (v if isinstance(v, str | datetime) else f"{v:,.6g}" for v in (dot.x, dot.y))
    return f"{series.name}\n{x}: {y}"


def _hover(text: str) -> str:
    heading, _, rest = text.partition("\n")
    return f"<b>{_text(heading)}</b><br>{_text(rest)}"


def _text(text: str, width: int = HOVER_WIDTH) -> str:
    """Wrapped, and escaped because plotly reads tags in its labels."""
    return "<br>".join(
        html.escape(piece, quote=False)
        for line in text.splitlines()
        for piece in (textwrap.wrap(line, width) if len(line) > width else [line])
    )
