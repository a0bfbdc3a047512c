"""The one scoring path: answers and truth give a hit matrix."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from annmark.model import Corpus, Faults, Metric, Neighbours

# Exact distances for pairs of a query's number and a row's number.
Measure = Callable[[NDArray, NDArray], NDArray]
Rule = Callable[[NDArray, Neighbours, int, Corpus, Measure], NDArray]

ROUNDING = 16 * np.finfo(np.float64).eps
ANN_BENCHMARKS_TOLERANCE = 1e-3


def validate(ids: NDArray, rows: int) -> tuple[NDArray, Faults]:
    """Replace with -1 each id that is out of range or repeats an earlier one."""
    missing = ids == -1
    outside = (ids < 0) | (ids >= rows)
    clean = np.where(outside, -1, ids).astype(np.int64)
    order = np.argsort(clean, axis=1, kind="stable")
    ranked = np.take_along_axis(clean, order, axis=1)
    query, place = np.nonzero((ranked[:, 1:] == ranked[:, :-1]) & (ranked[:, 1:] >= 0))
    clean[query, order[query, place + 1]] = -1
    return clean, Faults(int(missing.sum()), int((outside & ~missing).sum()), len(query))


def hit_matrix(
    ids: NDArray, truth: Neighbours, k: int, corpus: Corpus, measure: Measure
) -> NDArray:
    """For each query, which of its k true neighbours are among its validated ids.

    A returned row that is tied with the k-th stands in for a missed one at that distance. Only
    float64 rounding separates a tie from a miss, so the data's scale does not matter.
    """
    last = _last_distance(truth, k)
    slack = tie_slack(last, corpus.metric)
    found = among(truth.ids[:, :k], ids)
    tied_misses = (
        ~found & (truth.ids[:, :k] >= 0) & (truth.distances[:, :k] >= (last - slack)[:, None])
    )
    stand_ins = _outsiders_within(last + slack, ids, truth, k, measure)
    return found | (tied_misses & (tied_misses.cumsum(axis=1) <= stand_ins[:, None]))


def ann_benchmarks_counts(
    ids: NDArray, truth: Neighbours, k: int, corpus: Corpus, measure: Measure
) -> NDArray:
    """How many validated ids lie within an absolute 0.001 of the k-th true distance."""
    # That tool measures Hamming distance as a fraction of the bits.
    unit = 8 * corpus.dimension if corpus.metric == "hamming" else 1
    limit = _last_distance(truth, k) + ANN_BENCHMARKS_TOLERANCE * unit
    found = among(truth.ids[:, :k], ids).sum(axis=1)
    return found + _outsiders_within(limit, ids, truth, k, measure)


def tie_slack(distances: NDArray, metric: Metric) -> NDArray:
    """How far rounding may move each of `distances`."""
    return ROUNDING * (np.ones_like(distances) if metric == "cosine" else np.abs(distances))


def _last_distance(truth: Neighbours, k: int) -> NDArray:
    wanted = truth.counts(k)
    return np.where(wanted, truth.distances[np.arange(len(wanted)), wanted - 1], 0)


def among(needles: NDArray, haystack: NDArray) -> NDArray:
    """Row by row, which needles stand in the haystack; -1 is never found."""
    stride = max(needles.max(), haystack.max()) + 2
    offsets = np.arange(len(needles))[:, None] * stride
    keys, wanted = (np.sort(haystack, axis=1) + offsets).ravel(), needles + offsets
    places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return (keys[places] == wanted) & (needles >= 0)


def _outsiders_within(
    limit: NDArray, ids: NDArray, truth: Neighbours, k: int, measure: Measure
) -> NDArray:
    """Per query, the returned rows outside the true top k that are no farther than `limit`."""
    # Where even the next true neighbour is too far, no distance needs computing.
    (crowded,) = np.nonzero(truth.distances[:, k] <= limit)
    if not len(crowded):
        return np.zeros(len(ids), np.int64)
    outside = (ids[crowded] >= 0) & ~among(ids[crowded], truth.ids[crowded, :k])
    query = crowded[np.nonzero(outside)[0]]
    near = measure(query, ids[crowded][outside]) <= limit[query]
    return np.bincount(query[near], minlength=len(ids))
