"""What the faiss adapters share."""

from pathlib import Path
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from .geometry import unit_rows


class FaissIndex:
    parameters: Any  # with a selector, these replace the index's own settings

    def __init__(self, metric: str, threads: int, workdir: Path) -> None:
        self.metric, self.binary = metric, metric == "hamming"

    def create(self, vectors: NDArray, factory: str) -> None:
        if self.binary:
            self.index = faiss.index_binary_factory(8 * vectors.shape[1], factory)
        else:
            metric = faiss.METRIC_L2 if self.metric == "euclidean" else faiss.METRIC_INNER_PRODUCT
            self.index = faiss.index_factory(vectors.shape[1], factory, metric)

    def prepared(self, vectors: NDArray) -> NDArray:
        # A query's length does not change its ranking by inner product, so only the base is scaled.
        return unit_rows(vectors) if self.metric == "cosine" else vectors

    def fill(self, vectors: NDArray) -> None:
        vectors = self.prepared(vectors)
        self.index.train(vectors)
        self.index.add(vectors)

    def search(self, query: NDArray, k: int) -> NDArray:
        return self.search_batch(query[None], k, 1)

    def search_batch(self, queries: NDArray, k: int, threads: int) -> NDArray:
        """The worker has set OpenMP's threads."""
        return self.index.search(queries, k)[1]

    def restrict(self, rows: NDArray) -> Any:
        mask = np.zeros(self.index.ntotal, bool)
        mask[rows] = True
        return faiss.IDSelectorBitmap(np.packbits(mask, bitorder="little"))

    def search_within(self, query: NDArray, k: int, selector: Any) -> NDArray:
        return self.search_batch_within(query[None], k, 1, selector)

    def search_batch_within(self, queries: NDArray, k: int, threads: int, selector: Any) -> NDArray:
        self.parameters.sel = selector
        return self.index.search(queries, k, params=self.parameters)[1]

    def save(self, folder: Path) -> None:
        write = faiss.write_index_binary if self.binary else faiss.write_index
        write(self.index, str(folder / "index"))

    def load(self, folder: Path, dimension: int) -> None:
        read = faiss.read_index_binary if self.binary else faiss.read_index
        self.index = read(str(folder / "index"))
