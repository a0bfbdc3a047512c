"""Vectors from a file in any format, with whatever else the file says of each."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from annmark.data import binary, hdf5
from annmark.model import InputError

if TYPE_CHECKING:
    import pyarrow as pa

WORD_SUFFIXES = (".txt", ".vec")
FLOAT32_INTEGERS = 2**24


@dataclass(frozen=True)
class Vectors:
    """One row of `attributes` for each vector; the user's own ids are its column `id`."""

    vectors: NDArray
    attributes: "pa.Table | None" = None
    dimensions: tuple[str, ...] = ()  # the names of the vectors' columns, in lower case

    def aligned(self, base: "Vectors") -> NDArray:
        """In the order of the base's columns, where both name the same."""
        if self.dimensions == base.dimensions or set(self.dimensions) != set(base.dimensions):
            return self.vectors
        return self.vectors[:, [self.dimensions.index(name) for name in base.dimensions]]


def read_vectors(
    path: Path,
    role: Literal["base", "queries"] = "base",
    *,
    id_column: str | None = None,
    vector_column: str | None = None,
) -> Vectors:
    """Binary files are mapped. `role` picks the array of an HDF5 file. NaN is not looked for."""
    if not path.exists():
        raise InputError(f"{path}: there is no such file")
    suffix = path.suffix.lower()
    if suffix in binary.SUFFIXES:
        found = Vectors(binary.read_binary(path))
    elif hdf5.is_hdf5(path):
        found = Vectors(*hdf5.read_part(path, role))
    elif suffix in WORD_SUFFIXES:
        from annmark.data.words import read_words

        vectors, words = read_words(path, True if id_column else False if vector_column else None)
        found = Vectors(_from_text(vectors), words)
    else:
        found = _from_table(path, id_column, vector_column)
    vectors = found.vectors
    if vectors.ndim != 2 or not vectors.size or vectors.dtype.kind not in "biuf":
        raise InputError(
            f"{path} must hold numbers with one vector a row, not {vectors.dtype} of shape "
            f"{vectors.shape}"
        )
    return found


def _from_table(path: Path, id_column: str | None, vector_column: str | None) -> Vectors:
    from annmark.data import columns, tables

    suffix = path.suffix.lower()
    if not path.is_dir() and suffix not in tables.SUFFIXES:
        known = (*binary.SUFFIXES, *hdf5.SUFFIXES, *tables.SUFFIXES, *WORD_SUFFIXES)
        raise InputError(f"{path}: unknown format; the name must end in one of {', '.join(known)}")
    table = columns.with_id(tables.read_table(path, id_column), path, id_column)
    vectors, rest, names = columns.split_vectors(table, path, vector_column)
    if not path.is_dir() and suffix != ".parquet":
        vectors = _from_text(vectors)
    return Vectors(vectors, rest if rest.num_columns else None, tuple(map(str.lower, names)))


def _from_text(vectors: NDArray) -> NDArray:
    """Text has no type: take float32, unless the values are too large for it to tell apart."""
    if vectors.size and max(vectors.max(), -1.0 * vectors.min()) > FLOAT32_INTEGERS:
        return vectors.astype(np.float64, copy=False)
    return vectors.astype(np.float32)
