"""The rows that are live at one moment of a schedule, with exact truth among them."""

from dataclasses import replace

import msgspec
import numpy as np
from numpy.typing import NDArray

from annmark.data.schedules import Change, Schedule
from annmark.digest import digest
from annmark.exact import nearest_among
from annmark.model import Filters, Neighbours, Workload
from annmark.worker.matches import Matches


class LiveRows:
    """All of these arrays have a place for each id."""

    def __init__(self, whole: Workload, schedule: Schedule) -> None:
        self.whole, base = whole, whole.dataset.base
        self.rows = np.arange(len(base))  # whose vector each id has
        self.is_live = np.isin(self.rows, schedule.first)
        self.is_original = self.is_live.copy()  # in the first build, and untouched since
        self.replaces = any((change.added != change.rows).any() for change in schedule.changes)
        self.vectors = np.array(base) if self.replaces else base

    @property
    def ids(self) -> NDArray:
        return np.flatnonzero(self.is_live)

    def apply(self, change: Change) -> None:
        self.is_live[change.removed] = self.is_original[change.removed] = False
        self.is_live[change.added], self.rows[change.added] = True, change.rows
        if self.replaces:
            self.vectors[change.added] = self.whole.dataset.base[change.rows]

    def workload(self) -> Workload:
        """For scoring ids, until the next change. Being live is its one predicate."""
        whole, ids, is_live = self.whole, self.ids, self.is_live
        matches = Matches(ids, np.array([[0, len(ids)]]), np.array([0, 1]), np.array([True]))
        of_query, metric = np.zeros(len(whole.queries), np.int64), whole.dataset.corpus.metric
        truth = nearest_among(
            self.vectors, whole.queries, metric, whole.task.k + 1, of_query, matches.rows
        )
        counts = np.array([len(ids)])
        return replace(
            whole,
            task=msgspec.structs.replace(
                whole.task, digest=digest(whole.task.digest, ids, self.rows)
            ),
            dataset=replace(whole.dataset, base=self.vectors),
            truth=truth,
            filters=Filters("live", False, of_query, matches, counts, lambda: None, lambda: None),
            allows=lambda _, asked: is_live[asked],
        )

    def by_row(self, workload: Workload) -> Workload:
        """With truth in the dataset's rows, for slicing: attributes go with the vectors."""
        truth = workload.truth
        rows = np.where(truth.ids < 0, -1, self.rows[truth.ids])
        return replace(self.whole, truth=Neighbours(rows, truth.distances))
