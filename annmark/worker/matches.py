"""Which rows each predicate matches, in a form that costs no bitmap and no scan per predicate."""

from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

Span = tuple[int, int, bool]  # its start, its stop, and whether its rows are known to rise
SEARCH_STEPS = 16  # a binary search costs about as much as marking this many rows


@dataclass(frozen=True, eq=False)
class Matches:
    """A predicate is the intersection of some spans of one shared pool of row numbers.

    A value or a range of a column is a span of the rows in that column's order; a tag is a span
    of its inverted list. No row stands twice in a span.
    """

    pool: NDArray
    spans: NDArray  # a start and a stop each
    starts: NDArray  # predicate p has spans[starts[p] : starts[p + 1]], at least one
    rising: NDArray = field(default_factory=lambda: np.zeros(0, bool))  # for each span, if known

    def __len__(self) -> int:
        return len(self.starts) - 1

    def rows(self, predicate: int) -> NDArray:
        """In rising order. This may be a view of the pool, so do not write to it."""
        return self.common(self.spans_of(predicate))

    def spans_of(self, predicate: int) -> list[Span]:
        """The shortest first."""
        own = slice(self.starts[predicate], self.starts[predicate + 1])
        pairs = zip_longest(self.spans[own].tolist(), self.rising[own].tolist())
        spans = [(start, stop, bool(rises)) for (start, stop), rises in pairs]
        return sorted(spans, key=lambda span: span[1] - span[0])

    def common(self, spans: list[Span]) -> NDArray:
        """The rows that stand in all of `spans`, which come shortest first, in rising order."""
        pool = np.asarray(self.pool)  # slices of a memmap are slow to make
        (rows, rising), *others = ((pool[start:stop], rises) for start, stop, rises in spans)
        for other, other_rises in others:
            if not len(rows):
                break
            if other_rises and len(rows) * SEARCH_STEPS < len(other):
                rows, rising = rows if rising else np.sort(rows), True
                rows = rows[other.take(other.searchsorted(rows), mode="clip") == rows]
            else:
                marked = np.zeros(int(max(rows.max(), other.max())) + 1, bool)
                marked[other] = True
                rows = rows.compress(marked.take(rows))
        return rows if rising else np.sort(rows)
