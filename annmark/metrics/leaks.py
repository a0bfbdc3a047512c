"""Which returned rows break their query's predicate."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from annmark.worker.matches import Matches


@dataclass(frozen=True)
class Gate:
    """Tells whether a row matches by binary search, without listing any predicate's rows."""

    matches: Matches

    def allows(self, predicates: NDArray, rows: NDArray) -> NDArray:
        allowed, starts = np.ones(len(rows), bool), self.matches.starts
        terms = starts[predicates + 1] - starts[predicates]
        for term in range(terms.max(initial=0)):
            (asked,) = np.nonzero(terms > term)
            spans = self.matches.spans[starts[predicates[asked]] + term]
            wanted = rows[asked, None].astype(np.int64) * len(self.matches.pool) + spans
            first, last = np.searchsorted(self._places, wanted).T
            allowed[asked] &= last > first
        return allowed

    @cached_property
    def _places(self) -> NDArray:
        """Where in the pool each row stands, ordered by row."""
        pool = self.matches.pool
        places = pool.astype(np.int64) * len(pool)
        places += np.arange(len(pool))
        places.sort()
        return places
