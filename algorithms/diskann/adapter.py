"""The Vamana graph, in memory."""

from array import array
from pathlib import Path

import diskannpy
import numpy as np
from numpy.typing import NDArray

from .diskann_index import DiskannIndex

HEADER_WORDS, START_WORD = 6, 3
LARGEST_K = 10_000


class Adapter(DiskannIndex):
    most = 0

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
        self.most = self.most or _reachable(self.folder / "ann")

    def search(self, query: NDArray, k: int) -> NDArray:
        k = min(k, self.most)
        return self.index.search(self.queries(query), k, max(k, self.complexity))[0]

    def search_batch(self, queries: NDArray, k: int, threads: int) -> NDArray:
        k, queries = min(k, self.most), self.queries(queries)
        return self.index.batch_search(queries, k, max(k, self.complexity), threads)[0]


def _reachable(graph: Path) -> int:
    """How many rows a search can find. Asked for more, diskannpy returns uninitialised memory."""
    words = np.memmap(graph, np.uint32, "r").data
    places, place = array("q"), HEADER_WORDS
    while place < len(words):  # each row is its degree, then its neighbours
        places.append(place)
        place += 1 + words[place]
    seen, waiting = {words[START_WORD]}, [words[START_WORD]]
    while waiting and len(seen) < LARGEST_K:
        place = places[waiting.pop()]
        fresh = set(words[place + 1 : place + 1 + words[place]]) - seen
        seen |= fresh
        waiting += fresh
    return len(seen) if len(seen) < LARGEST_K else len(places)
