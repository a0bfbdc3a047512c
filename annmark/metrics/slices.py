"""What a mean hides: a hit matrix, split by groups of queries or of their true neighbours.

Every query counts once, and shares that among its true neighbours. The query, not the neighbour,
is the unit of each interval, because one query's neighbours are found or lost together.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from annmark.metrics.intervals import weighted_mean
from annmark.model import Estimate, Frozen

ALPHA = 0.05
FEW_POINTS = 0.03
SKEW_RATIO, SKEW_POINTS = 1.5, 0.05


@dataclass(frozen=True)
class Groups:
    """Which slices each query, or each true neighbour, lies in: any number of them."""

    name: str
    labels: tuple[str, ...]
    shape: tuple[int, int]  # (queries, 1) for groups of queries, (queries, k) for neighbours
    cells: NDArray  # flat places in `shape`
    codes: NDArray  # the number of a label, for each of `cells`
    corpus: NDArray | None = None  # each label's share of the corpus

    @classmethod
    def of(
        cls, name: str, labels: Sequence[str], codes: NDArray, corpus: NDArray | None = None
    ) -> "Groups":
        """From a label's number for each query (n,) or true neighbour (n, k); -1 for none."""
        grid = np.reshape(codes, (len(codes), -1))
        cells = np.flatnonzero(grid >= 0)
        shape = (grid.shape[0], grid.shape[1])
        return cls(name, tuple(labels), shape, cells, grid.ravel()[cells], corpus)

    def take(self, queries: NDArray) -> "Groups":
        """Of some of the queries, whose numbers rise."""
        width = self.shape[1]
        query, place = np.divmod(self.cells, width)
        kept = np.isin(query, queries)
        cells = np.searchsorted(queries, query[kept]) * width + place[kept]
        shape = (len(queries), width)
        return Groups(self.name, self.labels, shape, cells, self.codes[kept], self.corpus)

    def sums(self, values: NDArray) -> NDArray:
        """Values of shape (queries, k), added up for each slice and query."""
        queries, width = self.shape
        spread = values.sum(axis=1) if width == 1 else values.ravel()
        keys = self.codes.astype(np.int64) * queries + self.cells // width
        sums = np.bincount(keys, spread[self.cells], len(self.labels) * queries)
        return sums.reshape(-1, queries)


class Slice(Frozen, frozen=True):
    label: str
    queries: int  # with a true neighbour in it
    neighbours: int
    share: float  # of the whole mean's weight
    estimate: Estimate
    joint: Estimate  # widened so that all slices and the mean are covered at once
    corpus_share: float | None = None
    skewed: bool = False  # its share is credibly far from its share of the corpus


class Spread(Frozen, frozen=True):
    """The two slices farthest apart, among those that credibly differ."""

    worst: Slice
    best: Slice

    @property
    def width(self) -> float:
        return self.best.estimate.value - self.worst.estimate.value


class Split(Frozen, frozen=True):
    name: str
    slices: tuple[Slice, ...]  # without the empty ones
    spread: Spread | None = None


class Breakdown(Frozen, frozen=True):
    overall: Slice
    splits: tuple[Split, ...] = ()

    def named(self) -> dict[str, Slice]:
        """Every slice, under a name such as `language: de`."""
        return {f"{s.name}: {part.label}": part for s in self.splits for part in s.slices}

    def parts(self) -> list[Slice]:
        """The mean, and then every slice."""
        return [self.overall, *(part for split in self.splits for part in split.slices)]

    def with_parts(self, parts: Sequence[Slice]) -> "Breakdown":
        """The same splits with other figures, given in the order of `parts()`."""
        rest = iter(parts[1:])
        splits = (_split(s.name, islice(rest, len(s.slices))) for s in self.splits)
        return Breakdown(parts[0], tuple(splits))

    def widest(self) -> tuple[str, Spread] | None:
        """The split whose slices differ most; None where the mean may stand alone."""
        spreads = [(split.name, split.spread) for split in self.splits if split.spread]
        return max(spreads, key=lambda pair: pair[1].width, default=None)


