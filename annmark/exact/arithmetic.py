"""The float64 arithmetic that defines every distance."""

import numpy as np
from numpy.typing import NDArray

from annmark.model import Metric

BATCH_VALUES = 1 << 16


def distances(base: NDArray, queries: NDArray, ids: NDArray, metric: Metric) -> NDArray:
    """The distance from `queries[i]` to `base[ids[i, j]]`, bit for bit as `nearest` gives it."""
    rows = np.ravel(ids)
    owners = np.repeat(np.arange(len(ids)), ids.shape[1])
    result = np.empty(len(rows))
    step = max(1, BATCH_VALUES // base.shape[1])
    for start in range(0, len(rows), step):
        batch = slice(start, start + step)
        result[batch] = _between(base[rows[batch]], queries[owners[batch]], metric)
    return result.reshape(ids.shape)


def _between(left: NDArray, right: NDArray, metric: Metric) -> NDArray:
    if metric == "hamming":
        return np.bitwise_count(left ^ right).sum(axis=1)
    left, right = left.astype(np.float64), right.astype(np.float64)
    if metric == "euclidean":
        return np.sqrt(_dots(left - right, left - right))
    if metric == "ip":
        return 0.0 - _dots(left, right)
    lengths = np.sqrt(_dots(left, left)) * np.sqrt(_dots(right, right))
    return 1 - _dots(left, right) / np.where(lengths > 0, lengths, 1)


def _dots(left: NDArray, right: NDArray) -> NDArray:
    return np.einsum("ij,ij->i", left, right)
