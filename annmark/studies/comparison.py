"""Judge B against A at one recall level."""

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from annmark.measure.bench import IndexGoneError
from annmark.measure.trial import Entry
from annmark.metrics.intervals import paired_difference
from annmark.metrics.ratios import jointly, over_builds, widened
from annmark.metrics.slices import Breakdown
from annmark.metrics.slicing import Slicing
from annmark.model import Estimate
from annmark.report.comparison import Bands, Recall, Row, Side, Speed
from annmark.studies.matched import Standing

AS_GIVEN = 0.0  # the level of two single settings, which leave nothing to match


def judge_row(
    a: Standing, b: Standing, alike: bool, levels: int, bands: Bands, slicing: Slicing
) -> Row:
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
    flags = sorted(a.flags | b.flags)
    slices = slice_changes(slicing, side_b.hits, side_a.hits, alike) if slicing.groups else None
    return Row(level, side_a, side_b, ratio, difference, speed, recall, flags, slices)


def slice_changes(slicing: Slicing, b: NDArray, a: NDArray, paired: bool) -> Breakdown:
    """From each build's hits. One build can lose a whole slice by luck, so builds widen each."""
    change = slicing.change(b.mean(axis=0), a.mean(axis=0))
    of_b, of_a = ([slicing.break_down(hits).parts() for hits in side] for side in (b, a))
    parts, together = [], jointly(len(change.parts()))
    for place, part in enumerate(change.parts()):
        after, before = (np.array([own[place].estimate.value for own in s]) for s in (of_b, of_a))
        estimate = widened(part.estimate, _across_builds(after, before, paired, jointly(1)))
        joint = widened(part.joint, _across_builds(after, before, paired, together))
        parts.append(replace(part, estimate=estimate, joint=joint))
    return change.with_parts(parts)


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
