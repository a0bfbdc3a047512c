"""The Vamana graph, in memory. Under filters it is Filtered-DiskANN."""

from array import array
from collections.abc import Container
from functools import cached_property

import diskannpy
import numpy as np
from numpy.typing import NDArray

from .diskann_index import DiskannIndex

HEADER_WORDS, START_WORD = 6, 3
LARGEST_K = 10_000


class Adapter(DiskannIndex):
    most = 0
    labels: list[list[str]] | None = None

    def describe(self, columns: dict[str, dict[str, NDArray]]) -> None:
        values, starts = columns["labels"]["values"].astype(str), columns["labels"]["starts"]
        self.labels = [own.tolist() or ["none"] for own in np.split(values, starts[1:-1])]

    def build(self, vectors: NDArray, graph_degree: int, complexity: int, alpha: float) -> None:
        self.facts["labelled"] = bool(self.labels)
        diskannpy.build_memory_index(
            self.prepared(vectors),
            self.distance,
            str(self.folder),
            complexity=complexity,
            graph_degree=graph_degree,
            num_threads=self.threads,
            alpha=alpha,
            filter_labels=self.labels,
            filter_complexity=complexity if self.labels else 0,
        )
        self.labels = None
        self.finish_build()

    def open(self) -> None:
        self.index = diskannpy.StaticMemoryIndex(
            str(self.folder), self.threads, 100, enable_filters=self.facts["labelled"]
        )

    def configure(self, complexity: int) -> None:
        self.complexity = complexity
        self.most = self.most or self._reachable(self._graph[0][START_WORD], None)

    def search(self, query: NDArray, k: int) -> NDArray:
        k = min(k, self.most)
        return self.index.search(self.queries(query), k, max(k, self.complexity))[0]

    def search_batch(self, queries: NDArray, k: int, threads: int) -> NDArray:
        k, queries = min(k, self.most), self.queries(queries)
        return self.index.batch_search(queries, k, max(k, self.complexity), threads)[0]

    def restrict(self, label: int) -> tuple[str, int]:
        start, rows = self._label_graphs[str(label)]
        return str(label), self._reachable(start, rows)

    def search_within(self, query: NDArray, k: int, restriction: tuple[str, int]) -> NDArray:
        label, most = restriction
        k = min(k, most)
        return self.index.search(self.queries(query), k, max(k, self.complexity), label)[0]

    def _reachable(self, start: int, allowed: Container[int] | None) -> int:
        """How many rows a search can find. Asked for more, diskannpy returns garbage."""
        words, places = self._graph
        seen, waiting = {start}, [start]
        while waiting and len(seen) < LARGEST_K:
            place = places[waiting.pop()]
            fresh = set(words[place + 1 : place + 1 + words[place]]) - seen
            fresh = fresh if allowed is None else {row for row in fresh if row in allowed}
            seen |= fresh
            waiting += fresh
        return len(seen) if len(seen) < LARGEST_K else len(places)

    @cached_property
    def _graph(self) -> tuple[memoryview, array]:
        """The graph file's words, and where each row starts: its degree, then its neighbours."""
        words = np.memmap(self.folder / "ann", np.uint32, "r").data
        places, place = array("q"), HEADER_WORDS
        while place < len(words):
            places.append(place)
            place += 1 + words[place]
        return words, places

    @cached_property
    def _label_graphs(self) -> dict[str, tuple[int, set[int]]]:
        """Each label's entry point and rows. The library's files number the labels anew."""

        def table(name: str, separator: str) -> list[list[str]]:
            lines = (self.folder / f"ann_{name}.txt").read_text().splitlines()
            return [line.split(separator) for line in lines]

        rows: dict[str, set[int]] = {}
        for row, numbers in enumerate(table("labels", ",")):
            for number in numbers:
                rows.setdefault(number, set()).add(row)
        starts = dict(table("labels_to_medoids", ", "))
        return {name: (int(starts[n]), rows[n]) for name, n in table("labels_map", "\t")}
