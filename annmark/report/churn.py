"""A study of decay under updates, as JSON and as sections of a page."""

from dataclasses import dataclass, replace
from typing import Any

import msgspec

from annmark.metrics.decay import Decay, Signal
from annmark.metrics.slices import Breakdown
from annmark.model import Corpus, Estimate, Failure, Faults, Frozen, Task
from annmark.report.charts import Axis, Chart, Dot, Series
from annmark.report.decay import decay_sentence, history_charts
from annmark.report.page import Section, Table
from annmark.report.rows import failures_json
from annmark.report.slices import change_headline, recall_cell, signed, with_interval
from annmark.report.wording import FAULTS, failure_alerts, formatted


class Side(Frozen, frozen=True):
    """One index at one step. The ids that `faults` counts as leaked are deleted ones."""

    recall: Breakdown
    milliseconds: Breakdown  # a query
    scanned: float | None  # rows a query, where the adapter tells
    upkeep_seconds: float  # of the updates since the last search, or of the fresh build
    faults: Faults

    @property
    def qps(self) -> float:
        return 1000 / self.milliseconds.overall.estimate.value


class Reading(Frozen, frozen=True):
    step: int
    live: int
    aged: Side
    fresh: Side
    recall_change: Breakdown  # aged less fresh
    cost_change: Breakdown  # aged over fresh
    cost_ratio: Estimate  # the same, with the range of the rounds


@dataclass(frozen=True)
class ChurnStudy:
    corpus: Corpus
    task: Task
    algorithm: str
    schedule: str
    readings: list[Reading]
    decays: list[Decay]  # of `recall_change` and `cost_change`
    failures: list[Failure]

    @property
    def metric(self) -> str:
        return f"recall@{self.task.k}"

    @property
    def deleted_returned(self) -> int:
        return sum(reading.aged.faults.leaked for reading in self.readings)


def churn_json(study: ChurnStudy) -> dict[str, Any]:
    def side(own: Side) -> dict[str, Any]:
        return {
            "metrics": {study.metric: own.recall.overall.estimate},
            "qps": own.qps,
            "scanned": own.scanned,
            "upkeep_seconds": own.upkeep_seconds,
            "faults": own.faults,
            "slices": {split.name: split.slices for split in own.recall.splits},
            "milliseconds": {name: p.estimate for name, p in own.milliseconds.named().items()},
        }

    steps = [
        {
            "step": reading.step,
            "live": reading.live,
            "deleted_returned": reading.aged.faults.leaked,
            "recall_change": reading.recall_change.overall.estimate,
            "cost_ratio": reading.cost_ratio,
            "aged": side(reading.aged),
            "fresh": side(reading.fresh),
        }
        for reading in study.readings
    ]
    found = {
        "dataset": study.corpus.name,
        "algorithm": study.algorithm,
        "schedule": study.schedule,
        "k": study.task.k,
        "queries": study.task.queries,
        "alerts": _alerts(study),
        "decays": [
            msgspec.structs.asdict(decay)
            | {"onset": study.readings[decay.onset].step}
            | {"ended": decay.ended and study.readings[decay.ended].step}
            for decay in study.decays
        ],
        "deleted_returned": study.deleted_returned,
        "steps": steps,
        "failures": failures_json(study.failures),
    }
    return msgspec.to_builtins(found)


def churn_sections(study: ChurnStudy) -> list[Section]:
    """The whole history, and then the last step by its slices."""
    readings, metric = study.readings, study.metric
    section = Section(f"{study.algorithm} on {study.corpus.name}", alerts=_alerts(study))
    if not readings:
        return [section]
    calm = ["No decay against a fresh index was found."] * (len(readings) > 1 and not study.decays)
    history = replace(
        section,
        paragraphs=[
            *calm,
            f"{study.schedule}; {study.task.queries:,} queries, {study.corpus.metric}. Each step "
            "is scored against exact truth for its live rows. Intervals are 95%.",
        ],
        tables=[_history_table(study)],
        charts=[
            *_charts(readings, "recall", Axis(metric)),
            *_charts(readings, "cost", Axis("ms a query")),
            _ratio_chart(readings),
        ],
        notes=_fault_notes(readings),
    )
    last = readings[-1]
    if not last.recall_change.splits:
        return [history]
    words = f"Against the fresh index, {change_headline(last.recall_change, metric)}."
    return [history, Section(f"Step {last.step}", [words], tables=_slice_tables(last, metric))]


