"""Queries with their truth, and the scores of answers to them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from annmark.data.checks import count_zero_vectors
from annmark.digest import digest
from annmark.exact import distances
from annmark.measure.truth import CHECKED_DEPTH, check_supplied_truth, exact_truth
from annmark.metrics import hits
from annmark.model import Dataset, Faults, InputError, Neighbours, Task, Workload

MAX_K = 10_000


def make_workload(dataset: Dataset, k: int) -> Workload:
    most = min(dataset.corpus.rows, MAX_K)
    if not 1 <= k <= most:
        raise InputError(f"k is {k}; on {dataset.corpus.name} it must be from 1 to {most:,}")
    truth = exact_truth(dataset, max(k, CHECKED_DEPTH) + 1)
    check_supplied_truth(dataset, truth)
    return Workload(_task(dataset.queries, k), dataset, dataset.queries, truth, np.arange(len(truth.ids)))


def sample(workload: Workload, count: int) -> Workload:
    """The same seeded sample each time, or the whole workload if it is no larger."""
    total = workload.task.queries
    if total <= count:
        return workload
    part = subset(workload, np.sort(np.random.default_rng(0).permutation(total)[:count]))
    return replace(part, task=_task(part.queries, workload.task.k))


def subset(workload: Workload, rows: NDArray) -> Workload:
    truth = Neighbours(workload.truth.ids[rows], workload.truth.distances[rows])
    return replace(workload, queries=workload.queries[rows], truth=truth, rows=workload.rows[rows])


def _task(queries: NDArray, k: int) -> Task:
    return Task(digest(queries, k), k, len(queries), count_zero_vectors(queries))


@dataclass(frozen=True)
class Scored:
    """Ids, validated against a workload."""

    workload: Workload
    ids: NDArray
    faults: Faults

    @classmethod
    def of(cls, workload: Workload, ids: NDArray) -> "Scored":
        return cls(workload, *hits.validate(ids, workload.dataset.corpus.rows))

    def hit_matrix(self) -> NDArray:
        return self._apply(hits.hit_matrix, self.ids, self.workload.task.k)

    def recalls(self) -> NDArray:
        return self.hit_matrix().mean(axis=1)

    def first_hits(self) -> NDArray:
        return self._apply(hits.hit_matrix, self.ids[:, :1], 1).mean(axis=1)

    def ann_benchmarks_recalls(self) -> NDArray:
        k = self.workload.task.k
        return self._apply(hits.ann_benchmarks_counts, self.ids, k) / k

    def _apply(self, rule: hits.Rule, ids: NDArray, k: int) -> NDArray:
        queries, dataset = self.workload.queries, self.workload.dataset

        def measure(query: NDArray, row: NDArray) -> NDArray:
            return distances(dataset.base, queries[query], row[:, None], dataset.corpus.metric)[
                :, 0
            ]

        return rule(ids, self.workload.truth, k, dataset.corpus, measure)
