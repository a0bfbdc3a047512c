"""Speed against the share of rows that match: where the filter strategies cross."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from annmark.model import FilterFacts, Mode, Point
from annmark.report.charts import Axis, Chart, Dot, Series
from annmark.report.page import Table
from annmark.report.summary import Summary
from annmark.report.tables import level_names, winner_cell
from annmark.report.wording import colours, configuration, mode_name, percent, recall_name, speed

Band = tuple[FilterFacts, Summary]


def families(summaries: Sequence[Summary]) -> list[list[Band]]:
    """Experiments that differ in selectivity alone, from the most selective up."""
    found: dict[object, dict[str, Band]] = defaultdict(dict)
    for summary in sorted(summaries, key=lambda summary: summary.experiment.run.created):
        run = summary.experiment.run
        if (facts := run.task.filters) and facts.band and summary.fastest:
            alike = run.corpus.digest, run.conditions, run.task.k, run.goals, run.seed, facts.family
            found[alike][facts.band] = facts, summary  # the newest, if a file was edited
    several = (bands.values() for bands in found.values() if len(bands) > 1)
    return [sorted(bands, key=lambda band: band[0].selectivity.value) for bands in several]


def family_name(bands: Sequence[Band]) -> str:
    facts, summary = bands[0]
    return f"{summary.experiment.run.corpus.name}, {facts.family}, by selectivity"


def crossing_charts(bands: Sequence[Band]) -> list[Chart]:
    run = bands[0][1].experiment.run
    palette = colours(*(summary.experiment for _, summary in bands))
    return [
        Chart(
            f"Best QPS at {recall_name(run)} ≥ {level:g}",
            Axis("rows that match (%)", "log"),
            Axis("queries per second", "log"),
            series,
            subtitle=f"{run.corpus.name}; {mode_name(mode, run)}",
        )
        for mode in bands[0][1].fastest
        for level in run.goals.levels
        if (series := list(_series(bands, mode, level, palette)))
    ]


def winners(bands: Sequence[Band]) -> Table:
    run, mode = bands[0][1].experiment.run, next(iter(bands[0][1].fastest))
    levels = run.goals.levels
    return Table(
        f"{family_name(bands)}: the fastest and its QPS at {recall_name(run)}, {mode}",
        ["median rows that match", *level_names(levels)],
        [
            [percent(facts.selectivity.value), *(winner_cell(summary, mode, n) for n in levels)]
            for facts, summary in bands
        ],
    )


def _series(
    bands: Sequence[Band], mode: Mode, level: float, palette: dict[str, str]
) -> Iterator[Series]:
    """A line breaks at a band where the curve misses the level, lest it seem to hold there."""
    for curve, colour in palette.items():
        dots = [
            _dot(facts, point) if point else None
            for facts, summary in bands
            for point in [summary.fastest.get(mode, {}).get(curve, {}).get(level)]
        ]
        for reached, stretch in itertools.groupby(dots, bool):
            if reached:
                yield Series(curve, list(filter(None, stretch)), colour=colour)


def _dot(facts: FilterFacts, point: Point) -> Dot:
    share, qps = facts.selectivity.value, point.timing.qps
    figure = f"{speed(qps.value)} QPS where {percent(share)} of rows match"
    hover = "\n".join(filter(None, [point.curve, configuration(point), figure]))
    return Dot(100 * share, qps.value, hover, (qps.low, qps.high))
