"""Which rows each predicate matches, in a form that costs no bitmap and no scan per predicate."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Matches:
    """A predicate is the intersection of some spans of one shared pool of row numbers.

    A value or a range of a column is a span of the rows in that column's order; a tag is a span
    of its inverted list. No row stands twice in a span.
    """

    pool: NDArray
    spans: NDArray  # a start and a stop each
    starts: NDArray  # predicate p has spans[starts[p] : starts[p + 1]], at least one

    def __len__(self) -> int:
        return len(self.starts) - 1

    def rows(self, predicate: int) -> NDArray:
        """In rising order."""
        spans = self.spans[self.starts[predicate] : self.starts[predicate + 1]]
        shortest, *others = sorted((self.pool[start:stop] for start, stop in spans), key=len)
        rows = np.sort(shortest)
        for other in others:
            rows = rows[np.isin(rows, other)]
        return rows
