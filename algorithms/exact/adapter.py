"""Brute force in float32, then a float64 rerank of every row that rounding leaves in doubt.

A speed baseline, and a check on the host's truth that shares no code with it.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

SCORES_PER_BLOCK = 1 << 23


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
        self.offsets = squares / 2 if shift else np.float32(0)

    def configure(self) -> None:
        """There is nothing to set."""

    def search(self, query: NDArray, k: int) -> NDArray:
        return self.search_batch(query[None], k, 1)[0]

    def search_batch(self, queries: NDArray, k: int, threads: int) -> NDArray:
        k, step = min(k, len(self.vectors)), max(1, SCORES_PER_BLOCK // len(self.vectors))
        found = []
        for start in range(0, len(queries), step):
            block = queries[start : start + step]
            for query, scores, error in zip(block, *self._screen(block), strict=True):
                (rows,) = np.nonzero(scores <= np.partition(scores, k - 1)[k - 1] + 2 * error)
                found.append(rows[np.argsort(self._exact(query, rows), kind="stable")[:k]])
        return np.array(found)

    def save(self, folder: Path) -> None:
        np.save(folder / "vectors.npy", self.vectors)

    def load(self, folder: Path, dimension: int) -> None:
        self.build(np.asarray(np.load(folder / "vectors.npy", mmap_mode="r")))

    def _placed(self, vectors: NDArray) -> NDArray:
        placed = (vectors - self.centre) / self.scale
        return _unit(placed) if self.metric == "cosine" else placed

    def _screen(self, queries: NDArray) -> tuple[NDArray, NDArray]:
        """Scores that rank like distances, and a bound on each query's rounding error."""
        if self.metric == "hamming":
            everything = slice(None)
            return np.array([self._exact(q, everything) for q in queries]), np.zeros(len(queries))
        placed = self._placed(queries)
        if self.metric == "ip":
            placed = _unit(placed)
        scores = placed.astype(np.float32) @ self.rough.T
        np.subtract(self.offsets, scores, out=scores)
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
