from typing import Any

import faiss
from numpy.typing import NDArray

from .faiss_index import FaissIndex


class Adapter(FaissIndex):
    def build(self, vectors: NDArray, M: int, ef_construction: int, storage: str) -> None:
        self.create(vectors, f"BHNSW{M}" if self.binary else f"HNSW{M},{storage}")
        self.index.hnsw.efConstruction = ef_construction
        self.fill(vectors)

    def configure(self, ef: int) -> None:
        self.ef, self.k = ef, 0
        self.parameters = faiss.SearchParametersHNSW()

    def search_batch(self, queries: NDArray, k: int, threads: int) -> NDArray:
        if k != self.k:
            self._widen(k)
        return self.index.search(queries, k)[1]

    def search_batch_within(self, queries: NDArray, k: int, threads: int, selector: Any) -> NDArray:
        if k != self.k:
            self._widen(k)
        return super().search_batch_within(queries, k, threads, selector)

    def _widen(self, k: int) -> None:
        """Unlike hnswlib, faiss does not raise ef to k."""
        self.index.hnsw.efSearch = self.parameters.efSearch = max(k, self.ef)
        self.k = k
