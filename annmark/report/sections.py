"""The report page's sections: the answer first, then the evidence."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from annmark.metrics.fronts import best_recall_at, fastest_at
from annmark.model import Experiment, Mode, Point, Run
from annmark.report.page import Highlight, Section, Table, Verbatim
from annmark.report.plot import Fronts
from annmark.report.provenance import provenance, reproduction
from annmark.report.relevance import relevance_section, relevance_tables
from annmark.report.selectivity import crossing_charts, families, family_name, winners
from annmark.report.slices import slice_section
from annmark.report.summary import Summary, summarise
from annmark.report.tables import NOT_REACHED, level_names, tables, winner_cell
from annmark.report.wording import (
    configuration,
    failure_alerts,
    failure_words,
    measured_on,
    recall_definition,
    recall_name,
    setup,
    share,
    speed,
)

HOW_TO_READ = (
    "A line joins the settings that no other of its algorithm beats; faint points are the rest. "
    "Bars give recall's 95% interval and the range of QPS over the rounds. Point at a setting for "
    "its configuration, or click to keep that below the chart. Drag to zoom, and double-click to "
    "zoom out. Click a name to hide it."
)


def printed_sections(summaries: Sequence[Summary]) -> list[Section]:
    """What `run` prints. A note that holds for every experiment comes once, at the end."""
    notes = dict.fromkeys(note for summary in summaries for note in summary.notes)
    common = [note for note in notes if all(note in summary.notes for summary in summaries)]
    ending = Section("", tables=list(map(winners, families(summaries))), notes=common)
    return [*(_printed(summary, common) for summary in summaries), ending]


def _printed(summary: Summary, common: list[str]) -> Section:
    experiment = summary.experiment
    return Section(
        experiment.name,
        [setup(experiment.run), recall_definition(experiment.run)],
        [*summary.alerts, *failure_alerts(experiment.failures)],
        tables=tables(summary) + relevance_tables(experiment),
        notes=[note for note in summary.notes if note not in common],
    )


def report_sections(experiments: Sequence[Experiment], runs: Sequence[Run] = ()) -> list[Section]:
    """`runs` are all those of the results folder, for the commands that added to an experiment."""
    summaries = [summarise(experiment) for experiment in experiments]
    if len(summaries) == 1:
        return _sections(summaries[0], runs)
    own = [Section(s.experiment.name, parts=_sections(s, runs)) for s in summaries]
    crossings = [
        Section(family_name(bands), tables=[winners(bands)], charts=crossing_charts(bands))
        for bands in families(summaries)
    ]
    return [_overview(summaries), *crossings, *own]


def _sections(summary: Summary, runs: Sequence[Run]) -> list[Section]:
    experiment = summary.experiment
    return [
        _answer(summary),
        *(section for section in _evidence(experiment) if section.charts),
        *_slices(summary),
        *filter(None, [relevance_section(experiment)]),
        *([_failures(summary)] if experiment.failures else []),
        provenance(experiment),
        reproduction(experiment, runs),
    ]


def _answer(summary: Summary) -> Section:
    experiment, run = summary.experiment, summary.experiment.run
    alerts = list(summary.alerts)
    if failed := sorted({failure.recipe.algorithm for failure in experiment.failures}):
        alerts.append(f"Trials of {', '.join(failed)} failed; see Failures.")
    if not experiment.points:
        alerts.append("No setting was measured.")
    return Section(
        "The answer",
        paragraphs=[f"{setup(run)}. {recall_definition(run)}."],
        alerts=alerts,
        highlights=list(_highlights(summary)),
        tables=tables(summary),
        notes=summary.notes,
    )


def _highlights(summary: Summary) -> Iterator[Highlight]:
    run = summary.experiment.run
    for mode in list(summary.fastest)[:1]:
        for level in run.goals.levels:
            title = f"Fastest at {recall_name(run)} ≥ {level:g}, {mode}"
            if winner := summary.winner(mode, level):
                close = _close_call(summary, winner, mode, level)
                yield _card(title, winner, f"{speed(winner.qps)} QPS", *close)
            else:
                yield Highlight(title, NOT_REACHED)
    if summary.operating:
        title = f"Operating point: {run.goals.target_qps:,.0f} QPS, {measured_on(run)}"
        measured = (found.measured for found in summary.operating.values() if found.measured)
        if best := best_recall_at(measured, 0):
            yield _card(title, best, f"{recall_name(run)} {share(best.recall.value)}")
        else:
            yield Highlight(title, NOT_REACHED)


def _card(title: str, point: Point, figure: str, *doubts: str) -> Highlight:
    flags = ", ".join(point.timing.flags)
    detail = [figure, configuration(point), *doubts, flags and f"Flagged {flags}; see the notes."]
    return Highlight(title, point.curve, "\n".join(filter(None, detail)))


def _close_call(summary: Summary, winner: Point, mode: Mode, level: float) -> list[str]:
    rivals = (levels[level] for levels in summary.fastest[mode].values())
    second = fastest_at((point for point in rivals if point and point is not winner), level)
    if second and second.timing.qps.high >= winner.timing.qps.low:
        return [f"Its range overlaps that of {second.curve}."]
    return []


def _evidence(experiment: Experiment) -> list[Section]:
    fronts = Fronts(experiment)
    latency = [
        replace(chart, title=f"{y} latency", subtitle=chart.title)
        for y, most in [("p50", 1), ("p99", None)]
        for chart in fronts.charts(y=y)[:most]
    ]
    costs = [
        replace(chart, title=title)
        for title, y, scale in [
            ("build time", "build", "log"),
            ("memory", "memory", "linear"),
            ("saved index", "index-size", "linear"),
            ("peak memory", "peak-memory", "linear"),
        ]
        for chart in fronts.charts(y=y, y_scale=scale)[:1]  # a build is the same in every mode
    ]
    return [
        Section("Speed", charts=fronts.charts(), notes=[HOW_TO_READ]),
        Section("Latency", charts=latency),
        Section("Build time and memory", charts=costs),
    ]


def _slices(summary: Summary) -> list[Section]:
    parts = [
        replace(section, paragraphs=[configuration(point), *section.paragraphs])
        for point, found in summary.sliced()
        for section in [slice_section(found, summary.sliced_recall, point.curve)]
    ]
    return [Section("Slices", parts=parts)] if parts else []


def _failures(summary: Summary) -> Section:
    logs = [
        Verbatim(failure_words(failure), failure.log or "The worker wrote no log.", folded=True)
        for failure in summary.experiment.failures
    ]
    return Section("Failures", ["Open a trial for its log. A rerun tries each again."], blocks=logs)


def _overview(summaries: Sequence[Summary]) -> Section:
    levels = sorted({level for s in summaries for level in s.experiment.run.goals.levels})
    rows: dict[str, list[list[str]]] = defaultdict(list)
    for summary in summaries:
        for mode in summary.fastest:
            title = f"The fastest and its QPS at {recall_name(summary.experiment.run)}, {mode}"
            cells = (winner_cell(summary, mode, level) for level in levels)
            rows[title].append([summary.experiment.name, *cells])
    header = ["experiment", *level_names(levels)]
    alerts = [f"{s.experiment.name}: {alert}" for s in summaries for alert in s.alerts]
    if failed := [s.experiment.name for s in summaries if s.experiment.failures]:
        alerts.append(f"Trials failed in: {'; '.join(failed)}.")
    return Section(
        "Overview",
        ["Experiments differ in data, queries or conditions, so compare speeds only within a row."],
        alerts,
        tables=[Table(title, header, own) for title, own in rows.items()],
    )
