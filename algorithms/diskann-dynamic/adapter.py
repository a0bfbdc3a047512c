"""FreshDiskANN: a Vamana graph in memory that takes inserts and deletes. Its ids count from 1."""

import json
import math
import tempfile
from pathlib import Path

import diskannpy
import numpy as np
from numpy.typing import NDArray

from .diskann_index import DiskannIndex
from .geometry import unit_rows

HEADER_BYTES = 8
ROUNDING = 1e-4  # of a float32 distance


class Adapter(DiskannIndex):
    capacity = live = tombstones = 0

    def reserve(self, total: int) -> None:
        self.capacity = total

    def prepared(self, vectors: NDArray) -> NDArray:
        """A zero vector may arrive at any time, so under cosine its axis is always there."""
        if self.metric == "euclidean":
            return vectors
        return np.column_stack([unit_rows(vectors), ~vectors.any(axis=1)])

    def build(self, vectors: NDArray, consolidate_at: float, **graph: float) -> None:
        self.facts = {"extra_axis": self.metric == "cosine", "graph": graph}
        self.consolidate_at, width = consolidate_at, vectors.shape[1] + self.facts["extra_axis"]
        self.vectors = _on_disk(max(self.capacity, len(vectors)), width)
        self.index = diskannpy.DynamicMemoryIndex(
            "l2", np.float32, width, len(self.vectors), num_threads=self.threads, **graph
        )
        self.add(vectors, np.arange(len(vectors)))

    def add(self, vectors: NDArray, ids: NDArray) -> None:
        self.vectors[ids] = vectors = self.prepared(vectors)
        self.index.batch_insert(vectors, (ids + 1).astype(np.uint32), self.threads)
        self.live += len(ids)

    def remove(self, ids: NDArray) -> None:
        for one in ids.tolist():
            self.index.mark_deleted(one + 1)
        self.live, self.tombstones = self.live - len(ids), self.tombstones + len(ids)
        if self.tombstones > self.consolidate_at * (self.live + self.tombstones):
            self.index.consolidate_delete()
            self.tombstones = 0

    def configure(self, complexity: int) -> None:
        self.complexity = complexity

    def search(self, query: NDArray, k: int) -> NDArray:
        """Where tombstones use up the search list, the last places hold uninitialised memory.

        It could pass for hits or deleted ids, so a place counts only if its distance is its id's.
        """
        query = self.queries(query)
        tags, distances = self.index.search(query, k, max(k, self.complexity))
        ids = tags.astype(np.int64) - 1
        while k and not self._is_at(ids[k - 1], query, float(distances[k - 1])):
            k -= 1
        tags.fill(0)  # the next search gets this memory
        return ids[:k]

    def _is_at(self, row: int, query: NDArray, distance: float) -> bool:
        if not 0 <= row < len(self.vectors):
            return False
        gap = self.vectors[row] - query
        return math.isclose(gap @ gap, distance, rel_tol=ROUNDING)

    def save(self, folder: Path) -> None:
        self.index.save(str(folder))
        (folder / "facts.json").write_text(json.dumps(self.facts))

    def open(self) -> None:
        tags = np.fromfile(self.folder / "ann.tags", np.uint32, offset=HEADER_BYTES)
        stored = np.fromfile(self.folder / "ann.data", np.float32, offset=HEADER_BYTES)
        stored = stored.reshape(len(tags), -1)
        self.vectors = _on_disk(int(tags.max()), stored.shape[1])
        self.vectors[tags[tags > 0] - 1] = stored[tags > 0]  # the entry point has no tag
        self.index = diskannpy.DynamicMemoryIndex.from_file(
            str(self.folder), len(tags), num_threads=self.threads, **self.facts["graph"]
        )


def _on_disk(rows: int, width: int) -> NDArray:
    """For the copy that answers are checked against, which is no part of the index's memory."""
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, np.float32, "w+", shape=(rows, width)))
