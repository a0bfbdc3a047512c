"""What a timed pass asks, and of whom: the adapter itself, or a filter strategy around it."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from .filtering import Native
from .protocols import Batching


@dataclass(frozen=True)
class Load:
    copies: list[NDArray]  # of the queries, one for each repeat
    others: NDArray  # to warm up with
    k: int
    cores: int
    rate: float | None
    warm_up: float


class Plain:
    def __init__(self, adapter: Any) -> None:
        self.adapter, self.search = adapter, adapter.search
        self.can_batch = isinstance(adapter, Batching)

    def requests(self, copies: Sequence[NDArray]) -> list[Any]:
        return [query for queries in copies for query in queries]

    def search_batch(self, queries: NDArray, k: int, threads: int) -> Any:
        return self.adapter.search_batch(queries, k, threads)


class Within:
    """The nth query gets the nth filter. Warm-up queries borrow them in turn."""

    def __init__(self, strategy: Native, predicates: Sequence[int]) -> None:
        self.strategy, self.search = strategy, strategy.search
        self.filters, self.can_batch = strategy.prepare(predicates), strategy.can_batch()

    def requests(self, copies: Sequence[NDArray]) -> list[Any]:
        return [pair for queries in copies for pair in zip(queries, itertools.cycle(self.filters))]

    def search_batch(self, queries: NDArray, k: int, threads: int) -> Any:
        filters = list(itertools.islice(itertools.cycle(self.filters), len(queries)))
        return self.strategy.search_batch(queries, k, threads, filters)


Searcher = Plain | Within
