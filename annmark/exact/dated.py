"""Exact search in a growing corpus: each query sees only the rows that were there at its time."""

import numpy as np
from numpy.typing import NDArray

from annmark.exact.arithmetic import distances
from annmark.exact.search import nearest
from annmark.model import Metric, Neighbours

SPARE = 3


def nearest_as_of(
    base: NDArray,
    queries: NDArray,
    metric: Metric,
    depth: int,
    added: NDArray,
    asked: NDArray,
    *,
    threads: int | None = None,
) -> Neighbours:
    """Among the rows with `added <= asked[i]`, padded with id -1 at infinite distance.

    One deeper pass settles nearly every query. The rest share what rows they can.
    """
    shape = (len(queries), depth)
    found = Neighbours(np.full(shape, -1, np.int64), np.full(shape, np.inf))

    def among(group: NDArray, rows: NDArray) -> None:
        """`group` is in order of time."""
        common = added[rows] <= asked[group[0]]
        part = nearest(base, queries[group], metric, depth, rows=rows[common], threads=threads)
        _merge(found, group, part)
        rest = rows[~common & (added[rows] <= asked[group[-1]])]
        for half in np.array_split(group, 2) if len(rest) else ():
            among(half, rest)

    deeper = depth * (SPARE if added.max() > asked.min() else 1)
    first = nearest(base, queries, metric, deeper, threads=threads)
    there = added[first.ids] <= asked[:, None]
    settled = (there.sum(axis=1) >= depth) | (deeper >= len(base))
    _merge(found, np.arange(len(queries)), _only(first, there & settled[:, None]))
    if len(short := np.flatnonzero(~settled)):
        among(short[np.argsort(asked[short])], np.arange(len(base)))
    return found


def with_rows(
    truth: Neighbours, base: NDArray, queries: NDArray, metric: Metric, rows: NDArray
) -> Neighbours:
    """The truth if each query could also see its `rows`, which it did not before; -1 is none."""
    found = Neighbours(truth.ids.copy(), truth.distances.copy())
    more = Neighbours(rows, distances(base, queries, np.maximum(rows, 0), metric))
    _merge(found, np.arange(len(rows)), _only(more, rows >= 0))
    return found


def _only(found: Neighbours, kept: NDArray) -> Neighbours:
    return Neighbours(np.where(kept, found.ids, -1), np.where(kept, found.distances, np.inf))


def _merge(found: Neighbours, group: NDArray, more: Neighbours) -> None:
    ids = np.hstack([found.ids[group], more.ids])
    lengths = np.hstack([found.distances[group], more.distances])
    best = np.lexsort([ids, lengths])[:, : found.ids.shape[1]]
    found.ids[group] = np.take_along_axis(ids, best, axis=1)
    found.distances[group] = np.take_along_axis(lengths, best, axis=1)
