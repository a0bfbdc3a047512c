"""Map the binary formats of numpy, TEXMEX, big-ann-benchmarks and cuVS, without copying."""

import io
import math
import struct
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from annmark.model import InputError

# Each row starts with its own length.
VECS_TYPES = {".fvecs": "<f4", ".bvecs": "u1", ".ivecs": "<i4"}
# The file starts with its numbers of rows and columns.
BIN_TYPES = {".fbin": "<f4", ".f16bin": "<f2", ".u8bin": "u1", ".i8bin": "i1", ".ibin": "<i4"}
SUFFIXES = (".npy", *VECS_TYPES, *BIN_TYPES)
BIN_HEADER = struct.Struct("<II")
WIDE_BIN_HEADER = struct.Struct("<QQ")
LONGEST_NPY_HEADER = 1 << 16
ROWS_AT_ONCE = 1 << 16
REMEDY = "Copy or write the file again, or give it the suffix of its real format"


def read_binary(path: Path, suffix: str | None = None) -> NDArray:
    """A read-only array. Of an .ibin file that holds ids and distances, the ids."""
    suffix = (suffix or path.suffix).lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{path}: the suffix must be one of {', '.join(SUFFIXES)}")
    try:
        size = path.stat().st_size
        if size <= 4:
            raise _refusal(path, f"it holds no rows, only {size} bytes")
        if suffix in VECS_TYPES:
            return _read_vecs(path, size, np.dtype(VECS_TYPES[suffix]))
        if suffix in BIN_TYPES:
            return _read_bin(path, size, np.dtype(BIN_TYPES[suffix]))
        return _read_npy(path, size)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _read_npy(path: Path, size: int) -> NDArray:
    # Only the start, because numpy sets aside whatever length a header claims for itself.
    with path.open("rb") as whole, io.BytesIO(whole.read(LONGEST_NPY_HEADER)) as file:
        try:
            is_first = npy.read_magic(file) == (1, 0)
            read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
            shape, by_column, dtype = read_header(file)
        except (ValueError, TypeError, SyntaxError, TokenError, RecursionError) as error:
            raise _refusal(path, "it does not start with a whole .npy header") from error
        offset = file.tell()
    if dtype.kind not in "biuf" or not shape:
        raise InputError(
            f"{path} holds {dtype} of shape {shape}, not rows of numbers; save a plain array with "
            "numpy.save(path, numpy.stack(vectors))"
        )
    _check_size(path, size - offset, shape, dtype)
    return np.memmap(path, dtype, "r", offset, shape, "F" if by_column else "C")


def _read_bin(path: Path, size: int, dtype: np.dtype) -> NDArray:
    with path.open("rb") as file:
        start = file.read(WIDE_BIN_HEADER.size)
    # The upper half of a 64-bit row count is zero, where a short header has its dimension.
    header = BIN_HEADER if any(start[4:8]) else WIDE_BIN_HEADER
    if size <= header.size:
        raise _refusal(path, f"it holds no rows, only {size} bytes")
    shape, held = header.unpack_from(start), size - header.size
    has_distances = dtype == "<i4" and held == 8 * math.prod(shape)
    _check_size(path, held // 2 if has_distances else held, shape, dtype)
    return np.memmap(path, dtype, "r", header.size, shape)


def _check_size(path: Path, held: int, shape: tuple[int, ...], dtype: np.dtype) -> None:
    promise = f"its header promises {' x '.join(f'{n:,}' for n in shape)} values of {dtype}"
    if min(shape) < 1:
        raise _refusal(path, f"it holds no rows: {promise}")
    row_bytes = math.prod(shape[1:]) * dtype.itemsize
    surplus = held - shape[0] * row_bytes
    if surplus < 0:
        raise _refusal(path, f"{promise}, but it ends in {_row(held // row_bytes)}")
    if surplus > 0:
        raise _refusal(path, f"{promise}, but {surplus:,} bytes follow {_row(shape[0] - 1)}")


def _read_vecs(path: Path, size: int, dtype: np.dtype) -> NDArray:
    raw = np.memmap(path, np.uint8, "r")
    dimension = int(raw[:4].view("<i4")[0])
    row_bytes = 4 + dimension * dtype.itemsize
    if not 4 < row_bytes <= size:
        raise _refusal(path, f"{_row(0)} claims {dimension:,} values, in a file of {size:,} bytes")
    rows, rest = divmod(size, row_bytes)
    lengths = np.ndarray(rows + (rest >= 4), "<i4", raw, strides=row_bytes)
    for start in range(0, len(lengths), ROWS_AT_ONCE):
        if (differs := lengths[start : start + ROWS_AT_ONCE] != dimension).any():
            row = start + int(differs.argmax())
            raise _refusal(
                path, f"{_row(row)} claims {lengths[row]:,} values, the others {dimension:,}"
            )
    if rest:
        raise _refusal(path, f"it ends in {_row(rows)}")
    return raw.reshape(rows, row_bytes)[:, 4:].view(dtype)


def _row(number: int) -> str:
    return f"row {number} (counting from 0)"


def _refusal(path: Path, problem: str) -> InputError:
    return InputError(f"{path}: {problem}. {REMEDY}")
