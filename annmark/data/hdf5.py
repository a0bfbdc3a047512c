"""The ann-benchmarks HDF5 layout, and VIBE's variant of it."""

from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from annmark.data.checks import checked_dataset, parse_metric
from annmark.model import Dataset, InputError, Metric

FORMAT = 1


def read_hdf5(path: Path, name: str, metric: Metric | None) -> Dataset:
    try:
        with h5py.File(path, "r") as file:
            if file.attrs.get("annmark_format", FORMAT) > FORMAT:
                raise InputError(f"{path} was written by a newer annmark; upgrade to read it")
            metric = _metric(file, path, metric)
            base, queries = _array(file, "train", path), _array(file, "test", path)
            truth = _array(file, "neighbors", path) if "neighbors" in file else None
    except OSError as error:
        raise InputError(f"{path} is not a whole HDF5 file ({error}); get it again") from error
    return checked_dataset(name, str(path), metric, base, queries, truth)


def _metric(file: h5py.File, path: Path, asked: Metric | None) -> Metric:
    if "distance" not in file.attrs:
        if asked:
            return asked
        raise InputError(f"{path} has no `distance` attribute; name the metric with --metric")
    stated = parse_metric(np.asarray(file.attrs["distance"]).astype(str).item(), str(path))
    if asked and asked != stated:
        raise InputError(f"{path} is a {stated} dataset, not {asked}; leave out --metric")
    return stated


def _array(file: h5py.File, name: str, path: Path) -> NDArray:
    stored = file.get(name)
    if not isinstance(stored, h5py.Dataset):
        raise InputError(f"{path} has no array named {name!r}; it holds: {', '.join(file)}")
    offset = stored.id.get_offset()
    if offset is None or stored.dtype.kind not in "iuf" or offset % stored.dtype.itemsize:
        return np.asarray(stored)
    return np.memmap(path, stored.dtype, "r", offset, stored.shape)
