"""The Vamana graph on disk, steered by product-quantised vectors in memory."""

import diskannpy
from numpy.typing import NDArray

from .diskann_index import DiskannIndex
from .geometry import unit_rows

WIDEST_BEAM = 128  # a wider one aborts the process
BREADTH_FIRST = 2


class Adapter(DiskannIndex):
    def build(
        self,
        vectors: NDArray,
        graph_degree: int,
        complexity: int,
        pq_bytes: int,
        cached_share: float,
        build_memory_gib: float,
    ) -> None:
        self.facts["cached_nodes"] = int(cached_share * len(vectors))
        diskannpy.build_disk_index(
            self.prepared(vectors),
            self.distance,
            str(self.folder),
            complexity=complexity,
            graph_degree=graph_degree,
            # The budget sets the code size. One that rounds to 0.000000 fails silently.
            search_memory_maximum=max((pq_bytes + 0.5) * len(vectors) / 2**30, 2e-6),
            build_memory_maximum=build_memory_gib,
            num_threads=self.threads,
        )
        self.finish_build()

    def open(self) -> None:
        cached = self.facts["cached_nodes"]
        threads = max(2, self.threads)  # loading with one deadlocks
        self.index = diskannpy.StaticDiskIndex(
            str(self.folder), threads, cached, cache_mechanism=BREADTH_FIRST if cached else 0
        )

    def reopen(self) -> None:
        """Asynchronous I/O contexts do not survive a fork. The old ones must not be destroyed."""
        self.inherited = self.index
        self.open()

    def configure(self, complexity: int, beam_width: int) -> None:
        if beam_width > WIDEST_BEAM:
            raise ValueError(f"beam_width may be at most {WIDEST_BEAM}")
        self.complexity, self.beam_width = complexity, beam_width

    def search(self, query: NDArray, k: int) -> NDArray:
        query = self._placed(query[None])[0]
        return self.index.search(query, k, max(k, self.complexity), self.beam_width)[0]

    def search_batch(self, queries: NDArray, k: int, threads: int) -> NDArray:
        complexity = max(k, self.complexity)
        return self.index.batch_search(
            self._placed(queries), k, complexity, threads, self.beam_width
        )[0]

    def _placed(self, queries: NDArray) -> NDArray:
        # Quantised distances are most faithful for a query on the same sphere as the base.
        return self.queries(unit_rows(queries) if self.metric == "cosine" else queries)