def break_down(
    hits: NDArray,
    groups: Sequence[Groups] = (),
    *,
    wanted: NDArray | None = None,
    weights: NDArray | None = None,
    alpha: float = ALPHA,
) -> Breakdown:
    """The mean and its slices, from a hit matrix or one score between 0 and 1 for each query.

    `wanted` counts each query's true neighbours, where some have fewer than k. `weights` come
    from `annmark.metrics.strata`. `alpha` is the risk that some `joint` interval fails.
    """
    return _break_down(np.asarray(hits, np.float64), groups, wanted, weights, (0, 1), alpha)


def break_down_change(
    after: NDArray,
    before: NDArray,
    groups: Sequence[Groups] = (),
    *,
    wanted: NDArray | None = None,
    weights: NDArray | None = None,
) -> Breakdown:
    """`after - before`, paired by query. A slice has moved if its `joint` interval excludes 0."""
    return _break_down(np.asarray(after, np.float64) - before, groups, wanted, weights, (-1, 1))


def _break_down(
    values: NDArray,
    groups: Sequence[Groups],
    wanted: NDArray | None,
    weights: NDArray | None,
    bounds: tuple[int, int],
    alpha: float = ALPHA,
) -> Breakdown:
    values = values.reshape(len(values), -1)
    queries, k = values.shape
    real = np.arange(k) < (np.full(queries, k) if wanted is None else wanted)[:, None]
    weight = np.ones(queries) if weights is None else weights
    real &= weight[:, None] > 0
    floor, span = bounds[0], bounds[1] - bounds[0]
    scores, whole = real * (values - floor) / span, real.sum(axis=1)
    tallies = [(own.sums(scores), own.sums(real)) for own in groups]
    together = 1 - alpha / (1 + sum(int(sizes.any(axis=1).sum()) for _, sizes in tallies))
    per_neighbour, total = weight / np.maximum(whole, 1), weight[whole > 0].sum()

    def describe(label: str, found: NDArray, sizes: NDArray) -> Slice:
        inside = np.flatnonzero(sizes)
        shares, own = found[inside] / sizes[inside], (sizes * per_neighbour)[inside]
        alone, joint = (
            Estimate(*(floor + span * end for end in (mean.value, mean.low, mean.high)))
            for level in (1 - ALPHA, together)
            for mean in [weighted_mean(shares, own, weight[inside].max(), level)]
        )
        return Slice(label, len(inside), int(sizes.sum()), float(own.sum() / total), alone, joint)

    def slices(own: Groups, found: NDArray, sizes: NDArray) -> Iterator[Slice]:
        for code in np.flatnonzero(sizes.any(axis=1)):
            part = describe(own.labels[code], found[code], sizes[code])
            if own.corpus is not None:
                inside = sizes[code] / np.maximum(whole, 1)
                met = weighted_mean(inside, weight * (whole > 0), weight.max(), together)
                due = float(own.corpus[code])
                part = replace(part, corpus_share=due, skewed=_is_skewed(met, due))
            yield part

    splits = (_split(own.name, slices(own, *t)) for own, t in zip(groups, tallies, strict=True))
    return Breakdown(describe("all", scores.sum(axis=1), whole), tuple(splits))


def _split(name: str, parts: Iterable[Slice]) -> Split:
    slices = tuple(parts)
    apart = (Spread(a, b) for a in slices for b in slices if a.joint.high < b.joint.low)
    widest = max(apart, key=lambda spread: spread.width, default=None)
    return Split(name, slices, widest if widest and widest.width > FEW_POINTS else None)


def _is_skewed(met: Estimate, due: float) -> bool:
    small, large = sorted([met.value, due])
    far = large - small > SKEW_POINTS and large > SKEW_RATIO * small
    return far and not met.low <= due <= met.high
