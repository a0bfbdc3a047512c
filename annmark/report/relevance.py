"""What a sweep's settings do to retrieval quality, on a dataset with relevance labels."""

from annmark.metrics.fronts import fastest_at, pareto, reaches
from annmark.model import Experiment, Mode, Point
from annmark.report.charts import Axis, Chart, Dot, Rule, Series
from annmark.report.page import Highlight, Section, Table
from annmark.report.summary import curves, modes_of
from annmark.report.tables import NOT_REACHED
from annmark.report.wording import colours, configuration, mode_name, recall_name, share, speed

LOSSES = (0.01, 0.05)  # relative to exact search
EXACT = "exact search"


def relevance_section(experiment: Experiment) -> Section | None:
    """None without labels."""
    if not (charts := relevance_charts(experiment)):
        return None
    return Section(
        "Retrieval quality",
        paragraphs=[
            "Neighbour recall says how well an index matches exact search. nDCG and label recall "
            "say whether the documents labelled relevant come back, over the queries that have one."
        ],
        highlights=[
            Highlight(f"{name} of {EXACT}", share(e.value), f"{share(e.low)} to {share(e.high)}")
            for name, e in experiment.run.ceiling.items()
        ],
        tables=relevance_tables(experiment),
        charts=charts,
        notes=["An index can pass exact search by luck, when it misses an irrelevant neighbour."],
    )


def relevance_charts(experiment: Experiment) -> list[Chart]:
    """Each label metric against QPS in each mode, then against neighbour recall."""
    names, modes = sorted(experiment.run.ceiling, reverse=True), _modes(experiment)
    return [
        *(_against_qps(experiment, name, mode) for mode in modes for name in names),
        *(_against_recall(experiment, name, modes[0]) for name in names if modes),
    ]


def relevance_tables(experiment: Experiment) -> list[Table]:
    """The fastest setting that keeps nDCG near exact search's, and the recall that it took."""
    run, tables = experiment.run, []
    name = f"ndcg@{run.task.k}"
    for mode in _modes(experiment):
        rows, exact = [], run.ceiling[name].value
        for curve, points in _curves(experiment, mode).items():
            floors = ((1 - loss) * exact for loss in LOSSES)
            enough = ([p for p in points if reaches(_value(p, name), floor)] for floor in floors)
            rows.append([curve, *(_price(fastest_at(own, 0)) for own in enough)])
        title = f"QPS (neighbour {recall_name(run)}) with {name} near {EXACT}'s {share(exact)}"
        header = ["algorithm", *(f"within {loss:.0%}" for loss in LOSSES)]
        tables.append(Table(f"{title}; {mode_name(mode, run)}", header, rows))
    return tables


def _modes(experiment: Experiment) -> list[Mode]:
    """A paced setting's QPS is only the rate that was offered."""
    return [mode for mode in modes_of(experiment) if mode != "paced" and _curves(experiment, mode)]


def _curves(experiment: Experiment, mode: Mode) -> dict[str, list[Point]]:
    names = experiment.run.ceiling.keys()
    return curves(
        (p for p in experiment.points if names and names <= p.answers.metrics.keys()), mode
    )


def _against_qps(experiment: Experiment, name: str, mode: Mode) -> Chart:
    palette, series = colours(experiment), []
    for curve, points in _curves(experiment, mode).items():
        front = pareto(points, lambda point: (_value(point, name), point.qps))
        series += [
            Series(curve, [_dot(p, p.qps, name) for p in points], "faint", palette[curve]),
            Series(curve, [_dot(p, p.qps, name) for p in front], "line", palette[curve]),
        ]
    subtitle = f"{experiment.name}; {mode_name(mode, experiment.run)}"
    across = Axis("queries per second", "log")
    return Chart(
        f"{name} against QPS", across, Axis(name), series, _rule(experiment, name), subtitle
    )


def _against_recall(experiment: Experiment, name: str, mode: Mode) -> Chart:
    palette, across = colours(experiment), Axis(f"neighbour {recall_name(experiment.run)}")
    series = [
        Series(curve, [_dot(p, p.recall.value, name) for p in points], "markers", palette[curve])
        for curve, points in _curves(experiment, mode).items()
    ]
    title = f"{name} against neighbour recall"
    return Chart(title, across, Axis(name), series, _rule(experiment, name), experiment.name)


def _rule(experiment: Experiment, name: str) -> list[Rule]:
    ceiling = experiment.run.ceiling[name].value
    return [Rule(f"{EXACT}: {share(ceiling)}", ceiling)]


def _dot(point: Point, x: float, name: str) -> Dot:
    found = point.answers.metrics[name]
    lines = [
        f"{point.curve} {configuration(point)}",
        f"{name} {share(found.value)} ({share(found.low)} to {share(found.high)})",
        f"neighbour recall {share(point.recall.value)}",
        f"{speed(point.qps)} QPS",
    ]
    return Dot(x, found.value, "\n".join(lines))


def _value(point: Point, name: str) -> float:
    return point.answers.metrics[name].value


def _price(point: Point | None) -> str:
    return f"{speed(point.qps)} ({share(point.recall.value)})" if point else NOT_REACHED
