"""Every dataset passes through here before anything is measured on it."""

import numpy as np
from numpy.typing import NDArray

from annmark.digest import blocks, digest
from annmark.model import METRIC_NAMES, Corpus, Dataset, InputError, Metric

NATIVE_TYPES = ("float16", "float32", "float64", "uint8", "int8")


def parse_metric(name: str, place: str = "--metric") -> Metric:
    if metric := METRIC_NAMES.get(name.strip().lower()):
        return metric
    raise InputError(
        f"{place}: the metric {name!r} is not supported; use euclidean, cosine, ip or hamming"
    )


def checked_dataset(
    name: str,
    place: str,
    metric: Metric,
    base: NDArray,
    queries: NDArray,
    supplied_truth: NDArray | None = None,
) -> Dataset:
    for what, vectors in (("base vectors", base), ("queries", queries)):
        if vectors.ndim != 2 or not vectors.size or vectors.dtype.kind not in "biuf":
            raise InputError(
                f"{place}: the {what} must be numbers with one vector a row, not "
                f"{vectors.dtype} of shape {vectors.shape}"
            )
    if base.shape[1] != queries.shape[1]:
        raise InputError(
            f"{place}: the base has {base.shape[1]} dimensions and the queries "
            f"{queries.shape[1]}; they must come from the same model"
        )
    if metric == "hamming":
        base, queries = _packed(base, queries, place)
    base, queries = _native(base), _native(queries)
    refuse_non_finite(base, f"{place}: base")
    refuse_non_finite(queries, f"{place}: query")
    corpus = Corpus(
        name=name,
        digest=digest(base, metric),
        metric=metric,
        rows=len(base),
        dimension=base.shape[1],
        dtype=base.dtype.name,
        zero_vectors=count_zero_vectors(base),
    )
    return Dataset(corpus, base, np.array(queries), supplied_truth)


def refuse_non_finite(vectors: NDArray, place: str) -> None:
    if vectors.dtype.kind != "f":
        return
    for start, block in blocks(vectors):
        if not np.isfinite(block).all():
            row = start + int(np.isfinite(block).all(axis=1).argmin())
            raise InputError(
                f"{place} row {row} (counting from 0) holds NaN or infinity; fix or remove it"
            )


def count_zero_vectors(vectors: NDArray) -> int:
    # Few rows start with a zero, and only those need a full look.
    return sum(int((~b[b[:, 0] == 0].any(axis=1)).sum()) for _, b in blocks(vectors))


def _native(vectors: NDArray) -> NDArray:
    if vectors.dtype.name in NATIVE_TYPES:
        return vectors.astype(vectors.dtype.newbyteorder("="), copy=False)
    return vectors.astype(np.promote_types(vectors.dtype, np.float32))


def _packed(base: NDArray, queries: NDArray, place: str) -> tuple[NDArray, NDArray]:
    """Bytes that hold only 0 and 1 are equally far apart whether read as packed or not."""
    if all(((b == 0) | (b == 1)).all() for v in (base, queries) for _, b in blocks(v)):
        base, queries = (
            np.concatenate([np.packbits(block != 0, axis=1) for _, block in blocks(vectors)])
            for vectors in (base, queries)
        )
    if base.dtype != np.uint8 or queries.dtype != np.uint8:
        raise InputError(f"{place}: Hamming vectors must hold 0 and 1, or bits packed into uint8")
    return base, queries
