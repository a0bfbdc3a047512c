"""The best rows so far for a block of queries, and the candidates that wait to be measured."""

from collections.abc import Callable
from functools import partial
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from annmark.exact.arithmetic import paired
from annmark.exact.screens import Candidates
from annmark.exact.space import Space

NO_ROW = np.iinfo(np.int64).max
WAITING_PER_QUERY = 2048
TABLE_CELLS = 1 << 17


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
            if self._counts.sum() > (WAITING_PER_QUERY + self.k) * len(self.queries):
                for job in self.settling():
                    job()

    def settling(self) -> list[Callable[[], None]]:
        """Independent jobs that measure what waits, each for queries with like numbers of them."""
        if not self._counts.any():
            return []
        waiting = Candidates(*map(np.concatenate, zip(*self._waiting, strict=True)))
        crowded_first = np.argsort(-self._counts)[: np.count_nonzero(self._counts)]
        ranks = np.zeros(len(self.queries), np.uint16)
        ranks[crowded_first] = np.arange(len(crowded_first))
        order = np.argsort(ranks.take(waiting.owners), kind="stable")
        jobs: list[Callable[[], None]] = []
        while len(order):
            size = 1 + min(
                len(self.queries) // 2, TABLE_CELLS // (self._counts[crowded_first[0]] + self.k)
            )
            batch, crowded_first = crowded_first[:size], crowded_first[size:]
            chosen, order = np.split(order, [self._counts[batch].sum()])
            rows, bounds = waiting.rows.take(chosen), waiting.bounds.take(chosen)
            jobs.append(partial(self._settle, batch, self._counts[batch], rows, bounds))
        self._waiting, self._counts = [], np.zeros_like(self._counts)
        return jobs

    def _settle(self, batch: NDArray, counts: NDArray, rows: NDArray, bounds: NDArray) -> None:
        """Measures the likeliest candidates, then those that the tighter limits still admit."""
        queries, k = self.queries[batch], self.k
        owners = np.repeat(np.arange(len(batch)), counts)
        ids, distances = self.ids[batch], self.distances[batch]
        rank = min(k + k // 8, counts.max() - 1)
        cut = np.partition(_table(counts, bounds, np.inf), rank, axis=1)[:, rank]
        likely = bounds <= np.repeat(cut, counts)
        for turn in (likely, ~likely):
            chosen = np.flatnonzero(turn & (bounds <= np.repeat(self.limits[batch], counts)))
            new_rows, new_owners = rows.take(chosen), owners.take(chosen)
            measured = paired(self.base, new_rows, queries, new_owners, self.space.metric)
            added = np.bincount(new_owners, minlength=len(batch))
            ids = np.hstack([ids, _table(added, new_rows, NO_ROW)])
            distances = np.hstack([distances, _table(added, measured, np.inf)])
            last = np.partition(distances, k - 1, axis=1)[:, k - 1]
            self.limits[batch] = np.minimum(self.limits[batch], self.space.cost(last))

        kept = distances <= last[:, None]
        counts = kept.sum(axis=1)
        ids, distances = _table(counts, ids[kept], NO_ROW), _table(counts, distances[kept], np.inf)
        order = np.lexsort((ids, distances))[:, :k]
        self.ids[batch] = np.take_along_axis(ids, order, axis=1)
        self.distances[batch] = np.take_along_axis(distances, order, axis=1)


def _table(counts: NDArray, values: NDArray, filler: float) -> NDArray:
    """Values that are grouped by query, as one padded line per query."""
    table = np.full((len(counts), counts.max()), filler, values.dtype)
    table[np.arange(table.shape[1]) < counts[:, None]] = values
    return table
