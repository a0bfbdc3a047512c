"""The filter strategies. Predicates are evaluated, and put in the library's form, before timing."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .matches import Matches
from .protocols import BatchFiltering, Batching, Filtering

# Of filters held at once, in all and for each row of a large corpus. A longer pass runs in parts.
PREPARED_BYTES, PREPARED_BYTES_PER_ROW = 256 << 20, 256
FETCHED_PER_CALL = 1 << 22


class Native:
    """The library filters by itself. A request is a query with its prepared filter."""

    def __init__(self, adapter: Any, folder: Path, form: str, corpus_rows: int) -> None:
        self.adapter, self.corpus_rows = adapter, corpus_rows
        arrays = {path.stem: np.load(path, mmap_mode="r") for path in folder.glob("*.npy")}
        counts = arrays.pop("counts").astype(np.int64)
        self.sizes = self.bytes_for(counts) if form == "rows" else np.ones_like(counts)
        self.room = max(PREPARED_BYTES, PREPARED_BYTES_PER_ROW * corpus_rows)
        given = folder / "predicates.json"
        self.predicate = (
            Matches(**arrays).rows if form == "rows" else json.loads(given.read_text()).__getitem__
        )
        self.prepared: dict[int, Any] = {}

    def bytes_for(self, counts: NDArray) -> NDArray:
        """Enough for a bitmap, a list of rows, and a set or a mask."""
        return np.maximum(
            self.corpus_rows // 8, np.minimum(self.corpus_rows, 64 * counts) + 4 * counts
        )

    def parts(self, predicates: Sequence[int]) -> Iterator[slice]:
        """Stretches of a pass whose filters fit in memory together."""
        start, size, seen = 0, 0, set[int]()
        for place, predicate in enumerate(predicates):
            if predicate not in seen:
                if seen and size + self.sizes[predicate] > self.room:
                    yield slice(start, place)
                    start, size, seen = place, 0, set()
                size += self.sizes[predicate]
                seen.add(predicate)
        yield slice(start, len(predicates))

    def prepare(self, predicates: Sequence[int]) -> list[Any]:
        wanted = set(predicates)
        if self.sizes[list(wanted | self.prepared.keys())].sum() > self.room:
            self.prepared = {p: ready for p, ready in self.prepared.items() if p in wanted}
        for predicate in wanted - self.prepared.keys():
            self.prepared[predicate] = self.restrict(self.predicate(predicate))
        return [self.prepared[predicate] for predicate in predicates]

    def restrict(self, predicate: Any) -> Any:
        if not isinstance(self.adapter, Filtering):
            raise TypeError("an Adapter that declares filters needs restrict and search_within")
        return self.adapter.restrict(predicate)

    def search(self, request: tuple[NDArray, Any], k: int) -> Any:
        return self.adapter.search_within(request[0], k, request[1])

    def can_batch(self) -> bool:
        """Libraries take one filter for a whole call."""
        return isinstance(self.adapter, BatchFiltering) and len(self.sizes) == 1

    def search_batch(self, queries: NDArray, k: int, threads: int, filters: list[Any]) -> Any:
        return self.adapter.search_batch_within(queries, k, threads, filters[0])


class Post(Native):
    """Fetch k x `overfetch` rows unfiltered, and keep the first k that match."""

    overfetch: float = 1

    def bytes_for(self, counts: NDArray) -> NDArray:
        return np.full(len(counts), self.corpus_rows // 8)

    def restrict(self, predicate: NDArray) -> NDArray:
        # Ids outside the corpus are clipped onto the last byte, which is empty.
        mask = np.zeros(self.corpus_rows + 16, bool)
        mask[predicate] = True
        return np.packbits(mask, bitorder="little")

    def search(self, request: tuple[NDArray, Any], k: int) -> NDArray:
        return _passing(self.adapter.search(request[0], self._depth(k)), request[1], k)

    def can_batch(self) -> bool:
        return isinstance(self.adapter, Batching)

    def search_batch(self, queries: NDArray, k: int, threads: int, filters: list[Any]) -> Any:
        depth, found = self._depth(k), []
        step = max(1, FETCHED_PER_CALL // depth)
        for start in range(0, len(queries), step):
            fetched = self.adapter.search_batch(queries[start : start + step], depth, threads)
            found += [_passing(ids, filters[n], k) for n, ids in enumerate(fetched, start)]
        return found

    def _depth(self, k: int) -> int:
        return min(self.corpus_rows, max(k, round(k * self.overfetch)))


def _passing(fetched: Any, bits: NDArray, k: int) -> NDArray:
    ids = np.asarray(fetched).ravel().astype(np.uint64)  # -1 becomes huge
    passes = bits.take((ids >> 3).view(np.int64), mode="clip") >> (ids & 7).astype(np.uint8) & 1
    return ids[passes.view(bool)][:k]
