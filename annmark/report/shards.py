"""A study of shards, as JSON and as sections of a page."""

from dataclasses import dataclass, replace
from typing import Any

import msgspec

from annmark.metrics.losses import CAUSES
from annmark.metrics.slices import Breakdown
from annmark.model import Corpus, Estimate, Failure, Frozen, Params, Task, Timing, label
from annmark.report.charts import Axis, Chart, Series
from annmark.report.page import Section, Table
from annmark.report.rows import failures_json
from annmark.report.slices import (
    estimate_dot,
    headline,
    recall_cell,
    skew_notes,
    slice_section,
    with_interval,
)
from annmark.report.wording import failure_alerts, formatted


class Replay(Frozen, frozen=True):
    """How each shard was asked again, for the merge debt."""

    depth: int
    search: Params | None  # None for exactly


class Arm(Frozen, frozen=True):
    """One layout under one route, local k and search setting."""

    layout: str
    route: str
    local_k: int
    search: Params
    shards: int
    shards_probed: float  # by the mean query
    rows_probed: float  # the share of the corpus in those shards
    recall: Breakdown
    losses: dict[str, Breakdown]  # with the recall, they add up to 1 in every slice
    merge_debt: Estimate
    merge_debt_probed: Estimate  # from replaying only the shards that a query had probed
    timing: Timing | None = None

    @property
    def name(self) -> str:
        return label(f"{self.layout}, {self.route}, local k {self.local_k}", self.search)


@dataclass(frozen=True)
class ShardStudy:
    corpus: Corpus
    task: Task
    algorithm: str
    strata: str
    replay: Replay
    arms: list[Arm]
    failures: list[Failure]
    notes: list[str]

    @property
    def metric(self) -> str:
        return f"recall@{self.task.k}"


def shards_json(study: ShardStudy) -> dict[str, Any]:
    def described(arm: Arm) -> dict[str, Any]:
        lost = {cause: own.named() for cause, own in arm.losses.items()}
        fields = msgspec.structs.asdict(arm)
        del fields["recall"], fields["timing"]
        return fields | {
            "summary": headline(arm.recall, study.metric),
            "metrics": {study.metric: arm.recall.overall.estimate},
            "losses": {cause: own.overall.estimate for cause, own in arm.losses.items()},
            "qps": arm.timing and arm.timing.qps,
            "latency_ms": arm.timing and arm.timing.latency,
            "flags": arm.timing.flags if arm.timing else [],
            "slices": {
                split.name: [
                    msgspec.structs.asdict(part)
                    | {"losses": {c: lost[c][f"{split.name}: {part.label}"].estimate for c in lost}}
                    for part in split.slices
                ]
                for split in arm.recall.splits
            },
        }

    found = {
        "dataset": study.corpus.name,
        "algorithm": study.algorithm,
        "k": study.task.k,
        "queries": study.task.queries,
        "strata": study.strata or None,
        "replay": study.replay,
        "arms": [described(arm) for arm in study.arms],
        "failures": failures_json(study.failures),
        "notes": _notes(study),
    }
    return msgspec.to_builtins(found)


def shards_sections(study: ShardStudy) -> list[Section]:
    """The arms side by side, and then each by its slices."""
    corpus, replay = study.corpus, study.replay
    how = (
        "exactly"
        if replay.search is None
        else label("with", replay.search or {"effort": "default"})
    )
    overview = Section(
        f"{study.algorithm} in shards on {corpus.name}",
        paragraphs=[
            f"{study.task.queries:,} queries, {corpus.rows:,} rows, {corpus.metric}"
            f"{f'; weighted to {study.strata}' * bool(study.strata)}. Intervals are 95%.",
            "Merge debt is the share of queries whose top k changes when each shard is replayed "
            f"alone, to depth {replay.depth} and {how}, and what it left out is put back.",
        ],
        alerts=failure_alerts(study.failures),
        tables=[_cost_table(study), _loss_table(study)] if study.arms else [],
        charts=_charts(study) if study.arms else [],
        notes=_notes(study),
    )
    return [overview, *(_arm_section(arm, study.metric) for arm in study.arms)]


def _cost_table(study: ShardStudy) -> Table:
    def speed(timing: Timing | None) -> list[str]:
        if not (timing and timing.latency):
            return ["not timed", ""]
        return [
            formatted(timing.qps, ",.0f"),
            f"{timing.latency.p99:.3f}",
        ]

    header = ["", study.metric, "shards probed", "their rows", "QPS, median (range)", "p99 ms"]
    rows = [
        [
            arm.name,
            recall_cell(arm.recall),
            f"{arm.shards_probed:.3g} of {arm.shards}",
            f"{arm.rows_probed:.0%}",
            *speed(arm.timing),
        ]
        for arm in study.arms
    ]
    return Table("Recall and cost; one core probes the shards in turn and merges", header, rows)


def _loss_table(study: ShardStudy) -> Table:
    header = ["", "lost", *CAUSES.values(), "merge debt", "in probed shards"]
    rows = [
        [
            arm.name,
            f"{1 - arm.recall.overall.estimate.value:.3f}",
            *(f"{arm.losses[cause].overall.estimate.value:.3f}" for cause in CAUSES),
            with_interval(arm.merge_debt),
            with_interval(arm.merge_debt_probed),
        ]
        for arm in study.arms
    ]
    return Table("Where the true neighbours are lost", header, rows)


def _charts(study: ShardStudy) -> list[Chart]:
    """Recall against cost, and the arms side by side in each split that they share."""
    arms, y = study.arms, Axis(study.metric)

    def against(x: Axis, values: list[float | None]) -> Chart:
        series = [
            Series(arm.name, [estimate_dot(value, arm.recall.overall, arm.name)], "markers")
            for arm, value in zip(arms, values, strict=True)
            if value is not None
        ]
        return Chart(f"{study.metric} against {x.title}", x, y, series)

    charts = [
        against(Axis("shards probed"), [arm.shards_probed for arm in arms]),
        against(Axis("QPS"), [arm.timing.qps.value if arm.timing else None for arm in arms]),
    ]
    for number, split in enumerate(arms[0].recall.splits[1:], 1):
        series = [
            Series(arm.name, [estimate_dot(p.label, p, arm.name) for p in own.slices])
            for arm in arms
            for own in [arm.recall.splits[number]]
        ]
        charts.append(Chart(f"{study.metric} by {split.name}", Axis(split.name), y, series))
    return [chart for chart in charts if chart.series]


def _arm_section(arm: Arm, metric: str) -> Section:
    section, tables = slice_section(arm.recall, metric, arm.name), []
    for number, table in enumerate(section.tables):
        columns = [arm.losses[cause].splits[number].slices for cause in CAUSES]
        rows = [
            [*row, *(f"{part.estimate.value:.3f}" for part in lost)]
            for row, *lost in zip(table.rows, *columns, strict=True)
        ]
        tables.append(Table(table.title, [*table.header, *CAUSES.values()], rows))
    return replace(section, tables=tables, charts=section.charts[:1], notes=())


def _notes(study: ShardStudy) -> list[str]:
    notes = list(study.notes)
    for arm in study.arms:
        if not arm.timing:
            notes.append(f"{arm.name} was not timed: its index did not stay beside the others")
        elif arm.timing.flags:
            notes.append(f"the speed of {arm.name} is flagged: {', '.join(arm.timing.flags)}")
        notes += [] if study.strata else skew_notes(arm.recall)
    return list(dict.fromkeys(notes))
