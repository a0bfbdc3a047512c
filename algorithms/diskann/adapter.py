"""The Vamana graph, in memory."""

import diskannpy
from numpy.typing import NDArray

from .diskann_index import DiskannIndex


class Adapter(DiskannIndex):
    def build(self, vectors: NDArray, graph_degree: int, complexity: int, alpha: float) -> None:
        diskannpy.build_memory_index(
            self.prepared(vectors),
            self.distance,
            str(self.folder),
            complexity=complexity,
            graph_degree=graph_degree,
            num_threads=self.threads,
            alpha=alpha,
        )
        self.finish_build()

    def open(self) -> None:
        self.index = diskannpy.StaticMemoryIndex(str(self.folder), self.threads, 100)

    def configure(self, complexity: int) -> None:
        self.complexity = complexity

    def search(self, query: NDArray, k: int) -> NDArray:
        return self.index.search(self.queries(query), k, max(k, self.complexity))[0]

    def search_batch(self, queries: NDArray, k: int, threads: int) -> NDArray:
        return self.index.batch_search(self.queries(queries), k, max(k, self.complexity), threads)[
            0
        ]
