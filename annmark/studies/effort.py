"""Choose search settings for one build: walk from cheap to dear, then aim at the goals."""

import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from annmark.catalog.parameters import Space
from annmark.digest import digest
from annmark.measure.trial import Entry
from annmark.metrics.fronts import fastest_at, front, reaches
from annmark.model import Params

SATURATED = 0.998
RESOLUTION = 1.04  # of the effort knob, when aiming at a recall
WIDEST_GAP = 0.08  # in recall, between neighbouring points
STRAIGHT = 1.25  # a ratio of efforts
SMALLEST_PROGRESS, HEALTHY_PROGRESS = 0.03, 0.2
QPS_MARGINS = [1.13**n for n in range(-2, 3)]  # a single pass may be off by a quarter, either way


def progress(recall: float) -> float:
    """Recall on a scale where it grows about evenly with the logarithm of effort."""
    return -math.log(1.001 - recall)


@dataclass
class Walk:
    """The first free knob is the effort knob; any others trade against it."""

    probe: Callable[[Params], Entry | None]
    space: Space
    seen: dict[str, Entry | None] = field(default_factory=dict)

    @property
    def effort(self) -> str:
        return next(iter(self.space.free))

    @property
    def entries(self) -> list[Entry]:
        return [entry for entry in self.seen.values() if entry]

    def at(self, search: Params) -> Entry | None:
        key = digest(search)
        if key not in self.seen:
            self.seen[key] = self.probe(search)
        return self.seen[key]

    def nearest(self, search: Params) -> Params:
        """Another build's setting, within this one's ranges."""
        free = self.space.free
        return self.space.values | {n: min(r.high, max(r.low, search[n])) for n, r in free.items()}

    def climb(
        self, goal: float = SATURATED, slowest: float = 0, start: Params | None = None
    ) -> list[Entry]:
        """From the cheapest setting, turn whichever knob buys the most recall for its time."""
        free = self.space.free
        here = self.at(self.nearest(start or dict.fromkeys(free, 0)))
        path, stalls, gain = list[Entry](), 0, 0.0
        while here:
            path.append(here)
            if reaches(here.recall.value, goal) or stalls == 3 or here.qps < slowest:
                break
            step = self._step(here, healthy=max(gain, HEALTHY_PROGRESS))
            gain = _gain(here, step) if step else 0
            # Low recall can rise slowly at first, so only a flat stretch higher up is saturation.
            flat = here.recall.value > 0.5 and gain < SMALLEST_PROGRESS
            here, stalls = step, stalls + 1 if flat else 0
        return path

    def fill(self, path: list[Entry]) -> list[Entry]:
        """Points halfway, where the curve bends too far between two."""
        halves = [
            self.at(_between(low.search, high.search, self.space.free, 0.5))
            for low, high in itertools.pairwise(path)
            if high.recall.value - low.recall.value > WIDEST_GAP and high.recall.value > 0.7
        ]
        return [entry for entry in halves if entry]

    def aim(self, level: float) -> Entry | None:
        """The fastest setting that just reaches a recall."""
        start = fastest_at(self.entries, level)
        if not self.space.free:
            return start
        best = start and self.least_effort(start.search, level)
        for name, span in list(self.space.free.items())[1:]:
            for turn in (span.down, span.up):
                while best and (value := turn(best.search[name])) != best.search[name]:
                    turned = self.at(best.search | {name: value})
                    if not turned or (turn == span.up and _gain(best, turned) < SMALLEST_PROGRESS):
                        break
                    rival = self.least_effort(turned.search, level, best.qps)
                    if not rival or rival.qps <= best.qps:
                        break
                    best = rival
        return best

    def least_effort(self, start: Params, level: float, to_beat: float = 0) -> Entry | None:
        """Turn the effort knob alone until it brackets the level closely."""
        name, span = self.effort, self.space.free[self.effort]
        value, strides = start[name], (1.1**2**n for n in itertools.count())

        def stride(entry: Entry) -> float:
            gap = abs(progress(entry.recall.value) - progress(level))
            return max(next(strides), min(math.exp(gap), 2))

        while self.at(start | {name: value}):
            line = [e for e in self.entries if e.search | {name: 0} == start | {name: 0}]
            line.sort(key=lambda entry: entry.search[name])
            above = next((e for e in line if reaches(e.recall.value, level)), None)
            cheaper = [e for e in line if not above or e.search[name] < above.search[name]]
            below = cheaper[-1] if cheaper else None
            if above and below:
                low, high = below.search[name], above.search[name]
                share = (progress(level) - progress(below.recall.value)) / _gain(below, above)
                # Over a short stretch the curve is straight, unless it has levelled off.
                known = share if high <= low * STRAIGHT and share < 1 else 0
                if high - low == 1 or (high / low) ** (1 - known) <= RESOLUTION:
                    return above
                guess = low * (high / low) ** min(max(share, 0.1), 0.85) * RESOLUTION**0.4
                value = min(max(math.ceil(guess), low + 1), high - 1)
            elif above:
                if above.search[name] <= span.low:
                    return above
                value = max(span.low, int(above.search[name] / stride(above)))
            else:
                if line[-1].search[name] >= span.high or line[-1].qps < to_beat:
                    return None
                value = min(span.high, math.ceil(line[-1].search[name] * stride(line[-1])))
        return None

    def _step(self, here: Entry, healthy: float) -> Entry | None:
        """Effort gains more with each turn until another knob holds it back. Then all are tried."""
        steps = []
        for name, span in self.space.free.items():
            value = span.up(here.search[name])
            if value > here.search[name] and (step := self.at(here.search | {name: value})):
                if name == self.effort and _gain(here, step) >= healthy:
                    return step
                steps.append(step)
        return max(steps, key=lambda step: _worth(here, step), default=None)


def near_qps(entries: Iterable[Entry], space: Space, target: float) -> list[Params]:
    """Settings close together around a throughput, so that one will just hold it."""
    found = []
    for fast, slow in itertools.pairwise(front(entries)):
        for qps in (target * margin for margin in QPS_MARGINS):
            if fast.qps > qps > slow.qps:
                share = math.log(fast.qps / qps) / math.log(fast.qps / slow.qps)
                found.append(_between(fast.search, slow.search, space.free, share))
    return found


def _between(low: Params, high: Params, knobs: Iterable[str], share: float) -> Params:
    return low | {name: round(low[name] * (high[name] / low[name]) ** share) for name in knobs}


def _gain(before: Entry, after: Entry) -> float:
    return progress(after.recall.value) - progress(before.recall.value)


def _worth(before: Entry, after: Entry) -> float:
    return _gain(before, after) / max(math.log(before.qps / after.qps), 0.1)
