"""Queries with their truth, and the scores of answers to them."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np
from numpy.typing import NDArray

from annmark.data.checks import count_zero_vectors
from annmark.data.tallies import filters_digest
from annmark.digest import digest
from annmark.exact import distances
from annmark.measure.relevance import labels_digest
from annmark.measure.truth import CHECKED_DEPTH, check_supplied_truth, exact_truth
from annmark.metrics import hits
from annmark.metrics.intervals import median_and_range
from annmark.metrics.leaks import Gate
from annmark.model import (
    Dataset,
    Estimate,
    Faults,
    FilterFacts,
    Filters,
    InputError,
    Neighbours,
    Task,
    Workload,
)

MAX_K = 10_000


def make_workload(dataset: Dataset, k: int, filters: Filters | None = None) -> Workload:
    """Under filters, queries that match no row are left out and counted."""
    most = min(dataset.corpus.rows, MAX_K)
    if not 1 <= k <= most:
        raise InputError(f"k is {k}; on {dataset.corpus.name} it must be from 1 to {most:,}")
    queries, depth = dataset.queries, max(k, CHECKED_DEPTH) + 1
    task = Task(digest(queries, k, labels_digest(dataset)), k, len(queries), 0)
    rows = np.arange(len(queries))
    if not filters:
        truth = exact_truth(dataset, depth)
        check_supplied_truth(dataset, truth)
        return _described(Workload(task, dataset, queries, truth, rows), task.digest)

    (matched,) = np.nonzero(filters.counts[filters.of_query])
    if not len(matched):
        raise InputError(f"no row of {dataset.corpus.name} matches any predicate of {filters.name}")
    truth = exact_truth(dataset, depth, filters=filters)
    facts = FilterFacts(
        filters.name, None, Estimate(0, 0, 0), 0, len(rows) - len(matched), filters.synthetic
    )
    task = msgspec.structs.replace(task, filters=facts)
    whole = Workload(task, dataset, queries, truth, rows, filters, Gate(filters.matches).allows)
    return _described(subset(whole, matched), digest(task.digest, filters_digest(filters)))


def sample(workload: Workload, count: int) -> Workload:
    """The same seeded sample each time, or the whole workload if it is no larger."""
    total = workload.task.queries
    if total <= count:
        return workload
    return part(workload, np.sort(np.random.default_rng(0).permutation(total)[:count]))


def part(workload: Workload, rows: NDArray) -> Workload:
    """Some of the queries as a workload of their own."""
    return _described(subset(workload, rows), digest(workload.task.digest, rows))


def subset(workload: Workload, rows: NDArray) -> Workload:
    """Some of the queries, for scoring alone: the task stays that of the whole."""
    truth = Neighbours(workload.truth.ids[rows], workload.truth.distances[rows])
    filters = workload.filters and replace(
        workload.filters, of_query=workload.filters.of_query[rows]
    )
    return replace(
        workload,
        queries=workload.queries[rows],
        truth=truth,
        rows=workload.rows[rows],
        filters=filters,
    )


def selectivities(workload: Workload) -> NDArray:
    """For each query, the share of rows that match."""
    if not (filters := workload.filters):
        return np.ones(len(workload.queries))
    return filters.counts[filters.of_query] / workload.dataset.corpus.rows


def _described(workload: Workload, name: str) -> Workload:
    queries, facts = workload.queries, workload.task.filters
    if facts and workload.filters:
        facts = msgspec.structs.replace(
            facts,
            selectivity=median_and_range(selectivities(workload).tolist()),
            predicates=len(np.unique(workload.filters.of_query)),
        )
    task = Task(name, workload.task.k, len(queries), count_zero_vectors(queries), facts)
    return replace(workload, task=task)


@dataclass(frozen=True)
class Scored:
    """Ids, validated against a workload."""

    workload: Workload
    ids: NDArray
    faults: Faults

    @classmethod
    def of(cls, workload: Workload, ids: NDArray) -> "Scored":
        clean, faults = hits.validate(ids, workload.dataset.corpus.rows)
        if workload.filters and workload.allows:
            query, place = np.nonzero(clean >= 0)
            leaks = ~workload.allows(workload.filters.of_query[query], clean[query, place])
            clean[query[leaks], place[leaks]] = -1
            # Where fewer than k rows match, an empty place is no fault.
            short = workload.truth.counts(min(workload.task.k, ids.shape[1])) - (ids != -1).sum(
                axis=1
            )
            faults = msgspec.structs.replace(
                faults, leaked=int(leaks.sum()), missing=int(short.clip(0).sum())
            )
        return cls(workload, clean, faults)

    @property
    def wanted(self) -> NDArray:
        return self.workload.truth.counts(self.workload.task.k)

    def hit_matrix(self) -> NDArray:
        return self._apply(hits.hit_matrix, self.ids, self.workload.task.k)

    def recalls(self) -> NDArray:
        return self.hit_matrix().sum(axis=1) / self.wanted

    def first_hits(self) -> NDArray:
        return self._apply(hits.hit_matrix, self.ids[:, :1], 1).mean(axis=1)

    def ann_benchmarks_recalls(self) -> NDArray:
        k = self.workload.task.k
        return self._apply(hits.ann_benchmarks_counts, self.ids, k) / self.wanted

    def _apply(self, rule: hits.Rule, ids: NDArray, k: int) -> NDArray:
        queries, dataset = self.workload.queries, self.workload.dataset

        def measure(query: NDArray, row: NDArray) -> NDArray:
            return distances(dataset.base, queries[query], row[:, None], dataset.corpus.metric)[
                :, 0
            ]

        return rule(ids, self.workload.truth, k, dataset.corpus, measure)
