"""Exact search: stream the rows through a screen and measure what it cannot rule out."""

import math
import operator
import os
from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annmark.exact.arithmetic import gather
from annmark.exact.pilot import Pilot
from annmark.exact.planning import MANY_QUERIES, choose_screen
from annmark.exact.screens import FloatScreen, Screen
from annmark.exact.shortlist import Shortlist
from annmark.exact.workers import Workers, working
from annmark.model import InputError, Metric, Neighbours

BLOCK_QUERIES = 512
PASS_QUERIES = 10_240
CHUNK_VALUES = 1 << 22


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
    """The `k` nearest rows of `base` to each query, with ties broken by row number.

    `rows` limits the search to those row numbers; with fewer than `k` rows, all are returned.
    `threads` defaults to every usable core. `progress` is told of steps that add up to the
    number of rows searched.
    """
    if base.shape[1] != queries.shape[1]:
        raise InputError(
            f"The base has {base.shape[1]} dimensions and the queries have {queries.shape[1]}. "
            "Give vectors from one embedding."
        )
    searched = range(len(base)) if rows is None else np.asarray(rows, np.int64)
    k = min(k, len(searched))
    found = Neighbours(np.empty((len(queries), k), np.int64), np.empty((len(queries), k)))
    pairs_done = 0

    def advance(pairs: int) -> None:
        nonlocal pairs_done
        before, pairs_done = pairs_done, pairs_done + pairs
        if progress:
            progress(pairs_done // len(queries) - before // len(queries))

    if not found.ids.size:
        return found
    with working(threads or cores()) as workers:
        pilot = Pilot(base, searched, metric, k, always_centre=len(queries) >= MANY_QUERIES)
        search = _Search(base, searched, pilot, workers)
        blocks = (queries[block] for block in _slices(len(queries), BLOCK_QUERIES, workers.count))
        guesses = workers.map(pilot.reach, blocks)  # these go on while the screen is chosen
        screen, reach = choose_screen(pilot, queries), np.concatenate(list(guesses))
        reach[~np.isfinite(reach)] = np.inf
        for part in _slices(len(queries), PASS_QUERIES):
            found.ids[part], found.distances[part] = search.run(
                reach[part], queries[part], screen, advance
            )
    return found


class _Search:
    def __init__(self, base: NDArray, rows: NDArray | range, pilot: Pilot, workers: Workers):
        self.base, self.rows, self.pilot, self.workers = base, rows, pilot, workers

    def run(
        self, reach: NDArray, queries: NDArray, screen: Screen, advance: Callable[[int], None]
    ) -> tuple[NDArray, NDArray]:
        """Searches within a guessed reach, and again without one where it fell short."""
        ids, distances = self._within(reach, queries, screen, advance)
        short = np.flatnonzero(distances[:, -1] > reach)
        if len(short):
            ids[short], distances[short] = self._within(
                np.full(len(short), np.inf), queries[short], FloatScreen(), lambda _: None
            )
        return ids, distances

    def _within(
        self, reach: NDArray, queries: NDArray, screen: Screen, advance: Callable[[int], None]
    ) -> tuple[NDArray, NDArray]:
        space, workers = self.pilot.space, self.workers

        def begin(block: slice) -> tuple[Shortlist, Any]:
            vectors = np.ascontiguousarray(queries[block])
            shortlist = Shortlist(self.base, vectors, space, self.pilot.k, reach[block])
            return shortlist, screen.queries(space.queries(vectors))

        def scan(numbered: tuple[int, slice]) -> int:
            number, chunk = numbered
            ids, vectors = self._read(chunk)
            prepared = screen.rows(space.rows(vectors))
            first = number * 7 % len(blocks)  # threads start apart, so seldom wait for a lock
            for shortlist, block in blocks[first:] + blocks[:first]:
                for places, owners, bounds in screen.sift(prepared, block, shortlist.limits):
                    shortlist.add(ids.take(places), owners, bounds)
            return len(ids) * len(queries)

        blocks = list(workers.map(begin, _slices(len(queries), BLOCK_QUERIES)))
        # With few queries preparing the rows dominates, and that is fastest inside the cache.
        values = min(CHUNK_VALUES, max(len(queries), 256) << 12)
        chunks = _slices(len(self.rows), max(1, values // space.dimension), workers.count)
        for pairs in workers.map(scan, enumerate(chunks)):
            advance(pairs)
        shortlists = [shortlist for shortlist, _ in blocks]
        jobs = chain.from_iterable(workers.map(Shortlist.settling, shortlists))
        list(workers.map(operator.call, jobs))
        return (
            np.vstack([shortlist.ids for shortlist in shortlists]),
            np.vstack([shortlist.distances for shortlist in shortlists]),
        )

    def _read(self, chunk: slice) -> tuple[NDArray, NDArray]:
        if isinstance(self.rows, range):
            return np.arange(chunk.start, chunk.stop), np.asarray(self.base[chunk])
        return self.rows[chunk], gather(self.base, self.rows[chunk])


def _slices(total: int, most: int, multiple: int = 1) -> list[slice]:
    """Even slices of at most `most` items, in a number that `multiple` threads share fairly."""
    count = min(total, math.ceil(total / (most * multiple)) * multiple)
    return [slice(total * i // count, total * (i + 1) // count) for i in range(count)]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
