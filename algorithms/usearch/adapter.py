from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from usearch.index import Index

METRICS = {"euclidean": "l2sq", "cosine": "cos", "ip": "ip", "hamming": "hamming"}


class Adapter:
    def __init__(self, metric: str, threads: int, workdir: Path) -> None:
        self.metric, self.threads = METRICS[metric], threads

    def build(self, vectors: NDArray, connectivity: int, expansion_add: int, storage: str) -> None:
        self.index = Index(
            ndim=vectors.shape[1] * (8 if self.metric == "hamming" else 1),
            metric=self.metric,
            dtype=storage,
            connectivity=connectivity,
            expansion_add=expansion_add,
        )
        self.index.add(np.arange(len(vectors)), vectors, threads=self.threads)

    def configure(self, expansion: int) -> None:
        self.index.expansion_search = expansion

    def search(self, query: NDArray, k: int) -> NDArray:
        return self.index.search(query, k, threads=1).keys

    def search_batch(self, queries: NDArray, k: int, threads: int) -> NDArray:
        found = self.index.search(queries, k, threads=threads)
        if len(queries) == 1:
            return found.keys[None]
        # usearch pads with row 0.
        return np.where(np.arange(k) < found.counts[:, None], found.keys.view(np.int64), -1)

    def save(self, folder: Path) -> None:
        self.index.save(folder / "index")

    def load(self, folder: Path, dimension: int) -> None:
        self.index = Index.restore(folder / "index")
