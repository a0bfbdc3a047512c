"""Speed against the share of rows that match: where the filter strategies cross."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from annmark.model import FilterFacts, Mode, Point
from annmark.report.charts import Axis, Chart, Dot, Series
from annmark.report.page import Table
from annmark.report.summary import Summary
from annmark.report.tables import NOT_REACHED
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
            [
                Series(curve, dots, colour=colour)
                for curve, colour in palette.items()
                if (dots := list(_dots(bands, mode, curve, level)))
            ],
            subtitle=mode_name(mode, run),
        )
        for mode in bands[0][1].fastest
        for level in run.goals.levels
    ]


def winners(bands: Sequence[Band]) -> Table:
    run, mode = bands[0][1].experiment.run, next(iter(bands[0][1].fastest))

    def cell(summary: Summary, level: float) -> str:
        best = summary.winner(mode, level) if mode in summary.fastest else None
        return f"{best.curve}: {speed(best.qps)}" if best else NOT_REACHED

    return Table(
        f"{family_name(bands)}: the fastest and its QPS at {recall_name(run)}, {mode}",
        ["rows that match", *(f">= {level:g}" for level in run.goals.levels)],
        [
            [percent(facts.selectivity.value), *(cell(summary, n) for n in run.goals.levels)]
            for facts, summary in bands
        ],
    )


def _dots(bands: Sequence[Band], mode: Mode, curve: str, level: float) -> Iterator[Dot]:
    for facts, summary in bands:
        point: Point | None = summary.fastest.get(mode, {}).get(curve, {}).get(level)
        if point:
            share, qps = facts.selectivity.value, point.timing.qps
            lines = [curve, configuration(point), f"{percent(share)} of rows match"]
            yield Dot(100 * share, qps.value, "\n".join(lines), (qps.low, qps.high))
