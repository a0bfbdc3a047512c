"""Merge debt: each shard is replayed alone, and the candidates that it left out are put back."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from annmark.exact import distances, nearest
from annmark.measure.index import Index
from annmark.measure.sharded import Sharding
from annmark.metrics.losses import would_change
from annmark.model import Neighbours, Params, Workload


def replay_exactly(workload: Workload, sharding: Sharding, depth: int) -> Iterator[Neighbours]:
    dataset, layout = workload.dataset, sharding.layout
    depth = min(depth, workload.task.k)  # a row with k nearer ones beside it can enter no top k
    for shard in range(len(layout.labels)):
        rows = np.flatnonzero(layout.of_row == shard)
        yield nearest(dataset.base, workload.queries, dataset.corpus.metric, depth, rows=rows)


def replay_with(
    index: Index, workload: Workload, sharding: Sharding, depth: int, search: Params
) -> Iterator[Neighbours]:
    setting = sharding.search(search, depth)
    for shard in range(len(sharding.layout.labels)):
        yield _measured(
            workload, index.trace(workload, setting | {"always": [shard]}, depth)["ids"]
        )


def debts(
    workload: Workload, answers: Sequence[NDArray], replays: Iterable[Neighbours]
) -> list[NDArray]:
    """For each set of answers, a matrix of queries and the shards that would change their top k."""
    measured, metric = [_measured(workload, ids) for ids in answers], workload.dataset.corpus.metric
    changes = [[would_change(own, offered, metric) for own in measured] for offered in replays]
    return [np.column_stack(columns) for columns in zip(*changes, strict=True)]


def _measured(workload: Workload, ids: NDArray) -> Neighbours:
    dataset = workload.dataset
    apart = distances(dataset.base, workload.queries, ids.clip(0), dataset.corpus.metric)
    return Neighbours(ids, np.where(ids < 0, np.inf, apart))
