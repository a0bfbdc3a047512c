"""The best rows so far for a block of queries, and the candidates that wait to be measured."""

from threading import Lock

import numpy as np
from numpy.typing import NDArray

from annmark.exact.arithmetic import paired
from annmark.exact.screens import Candidates
from annmark.exact.space import Space

NO_ROW = np.iinfo(np.int64).max
WAITING_PER_QUERY = 2048


class Shortlist:
    """Finds each query's `k` nearest among the rows within its `reach`. Threads may share it."""

    def __init__(self, base: NDArray, queries: NDArray, space: Space, k: int, reach: NDArray):
        self.base, self.queries, self.space, self.k = base, queries, space, k
        self.ids = np.full((len(queries), k), NO_ROW)
        self.distances = np.full((len(queries), k), np.inf)
        self.limits = space.cost(reach)
        self._waiting: list[Candidates] = []
        self._counts = np.zeros(len(queries), np.intp)
        self._lock = Lock()

    def add(self, rows: NDArray, owners: NDArray, bounds: NDArray) -> None:
        with self._lock:
            self._waiting.append(Candidates(rows, owners.astype(np.uint16), bounds))
            self._counts += np.bincount(owners, minlength=len(self.queries))
            crowded = self._counts.sum() > (WAITING_PER_QUERY + self.k) * len(self.queries)
            if crowded or self._counts.max() > 4 * (WAITING_PER_QUERY + self.k):
                self.settle()

    def settle(self) -> None:
        """Measures the likeliest candidates, then those that the tighter limits still admit."""
        if not self._counts.any():
            return
        waiting = Candidates(*map(np.concatenate, zip(*self._waiting, strict=True)))
        waiting = waiting.where(np.argsort(waiting.owners, kind="stable"))
        counts = self._counts
        self._waiting, self._counts = [], np.zeros_like(counts)

        bounds = _table(counts, waiting.bounds, np.inf)
        rank = min(self.k + self.k // 4, bounds.shape[1] - 1)
        bounds.partition(rank, axis=1)
        cut = np.repeat(np.minimum(bounds[:, rank], self.limits), counts)
        likely = waiting.bounds <= cut
        ids, distances = self._measured(waiting.where(np.flatnonzero(likely)))
        distances = np.hstack([self.distances, distances])
        self._tighten(np.partition(distances, self.k - 1, axis=1)[:, self.k - 1])

        possible = ~likely & (waiting.bounds <= np.repeat(self.limits, counts))
        more_ids, more_distances = self._measured(waiting.where(np.flatnonzero(possible)))
        self._keep_best(
            np.hstack([self.ids, ids, more_ids]), np.hstack([distances, more_distances])
        )

    def _measured(self, pairs: Candidates) -> tuple[NDArray, NDArray]:
        found = paired(self.base, pairs.rows, self.queries, pairs.owners, self.space.metric)
        counts = np.bincount(pairs.owners, minlength=len(self.queries))
        return _table(counts, pairs.rows, NO_ROW), _table(counts, found, np.inf)

    def _keep_best(self, ids: NDArray, distances: NDArray) -> None:
        last = np.partition(distances, self.k - 1, axis=1)[:, self.k - 1]
        kept = ~(distances > last[:, None])
        counts = kept.sum(axis=1)
        ids, distances = _table(counts, ids[kept], NO_ROW), _table(counts, distances[kept], np.inf)
        order = np.lexsort((ids, distances))[:, : self.k]
        self.ids = np.take_along_axis(ids, order, axis=1)
        self.distances = np.take_along_axis(distances, order, axis=1)
        self._tighten(last)

    def _tighten(self, reach: NDArray) -> None:
        np.fmin(self.limits, self.space.cost(reach), out=self.limits)


def _table(counts: NDArray, values: NDArray, filler: float) -> NDArray:
    """Values that are grouped by query, as one padded line per query."""
    table = np.full((len(counts), counts.max()), filler, values.dtype)
    table[np.arange(table.shape[1]) < counts[:, None]] = values
    return table
