"""Exact search by brute force."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from annmark.exact.arithmetic import distances
from annmark.model import Metric, Neighbours


def nearest(
    base: NDArray,
    queries: NDArray,
    metric: Metric,
    k: int,
    *,
    rows: NDArray | None = None,
    threads: int | None = None,
    progress: Callable[[int], object] | None = None,
) -> Neighbours:
    """The `k` nearest rows of `base` to each query, with ties broken by row number."""
    rows = np.arange(len(base)) if rows is None else rows
    shape = (len(queries), min(k, len(rows)))
    found = Neighbours(np.empty(shape, np.int64), np.empty(shape))
    for number, query in enumerate(queries):
        measured = distances(base, query[None], rows[None], metric)[0]
        best = np.argsort(measured, kind="stable")[:k]
        found.ids[number], found.distances[number] = rows[best], measured[best]
    if progress:
        progress(len(rows))
    return found
