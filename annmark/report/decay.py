"""A diagnosis of decay in words, and the charts of the readings behind it."""

from collections.abc import Sequence

from annmark.metrics.decay import Decay, Signal
from annmark.metrics.slices import Breakdown
from annmark.report.charts import Axis, Chart, Rule, Series, Value
from annmark.report.slices import estimate_dot

MOST_NAMED = 3
MOST_CURVES = 8
CAUSES = {
    ("gradual", False): "That is how tombstones act: rebuild the index",
    ("step", True): "That is how stale centroids or codebooks act: retrain",
    ("gradual", True): "Part of the data drifts from what the index was built on: retrain",
    ("step", False): "Look for a change of settings or software, or slice by more columns",
}


def decay_sentence(decay: Decay, moments: Sequence[str]) -> str:
    """`moments` name the readings."""
    levels = f"{decay.before:.3f} to {decay.after:.3f}"
    if decay.signal == "cost":
        levels = f"{decay.before:,.4g} to {decay.after:,.4g}, {decay.after / decay.before:.1f}x"
    how = {"gradual": "gradually from", "step": "in a step at", "unclear": "around"}[decay.shape]
    where = "everywhere that was looked at"
    if decay.confined:
        named = "; ".join(decay.slices[:MOST_NAMED]) + "; ..." * (len(decay.slices) > MOST_NAMED)
        where = "for some queries only" + f" ({named})" * bool(named)
    cause = CAUSES.get((decay.shape, decay.confined), "More readings will tell a step from a slide")
    if decay.ended:
        cause = f"It no longer shows at {moments[decay.ended]}"
    return (
        f"{decay.signal} {'rose' if decay.signal == 'cost' else 'fell'} {how} "
        f"{moments[decay.onset]}, {where}: {decay.series or 'the mean'} went from {levels}. {cause}"
    )


def history_charts(
    readings: Sequence[Breakdown],
    times: Sequence[Value],
    x: Axis,
    y: Axis,
    rules: Sequence[Rule] = (),
    signal: Signal = "recall",
) -> list[Chart]:
    """The mean, and a chart for each split with the slices that are worst now."""
    dots = [estimate_dot(t, one.overall, "mean") for t, one in zip(times, readings, strict=True)]
    charts = [Chart(f"{y.title} over time", x, y, [Series("mean", dots)], rules)]
    for split in readings[-1].splits:
        worst = sorted(
            split.slices, key=lambda p: p.estimate.high if signal == "recall" else -p.estimate.low
        )[:MOST_CURVES]
        curves = {
            part.label: f"{split.name}: {part.label}" for part in split.slices if part in worst
        }
        named = list(zip(times, (one.named() for one in readings), strict=True))
        series = [
            Series(label, [estimate_dot(t, one[name], name) for t, one in named if name in one])
            for label, name in curves.items()
        ]
        subtitle = f"the worst {len(curves)} slices" * (len(curves) < len(split.slices))
        charts.append(Chart(f"{y.title} by {split.name}", x, y, series, rules, subtitle))
    return charts
