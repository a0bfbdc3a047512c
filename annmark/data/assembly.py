"""From a user's own files to a dataset."""

from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from annmark.data import binary, hdf5, holdout
from annmark.data.checks import checked_dataset, refuse_non_finite
from annmark.data.vectors import Vectors, read_vectors
from annmark.model import Dataset, InputError, Metric

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Sources:
    """The files of a corpus, and how to read them."""

    vectors: Path
    queries: Path | None = None
    truth: Path | None = None
    attributes: Path | None = None
    query_attributes: Path | None = None
    id_column: str | None = None
    vector_column: str | None = None
    hold_out: int | None = None
    seed: int = 0


@dataclass(frozen=True)
class Assembly:
    dataset: Dataset
    original: NDArray  # as the file has them
    held_out: NDArray | None


def assemble(sources: Sources, name: str, metric: Metric | None) -> Assembly:
    path = sources.vectors
    if hdf5.is_hdf5(path):
        metric, sources = hdf5.stated_metric(path, metric), _with_own_parts(sources)
    if not metric:
        raise InputError(f"{path} does not say how to measure distance; name it with --metric")
    _refuse_contradictions(sources)
    options = {"id_column": sources.id_column, "vector_column": sources.vector_column}
    found = read_vectors(path, "base", **options)
    found = _annotated(found, path, sources.attributes, sources.id_column)
    _refuse_unknown_id_column(found, sources)
    refuse_non_finite(found.vectors, f"{path}:")
    if sources.queries:
        asked = read_vectors(sources.queries, "queries", **options)
        asked = _annotated(asked, sources.queries, sources.query_attributes, sources.id_column)
        refuse_non_finite(asked.vectors, f"{sources.queries}:")
        base, queries, rows = found.vectors, asked.aligned(found), None
        given = {"attributes": found.attributes, "query_attributes": asked.attributes}
        tables = {key: partial(_itself, table) for key, table in given.items() if table is not None}
    else:
        rows = holdout.choose_rows(len(found.vectors), sources.hold_out, sources.seed, str(path))
        base, queries = holdout.without(found.vectors, rows), found.vectors[rows]
        kept = holdout.kept_mask(len(found.vectors), rows)
        masks = {"attributes": kept, "query_attributes": ~kept}
        tables = {key: partial(_share, found.attributes, mask) for key, mask in masks.items()}
    place = f"{path} and {sources.queries}" if sources.queries not in (None, path) else str(path)
    truth = _read_truth(sources.truth) if sources.truth else None
    dataset = checked_dataset(name, place, metric, base, queries, truth)
    once = {key: cache(table) for key, table in tables.items()}
    return Assembly(replace(dataset, tables=once), found.vectors, rows)


def _with_own_parts(sources: Sources) -> Sources:
    """An HDF5 file brings its queries and its truth, unless others are asked for."""
    path, names = sources.vectors, hdf5.array_names(sources.vectors)
    if sources.queries or sources.hold_out is not None or "test" not in names:
        return sources
    truth = sources.truth or (path if "neighbors" in names else None)
    return replace(sources, queries=path, truth=truth)


def _refuse_contradictions(sources: Sources) -> None:
    if sources.queries and sources.hold_out is not None:
        raise InputError(f"{sources.queries} gives the queries; leave out --hold-out")
    for path in (sources.truth, sources.query_attributes):
        if path and not sources.queries:
            raise InputError(f"{path} speaks of queries; name their vectors with --queries")


def _refuse_unknown_id_column(found: Vectors, sources: Sources) -> None:
    names = found.attributes.column_names if found.attributes is not None else []
    asked = (sources.id_column or "id").lower()
    if asked != "id" and "id" not in names:
        raise InputError(
            f"{sources.vectors}: there is no column {sources.id_column!r} for --id-column; "
            f"beside the vectors there are: {', '.join(names) or 'none'}"
        )


def _annotated(found: Vectors, path: Path, extra: Path | None, id_column: str | None) -> Vectors:
    if not extra:
        return found
    from annmark.data.attributes import add_attributes

    return add_attributes(found, path, extra, id_column)


def _itself(table: "pa.Table") -> "pa.Table":
    return table


def _share(table: "pa.Table | None", mask: NDArray) -> "pa.Table":
    """Holding out shifts the row numbers, so the file's own become the ids if it has none."""
    import pyarrow as pa

    numbers = np.flatnonzero(mask)
    if table is None:
        return pa.table({"id": numbers})
    part = table.take(numbers)
    return part if "id" in part.column_names else part.add_column(0, "id", pa.array(numbers))


def _read_truth(path: Path) -> NDArray:
    if not path.exists():
        raise InputError(f"{path}: there is no such file")
    if hdf5.is_hdf5(path):
        ids = hdf5.read_neighbors(path)
    else:  # big-ann-benchmarks gives its truth all sorts of suffixes
        ids = binary.read_binary(
            path, None if path.suffix.lower() in (".npy", ".ivecs") else ".ibin"
        )
    if ids.dtype.kind not in "iu":
        raise InputError(f"{path} holds {ids.dtype}; truth must be row numbers, a row a query")
    return ids
