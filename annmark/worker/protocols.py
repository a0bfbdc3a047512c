"""What an adapter must do, and what more it may do."""

from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from numpy.typing import NDArray


@runtime_checkable
class Adapter(Protocol):
    def __init__(self, metric: str, threads: int, workdir: Path) -> None: ...

    def build(self, vectors: NDArray, **params: Any) -> None: ...

    def configure(self, **params: Any) -> None: ...

    def search(self, query: NDArray, k: int) -> NDArray:
        """Row numbers, best first. Return fewer than k, or -1, where there are no more."""


@runtime_checkable
class Batching(Protocol):
    def search_batch(self, queries: NDArray, k: int, threads: int) -> NDArray:
        """One row of ids per query. Without this, single searches run in forked processes."""


@runtime_checkable
class Saving(Protocol):
    def save(self, folder: Path) -> None:
        """Write the whole index into an empty folder, whose size is reported as the index size."""

    def load(self, folder: Path, dimension: int) -> None:
        """Take the place of `build`. The folder is read-only; `dimension` is the row length."""


@runtime_checkable
class Reranking(Protocol):
    def shortlist(self, queries: NDArray, k: int) -> NDArray:
        """The candidates that a search for k would rerank, one row per query. Not timed."""


@runtime_checkable
class Filtering(Protocol):
    def restrict(self, predicate: Any) -> Any:
        """The library's form of a filter, good for any search setting. Not timed.

        The predicate comes as `filters` in algorithm.yml says: matching `rows` in rising order,
        one of the `labels`, or one of the `clauses` as a tree.
        """

    def search_within(self, query: NDArray, k: int, restriction: Any) -> NDArray:
        """Like `search`, among the rows that a result of `restrict` allows."""


@runtime_checkable
class BatchFiltering(Protocol):
    def search_batch_within(
        self, queries: NDArray, k: int, threads: int, restriction: Any
    ) -> NDArray:
        """Used when all queries share one predicate."""


@runtime_checkable
class Describing(Protocol):
    def describe(self, columns: dict[str, dict[str, NDArray]]) -> None:
        """Comes before `build` where filters are labels or clauses, with the columns they name.

        A column has `values`, and may have `null`. In a list column, such as `labels`, row r has
        values[starts[r] : starts[r + 1]].
        """


@runtime_checkable
class Updating(Protocol):
    def add(self, vectors: NDArray, ids: NDArray) -> None:
        """Each id was removed earlier, or is the next unused one; `build` used 0 to its length."""

    def remove(self, ids: NDArray) -> None:
        """These ids are all present. The others keep their numbers."""


@runtime_checkable
class Reserving(Protocol):
    def reserve(self, total: int) -> None:
        """Comes before `build` where updates follow: how many vectors it and `add` get in all."""


@runtime_checkable
class Tracing(Protocol):
    def trace(self, queries: NDArray, k: int) -> dict[str, NDArray]:
        """What searches do, such as the rows `scanned`, with an entry per query. Not timed."""


@runtime_checkable
class Reopening(Protocol):
    def reopen(self) -> None:
        """Called in a forked searcher, to renew what a fork cannot share, such as a connection."""
