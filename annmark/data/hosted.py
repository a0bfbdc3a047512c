"""From a manifest to a dataset, downloading what the cache lacks."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from glob import escape
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import h5py
import numpy as np
from numpy.typing import NDArray

from annmark.catalog.datasets import Manifest, Role, file_name, is_url, read_manifests
from annmark.data.binary import BIN_HEADER, read_binary
from annmark.data.checks import checked_dataset
from annmark.data.hdf5 import read_hdf5
from annmark.data.tags import OWN_FILTERS, read_tags
from annmark.files import cache_folder
from annmark.model import Dataset, InputError, Metric

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T")
CROP = ".crop_nb_"  # as big-ann-benchmarks names its slices, so that they can be reused
REMEDY = "Replace or delete the file, or correct the manifest"


def open_hosted(name: str, manifest_path: Path, metric: Metric | None = None) -> Dataset:
    manifest = read_manifests(manifest_path)[name]
    if metric and metric != manifest.metric:
        raise InputError(f"{name} is a {manifest.metric} dataset, not {metric}; leave out --metric")
    return _Hosted(name, manifest_path, manifest).open()


@dataclass(frozen=True)
class _Hosted:
    name: str
    manifest_path: Path
    manifest: Manifest

    def open(self) -> Dataset:
        """Tags are fetched only when they are asked for."""
        dataset = self._vectors()
        if not self.manifest.tags:
            return dataset
        count = len(dataset.queries)
        asked = cache(partial(self._obtain, "tags.queries", partial(self._tags, count)))
        tables = {
            "attributes": cache(
                partial(self._obtain, "tags.base", partial(self._tags, len(dataset.base)))
            ),
            "query_attributes": asked,
            OWN_FILTERS: cache(lambda: self._obtain("tags.truth", partial(_with_truth, asked()))),
        }
        return replace(dataset, tables={**dataset.tables, **tables})

    def _vectors(self) -> Dataset:
        manifest = self.manifest
        if manifest.file:
            return read_hdf5(self._obtain("file", self._hdf5), self.name, manifest.metric)
        base, queries = self._obtain("base", self._base), self._obtain("queries", self._queries)
        truth = self._obtain("truth", lambda p: read_binary(p, ".ibin")) if manifest.truth else None
        return checked_dataset(self.name, self.name, manifest.metric, base, queries, truth)

    def _obtain(self, role: Role, read: Callable[[Path], T]) -> T:
        """A file put in place by hand passes the same checks as a download."""
        source = attrgetter(role)(self.manifest)
        length = self._base_bytes() if role == "base" else None

        def checked(path: Path) -> T:
            value = read(path)
            if expected := self.manifest.sha256.get(role):
                _check_sum(path, expected, length)
            return value

        if not is_url(source):
            return checked(self.manifest_path.parent / source)
        family = self.manifest_path.stem
        relative = f"{self.name}.hdf5" if role == "file" else f"{family}/{file_name(source)}"
        path = cache_folder("datasets") / relative
        path = self._slice(path) if length else path
        if not path.exists():
            from annmark.data.downloads import download

            download(_mirrored(relative) or source, path, checked, length)
        return checked(path)

    def _base_bytes(self) -> int:
        return BIN_HEADER.size + self.manifest.vector_bytes

    def _slice(self, whole: Path) -> Path:
        """The whole file or a longer slice serves as well."""
        own = whole.with_name(f"{whole.name}{CROP}{self.manifest.rows}")
        others = whole.parent.glob(f"{escape(whole.name)}{CROP}*[0-9]")
        for path in (own, whole, *sorted(others)):
            if path.exists() and path.stat().st_size >= self._base_bytes():
                return path
        return own

    def _hdf5(self, path: Path) -> Path:
        try:
            with h5py.File(path, "r") as file:
                shape = getattr(file.get("train"), "shape", None)
        except OSError as error:
            raise InputError(f"{path} is not a whole HDF5 file ({error}). {REMEDY}") from error
        if shape != (self.manifest.rows, self.manifest.dimension):
            raise self._misfit(path, f"its base has the shape {shape}")
        return path

    def _base(self, path: Path) -> NDArray:
        """The header of a slice may still count the rows of the whole."""
        shape = (self.manifest.rows, self.manifest.dimension)
        if (size := path.stat().st_size) < self._base_bytes():
            raise self._misfit(path, f"it has only {size:,} of {self._base_bytes():,} bytes")
        rows, dimension = np.fromfile(path, "<u4", 2).tolist()
        if rows < shape[0] or dimension != shape[1]:
            raise self._misfit(path, f"its header promises {rows:,} x {dimension:,}")
        return np.memmap(path, self.manifest.dtype, "r", BIN_HEADER.size, shape)

    def _queries(self, path: Path) -> NDArray:
        queries = read_binary(path, Path(file_name(str(self.manifest.queries))).suffix)
        if queries.shape[1:] != (self.manifest.dimension,) or queries.dtype != self.manifest.dtype:
            raise self._misfit(path, f"it holds {queries.dtype} of shape {queries.shape}")
        return queries

    def _tags(self, rows: int, path: Path) -> "pa.Table":
        if len(tags := read_tags(path)) != rows:
            raise InputError(f"{path} has tags for {len(tags):,} vectors, not {rows:,}. {REMEDY}")
        return tags

    def _misfit(self, path: Path, problem: str) -> InputError:
        manifest = self.manifest
        return InputError(
            f"{path}: {problem}, but {self.manifest_path} gives {self.name} as "
            f"{manifest.rows:,} x {manifest.dimension:,} {manifest.dtype}. {REMEDY}"
        )


def _with_truth(tags: "pa.Table", path: Path) -> "pa.Table":
    import pyarrow as pa

    if len(ids := read_binary(path, ".ibin")) != len(tags):
        raise InputError(f"{path} has truth for {len(ids):,} queries, not {len(tags):,}. {REMEDY}")
    return tags.append_column("truth", pa.FixedSizeListArray.from_arrays(ids.ravel(), ids.shape[1]))


def _mirrored(relative: str) -> str | None:
    mirror = os.environ.get("ANNMARK_MIRROR")
    if mirror and not is_url(mirror):
        raise InputError(
            f"ANNMARK_MIRROR is {mirror!r}, not an http or https URL; link files that you already "
            f"have into {cache_folder('datasets')}"
        )
    return f"{mirror.rstrip('/')}/{relative}" if mirror else None


def _check_sum(path: Path, expected: str, length: int | None) -> None:
    found = hashlib.sha256(np.memmap(path, np.uint8, "r")[:length].data).hexdigest()
    if found != expected.lower():
        raise InputError(f"{path}: its SHA-256 is {found}, not {expected}. {REMEDY}")
