"""A screen in fewer dimensions.

For orthonormal axes P, u @ v <= Pu @ Pv + |u - Pu| |v - Pv|. So a vector is replaced by its
projection and the length of what that leaves out, and the bound stays a bound.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annmark.exact.screens import Candidates, Screen
from annmark.exact.space import SHORTEST, Points, slack

REST_COLUMNS = 4  # the length left out is spread, so that it does not widen the 8-bit step


def principal_axes(vectors: NDArray) -> NDArray:
    """Orthonormal columns, those that hold most of the vectors' directions first."""
    directions = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + SHORTEST)
    return np.linalg.eigh((directions.T @ directions).astype(np.float64))[1][:, ::-1]


class ProjectedScreen:
    def __init__(self, axes: NDArray, inner: Screen) -> None:
        dimension, kept = axes.shape
        # A random turn evens out the columns, which then lose less to rounding.
        turn = np.linalg.qr(np.random.default_rng(0).normal(size=(kept, kept)))[0]
        self.axes = np.pad(axes @ turn, ((0, 0), (0, REST_COLUMNS))).astype(np.float32)
        self.inner = inner
        # A computed projection is off by at most sqrt(kept) * slack / 2 of the vector's length.
        # That enters the product and the rest twice each; a longer rest makes up for it all.
        self.margin = (2 * kept**0.5 + 4) * slack(dimension)

    def queries(self, points: Points) -> Any:
        return self.inner.queries(self._projected(points))

    def rows(self, points: Points) -> Any:
        return self.inner.rows(self._projected(points))

    def sift(self, rows: Any, queries: Any, limits: NDArray) -> Iterator[Candidates]:
        return self.inner.sift(rows, queries, limits)

    def _projected(self, points: Points) -> Points:
        vectors = points.vectors @ self.axes
        squares = points.lengths**2
        rest = np.maximum(squares - np.vecdot(vectors, vectors), 0) + self.margin * squares
        vectors[:, -REST_COLUMNS:] = np.sqrt(rest / REST_COLUMNS)[:, None]
        return Points(vectors, points.bias, points.lengths * (1 + self.margin))
