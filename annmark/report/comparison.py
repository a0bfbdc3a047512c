"""What a comparison found, as data, as JSON and in words."""

from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec
from numpy.typing import NDArray

from annmark.metrics.slices import Breakdown
from annmark.model import Conditions, Estimate, Failure, Mode, Params, Workload, label
from annmark.report.page import Highlight, Section, Table
from annmark.report.rows import failures_json
from annmark.report.slices import change_headline, change_tables
from annmark.report.tables import NOT_REACHED
from annmark.report.wording import FLAGS, failure_alerts, formatted, speed

WIDE = 1.1  # an interval that reaches this far from 1 could hide a change that matters

Speed = Literal["faster", "slower", "no difference", "inconclusive"]
Recall = Literal["higher", "lower", "no difference", "matched"]


@dataclass(frozen=True)
class Bands:
    """A difference counts only if its whole interval lies outside its band."""

    speed: float = 0.02
    recall: float = 0.002


@dataclass(frozen=True)
class Side:
    algorithm: str
    build: Params
    searches: list[Params]  # for each build, the setting that `recall` and `hits` belong to
    reached: int  # how many of the builds reach the level
    recall: float
    qps: Estimate | None
    hits: NDArray = field(repr=False)  # builds x queries x k


@dataclass(frozen=True)
class Row:
    """B against A at one recall level, or at the settings as given where `level` is None."""

    level: float | None
    a: Side
    b: Side
    qps_ratio: Estimate | None
    recall_difference: Estimate
    speed: Speed
    recall: Recall
    flags: list[str]
    slices: Breakdown | None = None  # paired changes in recall


@dataclass(frozen=True)
class Comparison:
    a: str
    b: str
    workload: Workload = field(repr=False)
    conditions: Conditions
    mode: Mode
    builds: int
    bands: Bands
    rows: list[Row]
    failures: list[Failure]

    @property
    def verdict(self) -> Speed:
        """A loss at any level outweighs gains at others."""
        found = set() if self.failures else {row.speed for row in self.rows}
        ranked: tuple[Speed, ...] = ("slower", "faster", "no difference")
        return next((verdict for verdict in ranked if verdict in found), "inconclusive")

    @property
    def regression(self) -> bool:
        return any(row.speed == "slower" or row.recall == "lower" for row in self.rows)

    @property
    def passed(self) -> bool:
        return not self.regression and self.verdict != "inconclusive"

    @property
    def notes(self) -> list[str]:
        flags = sorted({flag for row in self.rows for flag in row.flags} - {"noisy"})
        notes = [FLAGS.get(flag, flag) for flag in flags]
        ties = [r.qps_ratio for r in self.rows if r.qps_ratio and r.speed == "no difference"]
        if (reach := max((max(tie.high, 1 / tie.low) for tie in ties), default=1)) > WIDE:
            notes.append(
                f"noise could hide a change of up to {reach - 1:.0%}; stop other work, or raise "
                "--builds and --rounds"
            )
        if any(row.level is None for row in self.rows):
            notes.append("each side has one setting, so the speeds are not at matched recall")
        if not self.rows and not self.failures:
            notes.append("an index was lost before it could be timed")
        return notes

    def to_json(self) -> dict[str, Any]:
        def without_hits(row: Row) -> dict[str, Any]:
            sides = {name: vars(getattr(row, name)).copy() for name in "ab"}
            for side in sides.values():
                del side["hits"]
            splits = row.slices.splits if row.slices else ()
            return vars(row) | sides | {"slices": {split.name: split.slices for split in splits}}

        found = {
            "verdict": self.verdict,
            "regression": self.regression,
            "dataset": self.workload.dataset.corpus.name,
            "k": self.workload.task.k,
            "queries": self.workload.task.queries,
            "levels": [without_hits(row) for row in self.rows],
            "notes": self.notes,
            "failures": failures_json(self.failures),
        }
        shown = ("a", "b", "mode", "builds", "bands", "conditions")
        return msgspec.to_builtins(found | {name: getattr(self, name) for name in shown})


def comparison_sections(found: Comparison) -> list[Section]:
    """The levels, the slices of each, and last the verdict."""
    task, corpus = found.workload.task, found.workload.dataset.corpus
    recall = f"recall@{task.k}"
    levels = Section(
        f"{corpus.name}, {task.queries:,} queries, {found.mode}, {found.builds} builds a side",
        [f"A: {found.a}", f"B: {found.b}"],
        failure_alerts(found.failures),
        tables=[_sides(found.rows, recall), _changes(found.rows, recall)] if found.rows else [],
    )
    slices = [
        Section(
            "Slices" if row.level is None else f"Slices at level {_level(row)}",
            [f"{change_headline(row.slices, recall)}."],
            tables=change_tables(row.slices, recall),
        )
        for row in found.rows
        if row.slices
    ]
    band = f" beyond {100 * found.bands.speed:g}%" * (found.verdict == "no difference")
    lost = ", with lower recall" * any(row.recall == "lower" for row in found.rows)
    verdict = Highlight(
        "Verdict", f"{found.verdict}{band}{lost}{': a regression' * found.regression}"
    )
    return [levels, *slices, Section("", highlights=[verdict], notes=found.notes)]


def _sides(rows: list[Row], recall: str) -> Table:
    cells = [
        [
            f"{_level(row)} {name}",
            speed(side.qps.value) if side.qps else NOT_REACHED,
            f"{side.recall:.4f}",
            label(side.algorithm, side.build, side.searches[0]),
        ]
        for row in rows
        for name, side in (("A", row.a), ("B", row.b))
    ]
    header = ["level", "QPS at the level", f"{recall} of the setting", "setting (first build)"]
    return Table("Measured", header, cells)


def _changes(rows: list[Row], recall: str) -> Table:
    cells = [
        [
            _level(row),
            formatted(row.qps_ratio, ".3f") if row.qps_ratio else "",
            row.speed,
            formatted(row.recall_difference, "+.4f"),
            row.recall,
        ]
        for row in rows
    ]
    header = ["level", "QPS, B / A", "speed", f"{recall}, B - A", "recall"]
    return Table("B against A, with 95% intervals that hold at all levels at once", header, cells)


def _level(row: Row) -> str:
    return "as given" if row.level is None else f"{row.level:.4g}"
