"""Screens rule out rows by a lower bound on their cost. This one works in float32."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from annmark.exact.space import Points, middle, slack

TILE_SCORES = 1 << 18


class Candidates(NamedTuple):
    """Pairs of a row and the query that owns it, with a lower bound on their cost."""

    rows: NDArray
    owners: NDArray
    bounds: NDArray

    def where(self, chosen: NDArray) -> "Candidates":
        return Candidates(*(column.take(chosen) for column in self))


class Screen(Protocol):
    def queries(self, points: Points) -> Any:
        """A block of queries in the form that `sift` takes."""

    def rows(self, points: Points) -> Any:
        """A chunk of rows in the form that `sift` takes."""

    def sift(self, rows: Any, queries: Any, limits: NDArray) -> Iterator[Candidates]:
        """Tile by tile, every pair that may cost no more than its query's limit, which may fall."""


class FloatScreen:
    def queries(self, points: Points) -> Points:
        return points._replace(vectors=np.asfortranarray(points.vectors))

    def rows(self, points: Points) -> Points:
        return points

    def sift(self, rows: Points, queries: Points, limits: NDArray) -> Iterator[Candidates]:
        # |u| |v| <= (|u|^2 / t + t |v|^2) / 2 for any t, so each side carries its own error.
        usual_query, usual_row = middle(queries.lengths), middle(rows.lengths[::16])
        balance = min(max(usual_query / usual_row, 1e-6), 1e6)
        error = slack(rows.vectors.shape[1]) / 2
        query_bias = queries.bias - error / balance * queries.lengths**2
        row_bias = (rows.bias - error * balance * rows.lengths**2).astype(np.float32)
        uneven = not np.ptp(row_bias) < 16 * error * usual_query * usual_row
        if not uneven:  # as for cosine: the least bias stands for all, which saves a pass
            query_bias += row_bias.min()
        step = min(TILE_SCORES // len(limits), 1 << 14)
        for start in range(0, len(row_bias), step):
            scores = rows.vectors[start : start + step] @ queries.vectors.T
            if uneven:
                scores -= row_bias[start : start + step, None]
            needed = np.nextafter((query_bias - limits).astype(np.float32), np.float32(-np.inf))
            hits = sparse_places(scores >= needed)
            places, owners = divide(hits, scores.shape[1])
            yield Candidates(places + start, owners, query_bias.take(owners) - scores.take(hits))


def sparse_places(mask: NDArray) -> NDArray:
    """`flatnonzero`, skipping eight places at a time."""
    if mask.size % 8:
        return np.flatnonzero(mask)
    words = mask.reshape(-1).view(np.uint64)
    used = (words != 0).nonzero()[0]
    inside = words.take(used).view(bool).nonzero()[0]
    return used.take(inside >> 3) * 8 + (inside & 7)


def divide(numbers: NDArray, divisor: int) -> tuple[NDArray, NDArray]:
    """`divmod`, several times faster."""
    quotients = numbers // divisor
    return quotients, numbers - quotients * divisor
