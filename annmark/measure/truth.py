"""The host's own exact truth, cached by content. Supplied truth is only ever a cross-check."""

from typing import get_args

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from annmark.data.tags import OWN_FILTERS, OWN_NAME
from annmark.data.tallies import filters_digest
from annmark.digest import digest
from annmark.exact import distances, nearest, nearest_among
from annmark.files import atomic, cache_folder
from annmark.model import Dataset, Filters, InputError, Metric, Neighbours
from annmark.store.arrays import read_arrays

CHECKED_QUERIES = 200
CHECKED_DEPTH = 10
AGREEMENT = 0.98
FLOAT32_SLACK = 1e-4  # others compute their truth in float32


def exact_truth(
    dataset: Dataset, depth: int, *, threads: int | None = None, filters: Filters | None = None
) -> Neighbours:
    """Padded with id -1 at infinite distance where fewer rows than `depth` may be returned.

    Under a dataset's own filters, the truth that was published for them is checked against it.
    """
    truth = _cached(dataset, depth, threads, filters)
    if filters and filters.name == OWN_NAME:
        _check_published(dataset, filters, truth)
    return truth


def _cached(
    dataset: Dataset, depth: int, threads: int | None, filters: Filters | None
) -> Neighbours:
    allowed = [filters_digest(filters)] if filters else []
    path = cache_folder("truth") / f"{digest(dataset.corpus.digest, dataset.queries, *allowed)}.npz"
    if (known := read_arrays(path)) and known["ids"].shape[1] >= depth:
        return Neighbours(known["ids"][:, :depth].copy(), known["distances"][:, :depth].copy())
    truth = _search(dataset, depth, threads, filters)
    with atomic(path) as draft:
        np.savez(draft, ids=truth.ids, distances=truth.distances)
    return truth


def _search(
    dataset: Dataset, depth: int, threads: int | None, filters: Filters | None
) -> Neighbours:
    question = (dataset.base, dataset.queries, dataset.corpus.metric, depth)
    total, unit = (len(dataset.queries), " queries") if filters else (len(dataset.base), " rows")
    with tqdm(desc="Exact truth", total=total, unit=unit, delay=1, disable=None) as bar:
        if filters:
            allowed = (filters.of_query, filters.matches.rows)
            return nearest_among(*question, *allowed, threads=threads, progress=bar.update)
        found = nearest(*question, threads=threads, progress=bar.update)
    padding = ((0, 0), (0, depth - found.ids.shape[1]))
    return Neighbours(
        np.pad(found.ids, padding, constant_values=-1),
        np.pad(found.distances, padding, constant_values=np.inf),
    )


def check_supplied_truth(dataset: Dataset, truth: Neighbours) -> None:
    """Truth that disagrees means that the vectors or the metric are not what the user thinks."""
    supplied, corpus = dataset.supplied_truth, dataset.corpus
    if supplied is None:
        return
    problem = f"{corpus.name}: the supplied truth does not belong to these vectors"
    remedy = "Fix that, or import the vectors without it"
    if supplied.ndim != 2 or len(supplied) != len(dataset.queries) or not supplied.size:
        raise InputError(
            f"{problem}: its shape is {supplied.shape}, for {len(dataset.queries)} queries. "
            f"{remedy}"
        )
    sample = _checked_queries(dataset)
    depth = min(CHECKED_DEPTH, supplied.shape[1], truth.ids.shape[1], corpus.rows)
    queries, ids = dataset.queries[sample], supplied[sample, :depth].astype(np.int64)
    last = truth.distances[sample, depth - 1]
    agreement = _agreement(dataset.base, queries, ids, corpus.metric, last)
    if agreement < AGREEMENT:
        raise InputError(
            f"{problem}: only {agreement:.0%} of a sample are true {corpus.metric} neighbours, "
            f"{_cause(dataset, queries, ids, last)}. {remedy}"
        )


def _check_published(dataset: Dataset, filters: Filters, truth: Neighbours) -> None:
    """Places beyond a query's matches are skipped: publishers fill them in different ways."""
    if (own := dataset.table(OWN_FILTERS)) is None:
        return
    sample, depth = _checked_queries(dataset), min(CHECKED_DEPTH, truth.ids.shape[1])
    ids = np.array(own["truth"].take(sample).to_pylist())[:, :depth]
    exact = truth.distances[sample, : ids.shape[1]]
    true = _near(dataset.base, dataset.queries[sample], ids, dataset.corpus.metric, exact[:, -1])
    for place, predicate in enumerate(filters.of_query[sample]):
        true[place] &= np.isin(ids[place], filters.matches.rows(predicate))
    true = true[np.isfinite(exact)]
    if true.sum() < AGREEMENT * true.size:
        raise InputError(
            f"{dataset.corpus.name}: the published filtered truth does not belong to these vectors "
            f"and tags: only {true.mean():.0%} of a sample are true neighbours that match. "
            "Replace the files, or correct the manifest"
        )


def _checked_queries(dataset: Dataset) -> NDArray:
    return np.unique(np.linspace(0, len(dataset.queries) - 1, CHECKED_QUERIES).astype(int))


def _agreement(
    base: NDArray, queries: NDArray, ids: NDArray, metric: Metric, last: NDArray
) -> float:
    return float(_near(base, queries, ids, metric, last).mean())


def _near(base: NDArray, queries: NDArray, ids: NDArray, metric: Metric, last: NDArray) -> NDArray:
    inside = (ids >= 0) & (ids < len(base))
    limit = last + FLOAT32_SLACK * np.abs(last) + (1e-6 if metric == "cosine" else 0)
    near = distances(base, queries, np.where(inside, ids, 0), metric) <= limit[:, None]
    return near & inside


def _cause(dataset: Dataset, queries: NDArray, ids: NDArray, last: NDArray) -> str:
    base, metric = dataset.base, dataset.corpus.metric
    if _agreement(base, queries, ids - 1, metric, last) >= AGREEMENT:
        return "because its ids count from 1, not 0"
    if ids.max() >= len(base):
        return f"and it names row {ids.max():,} of {len(base):,}, so it is for a larger base"
    for other in set(get_args(Metric)) - {metric, "hamming"}:
        last = nearest(base, queries, other, ids.shape[1]).distances[:, -1]
        if _agreement(base, queries, ids, other, last) >= AGREEMENT:
            return f"because it was computed for the metric {other}"
    return "as if the rows were changed or reordered, or it was computed too coarsely"
