"""What to know about a dataset before trusting figures measured on it."""

import numpy as np
import xxhash
from numpy.typing import NDArray

from annmark.data.checks import count_zero_vectors
from annmark.digest import blocks
from annmark.exact import distances
from annmark.model import Dataset, Frozen, Metric, Neighbours

SAMPLE = 200
CONTRAST_RANK = 10


class Profile(Frozen, frozen=True):
    """The two figures of hardness are medians over queries, and None where undefined."""

    metric: Metric
    rows: int
    queries: int
    dimension: int
    dtype: str
    duplicates: int  # base rows that repeat an earlier one
    zero_vectors: int
    zero_queries: int
    queries_in_base: int
    intrinsic_dimension: float | None
    relative_contrast: float | None
    attributes: dict[str, str]


def profile(dataset: Dataset, truth: Neighbours, dimension: int) -> Profile:
    corpus = dataset.corpus
    rows = np.sort(_fingerprints(dataset.base))
    with np.errstate(all="ignore"):
        alike = dataset.queries.astype(dataset.base.dtype)
    queries = _fingerprints(alike)[(alike == dataset.queries).all(axis=1)]
    places = np.minimum(np.searchsorted(rows, queries), len(rows) - 1)
    intrinsic, contrast = (None, None) if corpus.metric == "ip" else _hardness(dataset, truth)
    return Profile(
        metric=corpus.metric,
        rows=corpus.rows,
        queries=len(dataset.queries),
        dimension=dimension,
        dtype=corpus.dtype,
        duplicates=int((rows[1:] == rows[:-1]).sum()),
        zero_vectors=corpus.zero_vectors,
        zero_queries=count_zero_vectors(dataset.queries),
        queries_in_base=int((rows[places] == queries).sum()),
        intrinsic_dimension=intrinsic,
        relative_contrast=contrast,
        attributes=_attribute_types(dataset),
    )


def _attribute_types(dataset: Dataset) -> dict[str, str]:
    if (attributes := dataset.table("attributes")) is None:
        return {}
    from annmark.data.kinds import in_words  # pyarrow loads slowly

    return {field.name: in_words(field.type) for field in attributes.schema}


def _fingerprints(vectors: NDArray) -> NDArray:
    """Adding zero turns -0.0 into 0.0."""
    rows = (row for _, block in blocks(vectors) for row in block + 0)
    return np.fromiter(map(xxhash.xxh3_64_intdigest, rows), np.uint64, len(vectors))


def _hardness(dataset: Dataset, truth: Neighbours) -> tuple[float | None, float | None]:
    """Local intrinsic dimension (Hill's estimator), and mean over tenth-nearest distance."""
    random, metric = np.random.default_rng(0), dataset.corpus.metric
    asked = random.permutation(len(dataset.queries))[:SAMPLE]
    others = random.integers(len(dataset.base), size=(len(asked), SAMPLE))
    near = truth.distances[asked]
    far = distances(dataset.base, dataset.queries[asked], others, metric)
    if metric == "cosine":  # in proportion to the distance between unit vectors
        near, far = (np.sqrt(np.where(each > 1e-12, each, 0)) for each in (near, far))
    with np.errstate(all="ignore"):
        logs = np.log(np.where(near > 0, near[:, -1:] / near, 1))
        intrinsic = ((near > 0).sum(axis=1) - 1) / logs.sum(axis=1)
        contrast = far.mean(axis=1) / near[:, :CONTRAST_RANK][:, -1]
    return _median(intrinsic), _median(contrast)


def _median(values: NDArray) -> float | None:
    defined = values[np.isfinite(values)]
    return float(np.median(defined)) if len(defined) else None
