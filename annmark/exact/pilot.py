"""A look at a sample before the search. What it decides changes the speed, never the answer."""

import math

import numpy as np
from numpy.typing import NDArray

from annmark.exact.arithmetic import gather, paired
from annmark.exact.space import Space
from annmark.model import Metric

MOST_ROWS = 1 << 14
MOST_VALUES = 1 << 23


class Pilot:
    def __init__(
        self, base: NDArray, rows: NDArray | range, metric: Metric, k: int, always_centre: bool
    ) -> None:
        self.k, self.total = k, len(rows)
        most = max(1, min(MOST_ROWS, MOST_VALUES // base.shape[1]))
        size = min(max(len(rows) // 32, 256), most, len(rows))
        places = np.random.default_rng(0).choice(len(rows), size, replace=False)
        self.sample = gather(base, places if isinstance(rows, range) else rows[places])
        self.space = Space(self.sample[: max(64, size // 64)], metric, always_centre)
        self.points = self.space.rows(self.sample)

    def reach(self, queries: NDArray) -> NDArray:
        """For each query, a distance that very likely holds its `k` nearest rows."""
        expected = self.k * len(self.sample) / self.total
        return self.distance_at(queries, min(self.k, math.ceil(expected + 4 * expected**0.5 + 2)))

    def distance_at(self, queries: NDArray, rank: int) -> NDArray:
        """About the distance to each query's `rank`-th nearest row of the sample."""
        if rank > len(self.sample):
            return np.full(len(queries), np.inf)
        vectors = self.space.queries(queries).vectors
        # Only the best of each group of rows is ranked, which errs on the far side.
        depth = max(1, min(32, len(self.sample) // (16 * rank)))
        groups = len(self.sample) // depth
        rows = self.points.vectors[: depth * groups]
        bias = self.points.bias[: depth * groups].astype(np.float32)
        chosen = []
        for start in range(0, len(queries), 128):
            scores = vectors[start : start + 128] @ rows.T
            scores = np.subtract(bias, scores, out=scores).reshape(-1, depth, groups)
            group = np.argpartition(scores.min(axis=1), rank - 1, axis=1)[:, rank - 1]
            chosen.append(scores[np.arange(len(group)), :, group].argmin(axis=1) * groups + group)
        owners = np.arange(len(queries))
        return paired(self.sample, np.concatenate(chosen), queries, owners, self.space.metric)
