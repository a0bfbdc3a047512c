"""A summary as rows of words."""

from collections.abc import Iterable

from annmark.model import Mode, Point, Run, curve_name
from annmark.report.operating_point import OperatingPoint, Projection
from annmark.report.page import Table
from annmark.report.slices import recall_cell, with_interval
from annmark.report.summary import Summary, curves
from annmark.report.wording import configuration, measured_on, mode_name, recall_name, share, speed

NOT_REACHED = "not reached"


def tables(summary: Summary) -> list[Table]:
    paced = [point for own in curves(summary.experiment.points, "paced").values() for point in own]
    return [
        *([_slice_table(summary)] if summary.slices else []),
        *(_speed_table(summary, mode) for mode in summary.fastest),
        *([_paced_table(paced, summary.experiment.run)] if paced else []),
        *([_operating_table(summary)] if summary.operating else []),
    ]


def level_names(levels: Iterable[float]) -> list[str]:
    return [f">= {level:g}" for level in levels]


def winner_cell(summary: Summary, mode: Mode, level: float) -> str:
    if mode not in summary.fastest or level not in summary.experiment.run.goals.levels:
        return "not asked"
    winner = summary.winner(mode, level)
    return f"{winner.curve}: {speed(winner.qps)}" if winner else NOT_REACHED


def _speed_table(summary: Summary, mode: Mode) -> Table:
    run, algorithms = summary.experiment.run, summary.fastest[mode]
    measured = curves(summary.experiment.points, mode)
    rows = [[name, *_speeds(levels, measured[name])] for name, levels in algorithms.items()]
    rows += [
        [curve_name(name, "native"), *["unsupported"] * len(run.goals.levels)]
        for name in run.unsupported
    ]
    best = frozenset(
        (row, column)
        for row, levels in enumerate(algorithms.values())
        for column, (level, point) in enumerate(levels.items(), 1)
        if point and point is summary.winner(mode, level)
    )
    title = f"QPS at {recall_name(run)}, median (range); {mode_name(mode, run)}"
    return Table(title, ["algorithm", *level_names(run.goals.levels)], rows, best)


def _speeds(levels: dict[float, Point | None], points: list[Point]) -> list[str]:
    """The lowest level that is missed also says how near the curve came."""
    cells = {level: _speed(point) if point else NOT_REACHED for level, point in levels.items()}
    if missed := min((level for level, point in levels.items() if not point), default=None):
        cells[missed] += f" (best {share(max(p.recall.value for p in points), under=missed)})"
    return list(cells.values())


def _operating_table(summary: Summary) -> Table:
    run, goals = summary.experiment.run, summary.experiment.run.goals

    def cells(name: str, found: OperatingPoint) -> dict[str, str]:
        point = found.measured
        recall = with_interval(point.recall) if point else NOT_REACHED
        row = {"algorithm": name, f"{measured_on(run)} (95% interval)": recall}
        if summary.slices:
            row[f"its {summary.sliced_recall} across slices"] = _across_slices(summary, point)
        if found.projection:
            row[f"projection to {goals.target_vcpus} vCPUs"] = _projected(found.projection)
        return row

    rows = [cells(name, found) for name, found in summary.operating.items()]
    title = f"Operating point: best {recall_name(run)} at {goals.target_qps:,.0f} QPS in batch mode"
    bound = f", with p99 within {goals.p99:g} ms under paced load" if goals.p99 else ""
    return Table(title + bound, list(rows[0]), [list(row.values()) for row in rows])


def _paced_table(points: list[Point], run: Run) -> Table:
    rows = [
        [
            f"{point.curve} {configuration(point)}",
            share(point.recall.value),
            f"{point.answers.setting.rate:,.0f}",
            f"{point.qps:,.0f}",
            *(f"{value:,.3f}" for value in (latency.p50, latency.p95, latency.p99)),
        ]
        for point in points
        if (latency := point.timing.latency)
    ]
    header = ["setting", recall_name(run), "offered QPS", "served QPS", "p50", "p95", "p99"]
    return Table(f"Latency in ms from the scheduled time; {mode_name('paced', run)}", header, rows)


def _speed(point: Point) -> str:
    qps = point.timing.qps
    spread = f"{qps.low / qps.value - 1:+.0%} {qps.high / qps.value - 1:+.0%}"
    return f"{speed(qps.value)} ({spread})"


def _across_slices(summary: Summary, point: Point | None) -> str:
    if not point:
        return NOT_REACHED
    sliced = summary.slices.get(point.answers.id)
    return recall_cell(sliced) if sliced else "not stored"


def _slice_table(summary: Summary) -> Table:
    run, (mode, curves) = summary.experiment.run, next(iter(summary.fastest.items()))
    return Table(
        f"{summary.sliced_recall} across slices, at the {mode} settings whose QPS follows",
        ["algorithm", *(f"mean >= {level:g}" for level in run.goals.levels)],
        [
            [name, *(_across_slices(summary, p) for p in levels.values())]
            for name, levels in curves.items()
        ],
    )


def _projected(projection: Projection) -> str:
    ends = [share(p.recall.value) if p else NOT_REACHED for p in (projection.low, projection.high)]
    return " to ".join(dict.fromkeys(ends))
