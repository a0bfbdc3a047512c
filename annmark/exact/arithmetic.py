"""The float64 arithmetic that defines every distance."""

import numpy as np
from numpy.typing import DTypeLike, NDArray

from annmark.model import Metric

BATCH_VALUES = 1 << 18
FLOAT32_WHOLE_NUMBERS = 1 << 24
HALF_INFINITY, HALF_SIGN = 0x7C00, 0x8000
SUBNORMAL = np.finfo(np.float32).smallest_subnormal


def distances(base: NDArray, queries: NDArray, ids: NDArray, metric: Metric) -> NDArray:
    """The distance from `queries[i]` to `base[ids[i, j]]`, bit for bit as `nearest` gives it."""
    owners = np.repeat(np.arange(len(ids)), ids.shape[1])
    return paired(base, np.ravel(ids), queries, owners, metric).reshape(ids.shape)


def paired(
    base: NDArray, rows: NDArray, queries: NDArray, owners: NDArray, metric: Metric
) -> NDArray:
    """The distance from each `base[rows[i]]` to `queries[owners[i]]`; owners never fall."""
    result = np.empty(len(rows))
    step = max(1, BATCH_VALUES // base.shape[1])
    for start in range(0, len(rows), step):
        batch = slice(start, start + step)
        mine = owners[batch]
        nearby = np.ascontiguousarray(queries[mine[0] : mine[-1] + 1])
        result[batch] = _between(gather(base, rows[batch]), nearby, mine - mine[0], metric)
    return result


def gather(vectors: NDArray, rows: NDArray) -> NDArray:
    """A C-ordered copy of some rows."""
    if vectors.flags.c_contiguous and vectors.flags.aligned:  # or else `take` copies everything
        return np.asarray(vectors).take(rows, axis=0)
    return np.ascontiguousarray(vectors[rows])


def widened(vectors: NDArray, precision: DTypeLike) -> NDArray:
    """The same values in C order. numpy's own way from float16 takes four times as long."""
    # Some libraries make the processor flush subnormal numbers, which this way passes through.
    if vectors.dtype == np.float16 and vectors.size and SUBNORMAL * np.float32(2**112):
        signed, unsigned = vectors.view(np.int16), vectors.view(np.uint16)
        if signed.max() < HALF_INFINITY and unsigned.max() < HALF_SIGN + HALF_INFINITY:
            bits = signed.astype(np.int32, order="C").view(np.uint32)
            bits <<= 13
            bits &= 0x8FFFE000  # of the sign's four copies, one stays
            vectors = bits.view(np.float32)
            vectors *= 2.0**112  # the gap between the two exponent biases
    return np.ascontiguousarray(vectors, precision)


def _between(rows: NDArray, queries: NDArray, owners: NDArray, metric: Metric) -> NDArray:
    if metric == "hamming":
        return np.bitwise_count(rows ^ queries.take(owners, axis=0)).sum(axis=1)
    if metric == "euclidean" and rows.dtype == queries.dtype and rows.dtype in (np.uint8, np.int8):
        others = queries.take(owners, axis=0)
        gaps = np.maximum(rows, others)
        gaps -= np.minimum(rows, others, out=others)
        gaps = gaps.view(np.uint8).astype(np.float32)
        squares = np.vecdot(gaps, gaps)
        if squares.max() < FLOAT32_WHOLE_NUMBERS:  # so nothing was rounded
            return np.sqrt(squares, dtype=np.float64)
    left, queries = widened(rows, np.float64), queries.astype(np.float64)
    right = queries.take(owners, axis=0)
    if metric == "euclidean":
        left -= right
        return np.sqrt(_dots(left, left))
    if metric == "ip":
        return 0.0 - _dots(left, right)
    lengths = np.sqrt(_dots(left, left)) * np.sqrt(_dots(queries, queries)).take(owners)
    return 1 - _dots(left, right) / np.where(lengths > 0, lengths, 1)


def _dots(left: NDArray, right: NDArray) -> NDArray:
    # einsum splits longer rows at places that depend on the batch
    parts = [slice(start, start + 4096) for start in range(0, left.shape[1], 4096)]
    first, *others = (np.einsum("ij,ij->i", left[:, part], right[:, part]) for part in parts)
    return sum(others, first)
