"""Retrieval metrics as trec_eval defines them, from the places of the relevant documents alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Places:
    """Where relevant documents stand in the rankings of a number of queries."""

    queries: int
    label: NDArray  # the number of the label that makes it relevant
    query: NDArray
    rank: NDArray  # 0 is the top
    grade: NDArray  # above 0

    def count(self, k: float = np.inf) -> NDArray:
        return np.bincount(self.query[self.rank < k], minlength=self.queries)

    def discounted_gain(self, k: int) -> NDArray:
        gains = np.where(self.rank < k, self.grade / np.log2(self.rank + 2), 0)
        return np.bincount(self.query, gains, self.queries)


def ideal_places(queries: int, query: NDArray, grade: NDArray) -> Places:
    """The best ranking that labels allow. A grade of 0 or less is not relevant."""
    order = np.lexsort((-grade, query))
    order = order[grade[order] > 0]
    return Places(queries, order, query[order], places_in_groups(query[order]), grade[order])


def places_in_groups(ascending: NDArray) -> NDArray:
    """For each value, how many equal ones come before it."""
    return np.arange(len(ascending)) - np.searchsorted(ascending, ascending)


def recall(found: Places, ideal: Places, k: int) -> NDArray:
    return _share(found.count(k), ideal.count())


def best_recall(shortlist: Places, depth: int, ideal: Places, k: int) -> NDArray:
    """The recall@k that a perfect reranker would get from the top `depth` of a ranking."""
    return _share(np.minimum(shortlist.count(depth), k), ideal.count())


def ndcg(found: Places, ideal: Places, k: int) -> NDArray:
    return _share(found.discounted_gain(k), ideal.discounted_gain(k))


def reciprocal_rank(found: Places) -> NDArray:
    best = np.zeros(found.queries)
    np.maximum.at(best, found.query, 1 / (found.rank + 1))
    return best


def per_query(found: Places, ideal: Places, cutoffs: list[int]) -> dict[str, NDArray]:
    """Every metric, under a name that carries its cutoff."""
    values = {}
    for k in cutoffs:
        values[f"recall@{k}"] = recall(found, ideal, k)
        values[f"precision@{k}"] = found.count(k) / k
        values[f"ndcg@{k}"] = ndcg(found, ideal, k)
        values[f"hit_rate@{k}"] = (found.count(k) > 0).astype(float)
    return values | {"mrr": reciprocal_rank(found)}


def _share(part: NDArray, whole: NDArray) -> NDArray:
    """0 where there is nothing to find. The order of a sum may round a share to above 1."""
    return np.minimum(part / np.where(whole > 0, whole, 1), 1)
