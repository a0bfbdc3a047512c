"""A summary as rows of words."""

from annmark.model import Point, Run, curve_name
from annmark.report.operating_point import Projection
from annmark.report.page import Table
from annmark.report.slices import recall_cell, with_interval
from annmark.report.summary import Summary, curves
from annmark.report.wording import configuration, measured_on, mode_name, recall_name, share, speed

NOT_REACHED = "not reached"


def tables(summary: Summary) -> list[Table]:
    run, found = summary.experiment.run, [_slice_table(summary)] if summary.slices else []
    for mode, algorithms in summary.fastest.items():
        best = frozenset(
            (row, column)
            for row, levels in enumerate(algorithms.values())
            for column, (level, point) in enumerate(levels.items(), 1)
            if point and point is summary.winner(mode, level)
        )
        found.append(
            Table(
                f"QPS at {recall_name(run)}, median (range); {mode_name(mode, run)}",
                ["algorithm", *(f">= {level:g}" for level in run.goals.levels)],
                [[name, *map(_speed, levels.values())] for name, levels in algorithms.items()]
                + [
                    [curve_name(name, "native"), *["unsupported"] * len(run.goals.levels)]
                    for name in run.unsupported
                ],
                best,
            )
        )
    if paced := curves(summary.experiment.points, "paced"):
        found.append(_paced_table([point for own in paced.values() for point in own], run))
    return [*found, _operating_table(summary)] if summary.operating else found


def _operating_table(summary: Summary) -> Table:
    run = summary.experiment.run
    cores, goals = run.conditions.threads, run.goals
    header = ["algorithm", f"{measured_on(run)} (95% interval)"]
    if cores < goals.target_vcpus:
        header.append(f"projection to {goals.target_vcpus} vCPUs")
    rows = [
        [
            name,
            _recall(summary, found.measured),
            *([_projected(found.projection)] if found.projection else []),
        ]
        for name, found in summary.operating.items()
    ]
    title = f"Operating point: best {recall_name(run)} at {goals.target_qps:,.0f} QPS in batch mode"
    bound = f", with p99 within {goals.p99:g} ms under paced load" if goals.p99 else ""
    return Table(title + bound, header, rows)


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


def _speed(point: Point | None) -> str:
    if not point:
        return NOT_REACHED
    qps = point.timing.qps
    spread = f"{qps.low / qps.value - 1:+.0%} {qps.high / qps.value - 1:+.0%}"
    return f"{speed(qps.value)} ({spread})"


def _recall(summary: Summary, point: Point | None) -> str:
    if not point:
        return NOT_REACHED
    sliced = summary.slices.get(point.answers.id)
    return recall_cell(sliced) if sliced else with_interval(point.recall)


def _slice_table(summary: Summary) -> Table:
    run, (mode, curves) = summary.experiment.run, next(iter(summary.fastest.items()))
    return Table(
        f"{recall_name(run)} across slices, at the {mode} settings whose QPS follows",
        ["algorithm", *(f"mean >= {level:g}" for level in run.goals.levels)],
        [
            [name, *(_recall(summary, p) for p in levels.values())]
            for name, levels in curves.items()
        ],
    )


def _projected(projection: Projection) -> str:
    ends = [share(p.recall.value) if p else NOT_REACHED for p in (projection.low, projection.high)]
    return " to ".join(dict.fromkeys(ends))
