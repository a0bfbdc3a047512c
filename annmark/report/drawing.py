"""Charts as PNG, SVG or PDF."""

import itertools
import math
import re
import textwrap
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from annmark.files import atomic, check_output
from annmark.model import InputError
from annmark.report.charts import PICTURES, Chart, Series

MARKERS = "osD^vPX*"
TITLE_WIDTH = 80
SETTINGS: Any = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "date.converter": "concise",
}
LOOKS: dict[str, dict[str, Any]] = {
    "line": {"linewidth": 1.4},
    "markers": {"linestyle": ""},
    "faint": {"linestyle": "", "alpha": 0.25},
    "dashed": {"linestyle": "--", "linewidth": 1.2, "marker": ""},
    "rings": {"linestyle": "", "marker": "o", "markersize": 10, "fillstyle": "none"},
}


def draw(charts: Sequence[Chart], path: str | Path) -> None:
    """Replace `path`, whose suffix chooses the format, with these charts, two to a row."""
    path = Path(path)
    check_output(path, PICTURES)
    if not charts:
        raise InputError(f"{path}: there is nothing to draw")
    columns, rows = min(2, len(charts)), math.ceil(len(charts) / 2)
    with matplotlib.rc_context(SETTINGS):
        figure = Figure(figsize=(7.2 * columns, 4.8 * rows), layout="constrained")
        for place, chart in enumerate(charts, 1):
            _draw_chart(figure.add_subplot(rows, columns, place), chart)
        with atomic(path) as draft:
            figure.savefig(draft, dpi=120)


def _draw_chart(panel: Axes, chart: Chart) -> None:
    colours, legend = chart.colours(), {}
    markers = dict(zip(colours, itertools.cycle(MARKERS), strict=False))
    for series in chart.series:
        line = _draw_series(panel, series, colours[series.name], markers[series.name])
        if series.style != "faint" or series.name not in legend:
            legend[series.name] = line
    entries = list(legend.items())
    for rule in chart.rules:
        across = panel.axhline if rule.axis == "y" else panel.axvline
        entries.append((rule.name, across(rule.value, color="grey", linestyle="--", linewidth=0.8)))
    titles = [textwrap.fill(text, TITLE_WIDTH) for text in (chart.title, chart.subtitle) if text]
    panel.set(title="\n".join(titles), xlabel=chart.x.title, ylabel=chart.y.title)
    panel.grid(which="both", alpha=0.2)
    for which, axis in (("x", chart.x), ("y", chart.y)):
        limit = getattr(panel, f"set_{which}lim")
        if names := chart.categories(which):
            ends = [-0.5, len(names) - 0.5]
            limit(ends if which == "x" else ends[::-1])
        elif not any(isinstance(value, datetime) for value in chart.values(which)):
            _scale(panel, which, axis.scale)
        if axis.from_zero:
            panel.update_datalim([(0, 0)], updatex=which == "x", updatey=which == "y")
            panel.autoscale_view()
            limit(0)
    if sum(map(len, chart.categories("x"))) > TITLE_WIDTH // 2:
        panel.tick_params("x", labelrotation=90)
    if entries:
        names = [textwrap.fill(name, 24) for name, _ in entries]
        lines = [line for _, line in entries]
        panel.legend(lines, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def _draw_series(panel: Axes, series: Series, colour: str, marker: str) -> Any:
    look: Any = {"color": colour, "marker": marker, "markersize": 4} | LOOKS[series.style]
    xs: Any = [dot.x for dot in series.dots]
    ys: Any = [dot.y for dot in series.dots]
    (line,) = panel.plot(xs, ys, **look)
    upright = [(dot.x, *dot.y_interval) for dot in series.dots if dot.y_interval]
    level = [(dot.y, *dot.x_interval) for dot in series.dots if dot.x_interval]
    for bars, spans in ((panel.vlines, upright), (panel.hlines, level)):
        if spans:
            places, lows, highs = zip(*spans, strict=True)
            bars(places, lows, highs, color=colour, linewidth=0.8, alpha=0.5)
    return line


def _scale(panel: Axes, which: str, scale: str) -> None:
    set_scale, ticks = getattr(panel, f"set_{which}scale"), getattr(panel, f"{which}axis")
    if power := re.fullmatch(r"a([1-9]\d*)", scale):
        exponent = int(power[1])  # stretches the end near 1, as in ann-benchmarks

        def bend(values: Any, by: float) -> Any:
            return 1 - np.sign(1 - values) * np.abs(1 - values) ** by

        set_scale(
            "function", functions=(lambda v: bend(v, 1 / exponent), lambda v: bend(v, exponent))
        )
        ticks.set_ticks([0, 0.5, 0.8, 0.9, 0.95, 0.99, 1])
    elif scale in ("linear", "log", "symlog", "logit"):
        set_scale(scale)
    else:
        raise InputError(
            f"there is no scale {scale!r}; use linear, log, symlog, logit or a2, a3..."
        )
    if scale == "log":
        ticks.set_major_locator(LogLocator(subs=(1, 2, 5)))
    if scale == "logit":
        _keep_the_ends(panel, which)
    ticks.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    ticks.set_minor_formatter(NullFormatter())


def _keep_the_ends(panel: Axes, which: str) -> None:
    """A logit axis has no place for 0 or 1, so draw those just inside it rather than lose them."""
    for line in panel.get_lines():
        values = getattr(line, f"get_{which}data")()
        getattr(line, f"set_{which}data")(np.clip(values, 1e-5, 1 - 1e-5))
    panel.relim()
    panel.autoscale_view()
