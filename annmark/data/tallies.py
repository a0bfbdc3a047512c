"""How many rows each predicate matches, and which, without listing those of a single span."""

from collections import defaultdict
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from annmark.digest import digest
from annmark.model import Filters
from annmark.worker.matches import Matches

BLOCK = 1 << 16
_known: WeakKeyDictionary[Matches, NDArray] = WeakKeyDictionary()


def filters_digest(filters: Filters) -> str:
    """Names which rows each query may return, however the predicates were written."""
    return digest(tallies(filters.matches)[filters.of_query])


def tallies(matches: Matches) -> NDArray:
    """For each predicate, the number of its rows and the sum of their 64-bit hashes."""
    if matches not in _known:
        found = np.empty((len(matches), 2), np.uint64)
        single = np.diff(matches.starts) == 1
        edges = matches.spans[matches.starts[:-1][single]]
        found[single, 0] = edges[:, 1] - edges[:, 0]
        found[single, 1] = np.diff(_sums_before(matches.pool, edges))[:, 0]
        _tally_intersections(matches, np.flatnonzero(~single).tolist(), found)
        _known[matches] = found
    return _known[matches]


def _tally_intersections(matches: Matches, predicates: list[int], found: NDArray) -> None:
    """A common tag is marked once for all predicates that have it as their longest span."""
    sharing = defaultdict(list)
    for predicate in predicates:
        *others, longest = matches.spans_of(predicate)
        sharing[longest[0], longest[1]].append((predicate, others))
    marked = np.zeros(int(matches.pool.max(initial=0)) + 1, bool)
    for (start, stop), users in sharing.items():
        marked[matches.pool[start:stop]] = True
        for predicate, others in users:
            rows = matches.common(others)
            rows = rows.compress(marked.take(rows))
            found[predicate] = len(rows), _hashes(rows).sum()
        marked[matches.pool[start:stop]] = False


def _sums_before(pool: NDArray, places: NDArray) -> NDArray:
    wanted, inverse = np.unique(places, return_inverse=True)
    sums, carried = np.zeros(len(wanted), np.uint64), np.zeros(1, np.uint64)
    for start in range(0, wanted.max(initial=0), BLOCK):
        running = _hashes(pool[start : start + BLOCK]).cumsum() + carried
        inside = slice(*wanted.searchsorted([start, start + BLOCK], "right"))
        sums[inside], carried = running[wanted[inside] - start - 1], running[-1:]
    return sums[inverse].reshape(places.shape)


def _hashes(rows: NDArray) -> NDArray:
    """SplitMix64."""
    mixed = (rows.astype(np.uint64) + 1) * 0x9E3779B97F4A7C15
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> shift
        mixed *= factor
    return mixed ^ (mixed >> 31)
