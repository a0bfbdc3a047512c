"""Exact search in which each query may return only the rows that its predicate matches."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from annmark.exact.search import cores, nearest
from annmark.exact.workers import working
from annmark.model import Metric, Neighbours


def nearest_among(
    base: NDArray,
    queries: NDArray,
    metric: Metric,
    depth: int,
    of_query: NDArray,
    rows_of: Callable[[int], NDArray],
    *,
    threads: int | None = None,
    progress: Callable[[int], object] | None = None,
) -> Neighbours:
    """The nearest rows to `queries[i]` among `rows_of(of_query[i])`, as `nearest` finds them.

    Short lists are padded with id -1 at infinite distance. `rows_of` is asked once for each
    predicate, from any thread. `progress` is told of steps that add up to the number of queries.
    """
    shape, threads = (len(queries), depth), threads or cores()
    found = Neighbours(np.full(shape, -1, np.int64), np.full(shape, np.inf))
    order = np.argsort(of_query, kind="stable")
    groups = np.split(order, np.unique(of_query[order], return_index=True)[1])[1:]

    def search(group: NDArray, threads: int = 1) -> int:
        rows = rows_of(int(of_query[group[0]]))
        part = nearest(base, queries[group], metric, depth, rows=rows, threads=threads)
        width = part.ids.shape[1]
        found.ids[group, :width], found.distances[group, :width] = part.ids, part.distances
        return len(group)

    # A predicate that many queries share gets all threads; the others get one each.
    many = len(queries) / (4 * threads)
    advance = progress or (lambda _: None)
    for group in groups:
        if len(group) > many:
            advance(search(group, threads))
    with working(threads) as workers:
        for done in workers.map(search, [group for group in groups if len(group) <= many]):
            advance(done)
    return found
