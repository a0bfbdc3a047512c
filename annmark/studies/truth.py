"""Exact neighbours from files to a file, for use with any other tool."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from annmark.data.binary import BIN_HEADER
from annmark.data.checks import checked_dataset, parse_metric
from annmark.data.vectors import read_vectors
from annmark.files import atomic, check_output
from annmark.measure.truth import exact_truth
from annmark.model import InputError, Metric, Neighbours

ID_TYPES = {".npy": "<i8", ".ivecs": "<i4", ".ibin": "<i4"}


def truth(
    base: str | Path,
    queries: str | Path,
    metric: str,
    k: int = 10,
    output: str | Path | None = None,
    *,
    threads: int | None = None,
) -> Neighbours:
    """The `k` nearest rows of `base` to each query, with ties broken by row number.

    Both files may be in any format that `import` reads. The row numbers count from 0, and are
    also written to `output`: a .npy, .ivecs or .ibin file. `threads` defaults to all cores.
    """
    base, queries, target = Path(base), Path(queries), Path(output) if output else None
    chosen = parse_metric(metric)
    if k < 1 or (threads is not None and threads < 1):
        raise InputError("k and the number of threads must be at least 1")
    if target:
        check_output(target, ID_TYPES, base, queries)
    rows, asked = read_vectors(base, "base").vectors, read_vectors(queries, "queries").vectors
    if k > len(rows):
        raise InputError(f"k is {k:,}, but {base} has only {len(rows):,} rows; lower it")
    if target and len(rows) - 1 > np.iinfo(ID_TYPES[target.suffix.lower()]).max:
        raise InputError(f"{target} cannot number {len(rows):,} rows; write a .npy file")
    dataset = checked_dataset(base.stem, f"{base} and {queries}", chosen, rows, asked)
    found = exact_truth(dataset, k, threads=threads)
    if target:
        _write(target, found, chosen)
    return found


def _write(output: Path, found: Neighbours, metric: Metric) -> None:
    suffix = output.suffix.lower()
    ids = found.ids.astype(ID_TYPES[suffix], copy=False)
    with atomic(output) as draft, draft.open("wb") as file:
        if suffix == ".npy":
            np.save(file, ids)
        elif suffix == ".ivecs":
            np.insert(ids, 0, ids.shape[1], axis=1).tofile(file)
        else:
            file.write(BIN_HEADER.pack(*ids.shape))
            ids.tofile(file)
            _big_ann_distances(found.distances, metric).astype("<f4").tofile(file)


def _big_ann_distances(distances: NDArray, metric: Metric) -> NDArray:
    """As faiss gives them: squared lengths, similarities or counts of bits."""
    if metric == "euclidean":
        return distances**2
    if metric == "cosine":
        return 1 - distances
    return 0 - distances if metric == "ip" else distances
