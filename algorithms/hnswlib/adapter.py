from collections.abc import Callable
from pathlib import Path

import hnswlib
import numpy as np
from numpy.typing import NDArray

SPACES = {"euclidean": "l2", "cosine": "cosine", "ip": "ip"}
SET_BYTES_PER_ROW = 64


class Adapter:
    def __init__(self, metric: str, threads: int, workdir: Path) -> None:
        self.space, self.threads = SPACES[metric], threads

    def build(self, vectors: NDArray, M: int, ef_construction: int, seed: int) -> None:
        self.index = hnswlib.Index(self.space, vectors.shape[1])
        self.index.init_index(len(vectors), M=M, ef_construction=ef_construction, random_seed=seed)
        self.index.add_items(vectors, num_threads=self.threads)

    def configure(self, ef: int) -> None:
        self.index.set_ef(ef)

    def search(self, query: NDArray, k: int, allows: Callable | None = None) -> NDArray:
        try:
            return self.index.knn_query(query, k, 1, allows)[0]
        except RuntimeError as error:
            # hnswlib raises rather than return fewer than k.
            if "contiguous 2D array" not in str(error):
                raise
            return self.search(query, k - max(1, k // 10), allows) if k > 1 else np.empty(0, int)

    def search_batch(self, queries: NDArray, k: int, threads: int) -> NDArray | list[NDArray]:
        try:
            return self.index.knn_query(queries, k, threads)[0]
        except RuntimeError:
            return [self.search(query, k) for query in queries]

    def restrict(self, rows: NDArray) -> tuple[Callable, int]:
        """Built-in methods are the quickest callbacks that Python has."""
        if SET_BYTES_PER_ROW * len(rows) < self.index.element_count:
            return frozenset(rows.tolist()).__contains__, len(rows)
        mask = np.zeros(self.index.element_count, bool)
        mask[rows] = True
        return mask.data.__getitem__, len(rows)

    def search_within(self, query: NDArray, k: int, restriction: tuple[Callable, int]) -> NDArray:
        allows, matches = restriction
        return self.search(query, min(k, matches), allows)

    def add(self, vectors: NDArray, ids: NDArray) -> None:
        """An id that was removed takes its old place in the graph, and is linked anew."""
        if ids.max() >= self.index.max_elements:
            self.index.resize_index(int(ids.max()) + 1)
        self.index.add_items(vectors, ids, num_threads=self.threads)

    def remove(self, ids: NDArray) -> None:
        """These are tombstones, which searches still walk through."""
        for one in ids.tolist():
            self.index.mark_deleted(one)

    def save(self, folder: Path) -> None:
        self.index.save_index(str(folder / "index"))

    def load(self, folder: Path, dimension: int) -> None:
        self.index = hnswlib.Index(self.space, dimension)
        self.index.load_index(str(folder / "index"))
