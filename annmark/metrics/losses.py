"""Why a sharded search lost each neighbour, and whether a shard kept a better row back."""

import numpy as np
from numpy.typing import NDArray

from annmark.metrics.hits import among, tie_slack
from annmark.model import Metric, Neighbours

CAUSES = {
    "not_probed": "shard not probed",
    "missed_inside": "missed inside its shard",
    "cut_by_local_k": "cut by local k",
}


def causes(hits: NDArray, homes: NDArray, probed: NDArray, local_k: int) -> dict[str, NDArray]:
    """A matrix like `hits` for each cause. Every miss is in exactly one.

    `homes` is the shard of each true neighbour. A probed shard that holds more of them than
    `local_k` must lose the surplus, however good its index: so many of its misses, the farthest,
    were cut.
    """
    queries = np.arange(len(hits))
    reached = probed[queries[:, None], homes]
    surplus = np.full(probed.shape, -local_k)
    np.add.at(surplus, (queries[:, None], homes), 1)
    lost, cut = reached & ~hits, np.zeros_like(hits)
    for place in reversed(range(hits.shape[1])):
        own = queries, homes[:, place]
        cut[:, place] = lost[:, place] & (surplus[own] > 0)
        surplus[own] -= cut[:, place]
    return dict(zip(CAUSES, (~reached & ~hits, lost & ~cut, cut), strict=True))


def would_change(answers: Neighbours, offered: Neighbours, metric: Metric) -> NDArray:
    """For each query, whether some offered row would enter its top k. A tie changes nothing.

    Empty places are at infinite distance.
    """
    last = answers.distances.max(axis=1, keepdims=True)
    nearer = offered.distances < last - tie_slack(np.nan_to_num(last, posinf=0), metric)
    return (nearer & ~among(offered.ids, answers.ids)).any(axis=1)