def _alerts(study: ChurnStudy) -> list[str]:
    moments = [f"step {reading.step}" for reading in study.readings]
    alerts = failure_alerts(study.failures)
    if study.deleted_returned:
        alerts.append(f"Deleted ids came back {study.deleted_returned:,} times, each a miss.")
    return alerts + [f"Against a fresh index, {decay_sentence(d, moments)}." for d in study.decays]


def _fault_notes(readings: list[Reading]) -> list[str]:
    counts = {
        FAULTS[kind]: sum(getattr(reading.aged.faults, kind) for reading in readings)
        for kind in ("missing", "invalid", "repeated", "surplus")
    }
    faults = ", ".join(f"{count:,} {words}" for words, count in counts.items() if count)
    return [f"over all steps, the aged index gave {faults}"] if faults else []


def _history_table(study: ChurnStudy) -> Table:
    def cells(reading: Reading) -> dict[str, str]:
        aged, fresh, ratio = reading.aged, reading.fresh, reading.cost_ratio
        scanned = [f"{side.scanned:,.0f}" for side in (aged, fresh) if side.scanned is not None]
        return {
            "step": str(reading.step),
            "live rows": f"{reading.live:,}",
            f"{study.metric}, aged": recall_cell(aged.recall),
            "fresh": recall_cell(fresh.recall),
            "QPS, aged / fresh": f"{aged.qps:,.0f} / {fresh.qps:,.0f}",
            "cost ratio (range)": formatted(ratio, ".2f"),
            **({"rows scanned": " / ".join(scanned)} if scanned else {}),
            "deleted ids": f"{aged.faults.leaked:,}",
        }

    rows = [cells(reading) for reading in study.readings]
    title = "The aged index beside a fresh one, on one core in alternating rounds"
    return Table(title, list(rows[0]), [list(row.values()) for row in rows])


def _slice_tables(last: Reading, metric: str) -> list[Table]:
    aged, fresh, costs = (
        last.aged.recall.named(),
        last.fresh.recall.named(),
        last.cost_change.named(),
    )
    return [
        Table(
            f"By {split.name}",
            [split.name, f"{metric}, aged", "fresh", "change", "cost ratio", "queries"],
            [
                [
                    part.label,
                    with_interval(aged[name].estimate),
                    with_interval(fresh[name].estimate),
                    signed(part.estimate),
                    f"{costs[name].estimate.value:.2f}",
                    f"{part.queries:,}",
                ]
                for part in split.slices
                for name in [f"{split.name}: {part.label}"]
            ],
        )
        for split in last.recall_change.splits
    ]


def _charts(readings: list[Reading], signal: Signal, y: Axis) -> list[Chart]:
    """Each curve of the aged index, with the fresh one's dashed in the same colour."""

    def figure(side: Side) -> Breakdown:
        return side.recall if signal == "recall" else side.milliseconds

    steps, charts = [reading.step for reading in readings], []
    fresh = [figure(reading.fresh) for reading in readings]
    fresh_slices = [{"": own.overall, **own.named()} for own in fresh]
    aged = [figure(reading.aged) for reading in readings]
    drawn = history_charts(aged, steps, Axis("step"), y, signal=signal)
    for chart, split in zip(drawn, [None, *fresh[-1].splits], strict=True):
        dashed = []
        for series in chart.series:
            name = f"{split.name}: {series.name}" if split else ""
            dots = [
                Dot(step, own[name].estimate.value, f"{series.name}, fresh")
                for step, own in zip(steps, fresh_slices, strict=True)
                if name in own
            ]
            dashed.append(Series(series.name, dots, "dashed"))
        subtitle = "; ".join(filter(None, ["dashed: freshly rebuilt", chart.subtitle]))
        charts.append(replace(chart, series=[*chart.series, *dashed], subtitle=subtitle))
    return charts


def _ratio_chart(readings: list[Reading]) -> Chart:
    dots = [
        Dot(reading.step, ratio.value, f"{ratio.value:.2f}x", (ratio.low, ratio.high))
        for reading in readings
        for ratio in [reading.cost_ratio]
    ]
    return Chart(
        "cost against a fresh index",
        Axis("step"),
        Axis("aged / fresh"),
        [Series("time a query", dots)],
        subtitle="only this compares across steps; bars: the range of the rounds",
    )
