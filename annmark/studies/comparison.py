"""What a comparison found, and its verdict."""

from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from annmark.measure.bench import IndexGoneError
from annmark.measure.trial import Entry
from annmark.metrics.intervals import paired_difference
from annmark.metrics.ratios import jointly, over_builds, widened
from annmark.metrics.slices import Breakdown
from annmark.model import Conditions, Estimate, Failure, Mode, Params, Workload
from annmark.report.wording import FLAGS
from annmark.studies.matched import Standing

AS_GIVEN = 0.0  # the level of two single settings, which leave nothing to match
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
        }
        shown = ("a", "b", "mode", "builds", "bands", "conditions", "failures")
        return msgspec.to_builtins(found | {name: getattr(self, name) for name in shown})


def judge_row(a: Standing, b: Standing, alike: bool, levels: int, bands: Bands) -> Row:
    """Sides that are `alike` differ in pins at most, so B also answers with A's very settings."""
    confidence, first, second = jointly(levels), a.nearest, b.nearest
    if alike:
        pairs = zip(first, second, strict=True)
        second = [_same_setting(theirs, own) for theirs, own in pairs]
    (side_a, recalls_a), (side_b, recalls_b) = _side(a, first), _side(b, second)
    difference = widened(
        paired_difference(recalls_b.mean(axis=0), recalls_a.mean(axis=0), confidence),
        _across_builds(recalls_b.mean(axis=1), recalls_a.mean(axis=1), alike, confidence),
    )
    recall: Recall = "no difference"
    if not alike and a.level != AS_GIVEN and all(a.reached + b.reached):
        recall = "matched"
    elif difference.high < -bands.recall:
        recall = "lower"
    elif difference.low > bands.recall:
        recall = "higher"
    ratio = b.over(a, confidence)
    level = None if a.level == AS_GIVEN else a.level
    speed = _speed(ratio, a, b, bands.speed)
    return Row(level, side_a, side_b, ratio, difference, speed, recall, sorted(a.flags | b.flags))


def _across_builds(b: NDArray, a: NDArray, paired: bool, confidence: float) -> Estimate:
    if paired:
        return over_builds((b - a).tolist(), (), confidence)
    return over_builds(b.tolist(), a.tolist(), confidence)


def _same_setting(model: Entry, own: Entry) -> Entry:
    if not (entry := own.trial.entry(own.workload, model.answers.setting)):
        raise IndexGoneError
    return entry


def _side(standing: Standing, entries: list[Entry]) -> tuple[Side, NDArray]:
    """With each build's recall on each query."""
    stored = [found for e in entries if (found := e.trial.bench.store.arrays(e.answers))]
    if len(stored) < len(entries):
        raise IndexGoneError
    recalls = np.array([found["hits"].sum(axis=1) / found["wanted"] for found in stored])
    side = Side(
        algorithm=standing.entrant.algorithm.curve,
        build=standing.entrant.params,
        searches=[entry.search for entry in entries],
        reached=sum(standing.reached),
        recall=float(recalls.mean()),
        qps=standing.qps,
        hits=np.array([found["hits"] for found in stored]),
    )
    return side, recalls


def _speed(ratio: Estimate | None, a: Standing, b: Standing, band: float) -> Speed:
    """A level that only one side reaches is that side's."""
    if ratio:
        slower, faster = ratio.high < 1 / (1 + band), ratio.low > 1 + band
        return "slower" if slower else "faster" if faster else "no difference"
    if all(a.reached) and not any(b.reached):
        return "slower"
    return "faster" if all(b.reached) and not any(a.reached) else "inconclusive"
