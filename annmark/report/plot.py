"""Pareto fronts as PNG, SVG or PDF."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from annmark.files import atomic
from annmark.metrics.fronts import pareto
from annmark.model import Experiment, InputError, Mode, Point
from annmark.report.axes import Axis, axes, axis
from annmark.report.summary import curves, modes_of, summarise
from annmark.report.wording import colours, mode_name, setup

FORMATS = (".png", ".svg", ".pdf")
MARKERS = "osD^vPX<>h"
STYLE: Any = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def plot(
    experiments: Sequence[Experiment],
    output: str | Path,
    *,
    mode: Mode | None = None,
    x: str = "recall",
    y: str = "qps",
    x_scale: str = "linear",
    y_scale: str = "log",
    raw: bool = False,
) -> None:
    """One row of panels per experiment, one panel per mode. `raw` shows dominated points fully."""
    output = Path(output)
    if output.suffix.lower() not in FORMATS:
        raise InputError(f"{output}: the name must end in one of {', '.join(FORMATS)}")
    panels = [(e, modes) for e in experiments if (modes := _drawable(e, mode, x, y))]
    if not panels:
        raise InputError(f"no {f'{mode} ' if mode else ''}point has both {x} and {y} to plot")
    with matplotlib.rc_context(STYLE):
        width = 2 + 5.5 * max(len(modes) for _, modes in panels)
        figure = Figure(figsize=(width, 4.8 * len(panels)), layout="constrained")
        rows = figure.subfigures(len(panels), squeeze=False)[:, 0]
        for row, (experiment, modes) in zip(rows, panels, strict=True):
            row.suptitle(f"{experiment.name}: {setup(experiment.run)}")
            legend: dict[str, Any] = {}
            for panel, shown in zip(
                row.subplots(1, len(modes), squeeze=False)[0], modes, strict=True
            ):
                across, up = axis(x, experiment.run), axis(y, experiment.run)
                legend |= _draw(panel, experiment, shown, across, up, raw)
                if shown == "batch" and up.title == axes(experiment.run)["qps"].title:
                    legend |= _mark_operating_points(panel, experiment, across, up)
                _scale(panel, "x", x_scale)
                _scale(panel, "y", y_scale)
            panel.legend(
                legend.values(), legend, loc="upper left", bbox_to_anchor=(1, 1), frameon=False
            )
        with atomic(output) as draft:
            figure.savefig(draft, dpi=120)


def _drawable(experiment: Experiment, only: Mode | None, x: str, y: str) -> list[Mode]:
    across, up = axis(x, experiment.run), axis(y, experiment.run)
    # A paced setting's QPS is only the rate that was offered.
    modes = (
        [only] if only else [m for m in modes_of(experiment) if m != "paced" or "qps" not in (x, y)]
    )
    return [
        m for m in modes if any(p.mode == m and _spot(p, across, up) for p in experiment.points)
    ]


def _spot(point: Point, across: Axis, up: Axis) -> tuple[float, float] | None:
    x, y = across.of(point), up.of(point)
    return None if x is None or y is None else (x, y)


def _draw(
    panel: Axes, experiment: Experiment, mode: Mode, across: Axis, up: Axis, raw: bool
) -> dict[str, Any]:
    palette, lines = colours(experiment), {}
    markers = dict(zip(palette, itertools.cycle(MARKERS), strict=False))
    for name, points in curves(experiment.points, mode).items():
        if spots := [spot for point in points if (spot := _spot(point, across, up))]:
            front = pareto(spots, lambda spot: (across.sign * spot[0], up.sign * spot[1]))
            look: Any = {"color": palette[name], "marker": markers[name], "markersize": 4}
            panel.plot(*np.transpose(spots), linestyle="", alpha=1 if raw else 0.25, **look)
            (lines[name],) = panel.plot(*np.transpose(front), linewidth=1.4, **look)
    panel.set(title=mode_name(mode, experiment.run), xlabel=across.title, ylabel=up.title)
    panel.grid(which="both", alpha=0.2)
    return lines


def _mark_operating_points(
    panel: Axes, experiment: Experiment, across: Axis, up: Axis
) -> dict[str, Any]:
    target, cores = experiment.run.goals.target_qps, experiment.run.conditions.threads
    marks = {
        f"{target:,.0f} QPS": panel.axhline(target, color="grey", linestyle="--", linewidth=0.8)
    }
    for found in summarise(experiment).operating.values():
        if found.measured and (spot := _spot(found.measured, across, up)):
            name = f"operating point,\nmeasured on {cores} vCPU{'s' * (cores > 1)}"
            (marks[name],) = panel.plot(*spot, "ko", markersize=10, fillstyle="none")
    return marks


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
