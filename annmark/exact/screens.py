"""Screens rule out rows by a lower bound on their cost. This one works in float32."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from annmark.exact.space import Points, slack

TILE_SCORES = 1 << 19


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
        """Tile by tile, every pair that may cost no more than its query's (falling) limit."""


class FloatScreen:
    """One matrix product gives the bound: two more columns carry the bias and the error."""

    def queries(self, points: Points) -> tuple[NDArray, NDArray]:
        error = slack(points.vectors.shape[1]) * points.lengths
        return _widened(-points.vectors, 1, -error), points.bias

    def rows(self, points: Points) -> NDArray:
        return _widened(*points)

    def sift(
        self, rows: NDArray, queries: tuple[NDArray, NDArray], limits: NDArray
    ) -> Iterator[Candidates]:
        matrix, bias = queries
        step = min(TILE_SCORES // len(matrix), 8192)
        for start in range(0, len(rows), step):
            scores = rows[start : start + step] @ matrix.T
            ceilings = np.nextafter((limits - bias).astype(np.float32), np.float32(np.inf))
            hits = np.flatnonzero(scores <= ceilings)
            places, owners = divide(hits, len(matrix))
            yield Candidates(places + start, owners, scores.take(hits) + bias.take(owners))


def divide(numbers: NDArray, divisor: int) -> tuple[NDArray, NDArray]:
    """`divmod`, several times faster."""
    quotients = numbers // divisor
    return quotients, numbers - quotients * divisor


def _widened(vectors: NDArray, first: NDArray | float, second: NDArray) -> NDArray:
    matrix = np.empty((len(vectors), vectors.shape[1] + 2), np.float32)
    matrix[:, :-2], matrix[:, -2], matrix[:, -1] = vectors, first, second
    return matrix
