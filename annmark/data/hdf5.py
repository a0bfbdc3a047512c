"""The ann-benchmarks HDF5 layout, VIBE's variant of it, and our additions under `annmark/`."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import h5py
import numpy as np
from numpy.typing import NDArray

from annmark.data.binary import read_binary
from annmark.data.checks import checked_dataset, parse_metric
from annmark.data.holdout import without
from annmark.digest import blocks, digest
from annmark.files import atomic
from annmark.model import Dataset, InputError, Metric, Neighbours

if TYPE_CHECKING:
    import pyarrow as pa

FORMAT = 1
SUFFIXES = (".hdf5", ".h5")
PARTS = {"base": ("train", "attributes"), "queries": ("test", "query_attributes")}


@dataclass(frozen=True)
class Reference:
    """A binary file that stands in for `train`, less the rows that became queries."""

    path: Path
    vectors: NDArray
    held_out: NDArray | None


def is_hdf5(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES or (path.is_file() and h5py.is_hdf5(path))


def array_names(path: Path) -> set[str]:
    with _opened(path) as file:
        return set(file)


def read_hdf5(path: Path, name: str, metric: Metric | None) -> Dataset:
    metric = stated_metric(path, metric)
    with _opened(path) as file:
        base, queries = _vectors(file, "train", path), _array(file, "test", path)
        truth = _array(file, "neighbors", path) if "neighbors" in file else None
        tables = {
            key: cache(partial(_table, _array(file, f"annmark/{key}", path), key, path))
            for key in file.get("annmark", ())
        }
    return replace(checked_dataset(name, str(path), metric, base, queries, truth), tables=tables)


def read_part(path: Path, role: str) -> tuple[NDArray, "pa.Table | None"]:
    """The base or the queries, with their attributes. A file's only array serves as either."""
    name, key = PARTS[role]
    with _opened(path) as file:
        vectors = _vectors(file, next(iter(file)) if len(file) == 1 else name, path)
        if f"annmark/{key}" not in file:
            return vectors, None
        return vectors, _table(_array(file, f"annmark/{key}", path), key, path)


def read_neighbors(path: Path) -> NDArray:
    with _opened(path) as file:
        return _array(file, "neighbors", path)


def stated_metric(path: Path, asked: Metric | None) -> Metric:
    with _opened(path) as file:
        distance = file.attrs.get("distance")
    if distance is None:
        if asked:
            return asked
        raise InputError(f"{path} has no `distance` attribute; name the metric with --metric")
    stated = parse_metric(np.asarray(distance).astype(str).item(), str(path))
    if asked and asked != stated:
        raise InputError(f"{path} is a {stated} dataset, not {asked}; leave out --metric")
    return stated


def write_hdf5(
    path: Path, dataset: Dataset, truth: Neighbours, dimension: int, reference: Reference | None
) -> None:
    """Hamming vectors are unpacked to `dimension` bits, and their distances are fractions."""
    metric = dataset.corpus.metric
    bits = dimension if metric == "hamming" else None
    with atomic(path) as draft, h5py.File(draft, "w", alignment_interval=64) as file:
        file.attrs.update(
            annmark_format=FORMAT,
            type="dense",
            distance="angular" if metric == "cosine" else metric,
            dimension=dimension,
            point_type="bit" if bits else "float",
        )
        if reference:
            _write_reference(file, reference, path)
        else:
            _write_vectors(file, "train", dataset.base, bits)
        _write_vectors(file, "test", dataset.queries, bits)
        file["neighbors"], file["distances"] = truth.ids, truth.distances / (bits or 1)
        for name, table in dataset.tables.items():
            file[f"annmark/{name}"] = _parquet_bytes(table())


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r") as file:
            if file.attrs.get("annmark_format", FORMAT) > FORMAT:
                raise InputError(f"{path} was written by a newer annmark; upgrade to read it")
            yield file
    except OSError as error:
        raise InputError(f"{path} is not a whole HDF5 file ({error}); get it again") from error
    except MemoryError as error:
        raise InputError(
            f"{path} does not fit in memory; write it without chunks or compression, so that it "
            "can be mapped"
        ) from error


def _array(file: h5py.File, name: str, path: Path) -> NDArray:
    stored = file.get(name)
    if not isinstance(stored, h5py.Dataset):
        raise InputError(f"{path} has no array named {name!r}; it holds: {', '.join(file)}")
    if not _is_written(stored):
        raise InputError(
            f"{path}: {name!r} promises the shape {stored.shape}, but its values were not all "
            "written; get or write the file again"
        )
    offset = stored.id.get_offset()
    if offset is None or stored.dtype.kind not in "biuf" or offset % stored.dtype.itemsize:
        return np.asarray(stored)
    return np.memmap(path, stored.dtype, "r", offset, stored.shape)


def _is_written(stored: h5py.Dataset) -> bool:
    """HDF5 reads what was never written as zeros, however much of it there is."""
    if stored.chunks:
        counts = (-(-n // chunk) for n, chunk in zip(stored.shape, stored.chunks, strict=True))
        return stored.id.get_num_chunks() >= math.prod(counts)
    return stored.is_virtual or stored.id.get_storage_size() >= stored.nbytes


def _vectors(file: h5py.File, name: str, path: Path) -> NDArray:
    if name != "train" or "reference" not in file:
        return _array(file, name, path)
    stored = file["reference"]
    source = Path(os.path.normpath(path.resolve().parent / stored.attrs["path"]))
    if not source.exists():
        raise InputError(f"{path} refers to {source}, which is gone; put it back or import again")
    vectors = read_binary(source)
    if digest(vectors) != stored.attrs["digest"]:
        raise InputError(f"{path} refers to {source}, which has changed; import it again")
    return without(vectors, stored["held_out"][:]) if "held_out" in stored else vectors


def _write_reference(file: h5py.File, reference: Reference, path: Path) -> None:
    stored = file.create_group("reference")
    source = reference.path.parent.resolve() / reference.path.name
    stored.attrs["path"] = os.path.relpath(source, path.parent.resolve())
    stored.attrs["digest"] = digest(reference.vectors)
    if reference.held_out is not None:
        stored["held_out"] = reference.held_out


def _write_vectors(file: h5py.File, name: str, vectors: NDArray, bits: int | None) -> None:
    shape = (len(vectors), bits or vectors.shape[1])
    stored = file.create_dataset(name, shape, bool if bits else vectors.dtype)
    for start, block in blocks(vectors):
        rows = np.unpackbits(block, axis=1, count=bits).view(bool) if bits else block
        stored[start : start + len(block)] = rows


def _table(stored: NDArray, name: str, path: Path) -> "pa.Table":
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        return pq.ParquetFile(pa.BufferReader(stored.tobytes())).read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: the table {name!r} is damaged; import it again") from error


def _parquet_bytes(table: "pa.Table") -> NDArray:
    import pyarrow as pa
    import pyarrow.parquet as pq

    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd")
    return np.frombuffer(sink.getvalue(), np.uint8)
