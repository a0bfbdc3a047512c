"""What is searched, and with which queries and filters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from annmark.model.basics import (
    Columns,
    Estimate,
    Frozen,
    Metric,
)
from annmark.worker.matches import Matches

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Neighbours:
    """Row numbers and float64 distances, one row per query, nearest first."""

    ids: NDArray
    distances: NDArray

    def counts(self, k: int) -> NDArray:
        """For each query, k, or the number of matching rows if that is less."""
        return (self.ids[:, :k] >= 0).sum(axis=1)


class Corpus(Frozen, frozen=True):
    """What the records remember of a dataset's base vectors."""

    name: str
    digest: str
    metric: Metric
    rows: int
    dimension: int
    dtype: str
    zero_vectors: int


@dataclass(frozen=True)
class Dataset:
    """Checked vectors. Hamming vectors are packed eight bits to a byte."""

    corpus: Corpus
    base: NDArray
    queries: NDArray
    supplied_truth: NDArray | None = None
    tables: Mapping[str, Callable[[], "pa.Table"]] = field(default_factory=dict)  # cached readers

    def table(self, name: str) -> "pa.Table | None":
        """Such as `attributes` or `query_attributes`: a row a vector, with own ids in `id`."""
        return self.tables[name]() if name in self.tables else None


@dataclass(frozen=True)
class Labels:
    """One attribute's values as numbers, for indexes that take labels when they are built."""

    column: str
    starts: NDArray  # row r has values[starts[r] : starts[r + 1]]
    values: NDArray
    of_predicate: NDArray


@dataclass(frozen=True)
class Filters:
    """A predicate for each query."""

    name: str
    synthetic: bool  # the attributes were made up
    of_query: NDArray  # a predicate's number
    matches: Matches
    counts: NDArray  # of matching rows, for each predicate
    labels: Callable[[], Labels | None]  # None unless each predicate asks for one label
    clauses: Callable[[], "Clauses | None"]  # None unless a small expression tree can say them


@dataclass(frozen=True)
class Clauses:
    """The predicates as trees over columns, for indexes that evaluate filters themselves."""

    columns: Columns
    trees: list[Any]


class FilterFacts(Frozen, frozen=True):
    """What the records remember of a workload's filters."""

    family: str  # the workloads of one family differ in selectivity alone
    band: str | None  # None for all of a family's queries together
    selectivity: Estimate  # the share of rows that match: the median and the range over queries
    predicates: int
    unmatched_queries: int  # left out
    synthetic: bool


class Task(Frozen, frozen=True):
    """What the records remember of a workload."""

    digest: str
    k: int
    queries: int
    zero_queries: int
    filters: FilterFacts | None = None


@dataclass(frozen=True)
class Workload:
    """Queries on a dataset, with truth one place deeper than k so that ties can be seen."""

    task: Task
    dataset: Dataset
    queries: NDArray
    truth: Neighbours
    rows: NDArray  # the queries' numbers in the dataset
    filters: Filters | None = None
    allows: Callable[[NDArray, NDArray], NDArray] | None = None  # for predicates and rows
