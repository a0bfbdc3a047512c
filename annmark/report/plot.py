"""Pareto fronts as charts, for the page and for image files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from annmark.metrics.fronts import pareto
from annmark.model import Experiment, InputError, Mode, Point, Run, label
from annmark.report.axes import Quantity, quantity
from annmark.report.charts import Chart, Dot, Rule, Series
from annmark.report.summary import curves, modes_of, summarise
from annmark.report.wording import (
    colours,
    measured_on,
    megabytes,
    mode_name,
    recall_name,
    setup,
    share,
    speed,
)


class Spot(NamedTuple):
    point: Point
    x: float
    y: float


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
    """One panel per experiment and mode, as PNG, SVG or PDF. `raw` shows dominated points fully."""
    from annmark.report.drawing import draw

    charts = [
        replace(chart, title=f"{experiment.name}, {chart.title}", subtitle=setup(experiment.run))
        for experiment in experiments
        for chart in Fronts(experiment, raw).charts(x, y, x_scale, y_scale, mode)
    ]
    if not charts:
        raise InputError(f"no {f'{mode} ' if mode else ''}point has both {x} and {y} to plot")
    draw(charts, output)


class Fronts:
    """One experiment's charts: each curve's front as a line, and its other points faintly."""

    def __init__(self, experiment: Experiment, raw: bool = False) -> None:
        self.experiment, self.run, self.raw = experiment, experiment.run, raw
        self._hovers = {point.answers.id: describe(point, self.run) for point in experiment.points}

    def charts(
        self,
        x: str = "recall",
        y: str = "qps",
        x_scale: str = "linear",
        y_scale: str = "log",
        mode: Mode | None = None,
    ) -> list[Chart]:
        """One for each mode, or for the one given, whose points have both quantities."""
        # A paced setting's QPS is only the rate that was offered.
        usual = [m for m in modes_of(self.experiment) if m != "paced" or "qps" not in (x, y)]
        across, up = quantity(x, self.run), quantity(y, self.run)
        axes = across.axis(x_scale), up.axis(y_scale)
        charts = []
        for shown in [mode] if mode else usual:
            if series := list(self._series(shown, across, up)):
                rules = []
                if shown == "batch" and y == "qps":
                    target = self.run.goals.target_qps
                    rules.append(Rule(f"{target:,.0f} QPS", target))
                    series.extend(self._operating_points(across, up))
                charts.append(Chart(mode_name(shown, self.run), *axes, series, rules))
        return charts

    def _series(self, mode: Mode, across: Quantity, up: Quantity) -> Iterator[Series]:
        palette = colours(self.experiment)
        for name, points in curves(self.experiment.points, mode).items():
            spots = _spots(points, across, up)
            front = pareto(spots, lambda spot: (across.sign * spot.x, up.sign * spot.y))
            leading = {spot.point.answers.id for spot in front}
            rest = [self._dot(spot) for spot in spots if spot.point.answers.id not in leading]
            if rest:
                yield Series(name, rest, "markers" if self.raw else "faint", palette[name])
            if front:
                dots = [self._dot(s, up.interval(s.point), across.interval(s.point)) for s in front]
                yield Series(name, dots, "line", palette[name])

    def _operating_points(self, across: Quantity, up: Quantity) -> Iterator[Series]:
        operating = summarise(self.experiment).operating.values()
        if spots := _spots([found.measured for found in operating if found.measured], across, up):
            name = f"operating point, {measured_on(self.run)}"
            yield Series(name, [self._dot(spot) for spot in spots], "rings", "#000000")

    def _dot(self, spot: Spot, *intervals: tuple[float, float] | None) -> Dot:
        return Dot(spot.x, spot.y, self._hovers[spot.point.answers.id], *intervals)


def _spots(points: Sequence[Point], across: Quantity, up: Quantity) -> list[Spot]:
    placed = ((point, across.of(point), up.of(point)) for point in points)
    return [Spot(point, x, y) for point, x, y in placed if x is not None and y is not None]


def describe(point: Point, run: Run) -> str:
    """A point's exact configuration and its figures, a line each."""
    build, setting, timing = point.build, point.answers.setting, point.timing
    recall, qps, latency = point.recall, timing.qps, timing.latency
    rounds = "shared" if point.heat.purpose == "shared" else "own"
    sizes = {"saved index": build.index_bytes, "memory": build.memory.held}
    lines = [
        point.curve,
        build.recipe.params and label("build:", build.recipe.params),
        setting.search and label("search:", setting.search),
        f"{recall_name(run)} {share(recall.value)} ({share(recall.low)} to {share(recall.high)})",
        f"{speed(qps.value)} QPS ({speed(qps.low)} to {speed(qps.high)})",
        setting.rate and f"{speed(setting.rate)} QPS offered",
        latency and f"p50 {latency.p50:,.3f}, p95 {latency.p95:,.3f}, p99 {latency.p99:,.3f} ms",
        f"{point.mode}, timed in {len(timing.rounds)} {rounds} rounds",
        f"built in {build.seconds:,.2f} s",
        ", ".join(f"{name} {megabytes(n)}" for name, n in sizes.items() if n is not None),
        timing.flags and f"flags: {', '.join(timing.flags)}",
    ]
    return "\n".join(str(line) for line in lines if line)
