"""Brute force in float32, then a float64 rerank of every row that rounding leaves in doubt.

A speed baseline, and a check on the host's truth that shares no code with it.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

SCORES_PER_BLOCK = 1 << 23
GATHER_SHARE = 0.3  # of the rows; above it, scoring all is quicker than copying some


class Adapter:
    def __init__(self, metric: str, threads: int, workdir: Path) -> None:
        self.metric = metric

    def build(self, vectors: NDArray) -> None:
        self.vectors = vectors
        if self.metric == "hamming":
            return
        shift = self.metric == "euclidean"
        self.centre = vectors.mean(axis=0, dtype=np.float64) if shift else np.zeros(1)
        self.rough = np.empty(vectors.shape, np.float32)
        largest = max(
            np.abs(vectors.max(0) - self.centre).max(), np.abs(vectors.min(0) - self.centre).max()
        )
        self.scale = 1.0 if self.metric == "cosine" else float(largest) or 1.0
        for start in range(0, len(vectors), 10_000):
            self.rough[start : start + 10_000] = self._placed(vectors[start : start + 10_000])
        squares = np.einsum("ij,ij->i", self.rough, self.rough)
        self.longest = float(np.sqrt(squares.max()))
        self.offsets = squares / 2 if shift else np.zeros_like(squares)

    def configure(self) -> None:
        """There is nothing to set."""

    def search(self, query: NDArray, k: int) -> NDArray:
        return self.search_batch(query[None], k, 1)[0]

    def search_batch(self, queries: NDArray, k: int, threads: int) -> NDArray:
        return self.search_batch_within(queries, k, threads, None)

    def restrict(self, rows: NDArray) -> NDArray:
        return np.array(rows)

    def search_within(self, query: NDArray, k: int, allowed: NDArray) -> NDArray:
        return self.search_batch_within(query[None], k, 1, allowed)[0]

    def search_batch_within(
        self, queries: NDArray, k: int, threads: int, allowed: NDArray | None
    ) -> NDArray:
        count = len(self.vectors if allowed is None else allowed)
        k, step = min(k, count), max(1, SCORES_PER_BLOCK // count)
        found = []
        for start in range(0, len(queries), step):
            block = queries[start : start + step]
            for query, scores, error in zip(block, *self._screen(block, allowed), strict=True):
                (rows,) = np.nonzero(scores <= np.partition(scores, k - 1)[k - 1] + 2 * error)
                rows = rows if allowed is None else allowed[rows]
                found.append(rows[np.argsort(self._exact(query, rows), kind="stable")[:k]])
        return np.array(found)

    def save(self, folder: Path) -> None:
        np.save(folder / "vectors.npy", self.vectors)

    def load(self, folder: Path, dimension: int) -> None:
        self.build(np.asarray(np.load(folder / "vectors.npy", mmap_mode="r")))

    def _placed(self, vectors: NDArray) -> NDArray:
        placed = (vectors - self.centre) / self.scale
        return _unit(placed) if self.metric == "cosine" else placed

    def _screen(self, queries: NDArray, allowed: NDArray | None) -> tuple[NDArray, NDArray]:
        """Scores that rank like distances, and a bound on each query's rounding error."""
        rows = slice(None) if allowed is None else allowed
        if self.metric == "hamming":
            return np.array([self._exact(q, rows) for q in queries]), np.zeros(len(queries))
        placed = self._placed(queries)
        if self.metric == "ip":
            placed = _unit(placed)
        rough = placed.astype(np.float32)
        if allowed is not None and len(allowed) < GATHER_SHARE * len(self.rough):
            scores = rough @ self.rough.take(allowed, axis=0).T
        else:
            scores = (rough @ self.rough.T)[:, rows]
        np.subtract(self.offsets[rows], scores, out=scores)
        size = self.longest * (self.longest + np.linalg.norm(placed, axis=1))
        return scores, (queries.shape[1] + 4) * float(np.finfo(np.float32).eps) * size

    def _exact(self, query: NDArray, rows: NDArray | slice) -> NDArray:
        if self.metric == "hamming":
            return np.bitwise_count(self.vectors[rows] ^ query).sum(axis=1, dtype=np.int32)
        vectors, query = self.vectors[rows].astype(np.float64), query.astype(np.float64)
        if self.metric == "euclidean":
            return ((vectors - query) ** 2).sum(axis=1)
        return -((_unit(vectors) if self.metric == "cosine" else vectors) * query).sum(axis=1)


def _unit(vectors: NDArray) -> NDArray:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(lengths, lengths, 1)
