"""Tags in the .spmat layout of big-ann-benchmarks: a sparse matrix with a row for each vector."""

import struct
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from annmark.data.binary import REMEDY
from annmark.model import InputError

if TYPE_CHECKING:
    import pyarrow as pa

TAGS = "tags"
OWN_FILTERS = "filters"  # a dataset's table of each query's `tags`, and the `truth` under them
OWN_NAME = "its own tags"
HEADER = struct.Struct("<qqq")


def read_tags(path: Path) -> "pa.Table":
    """One list column, mapped. The matrix's values say nothing and are not read."""
    import pyarrow as pa

    try:
        size = path.stat().st_size
        with path.open("rb") as file:
            rows, columns, count = HEADER.unpack(file.read(HEADER.size).ljust(HEADER.size, b"\0"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    tags_at = HEADER.size + 8 * (rows + 1)
    if rows < 1 or count < 0 or size != tags_at + 8 * count:
        raise InputError(
            f"{path}: its header promises {rows:,} rows with {count:,} tags, which does not fit "
            f"its {size:,} bytes. {REMEDY}"
        )
    raw = np.memmap(path, np.uint8, "r")
    starts, tags = raw[HEADER.size : tags_at].view("<i8"), raw[tags_at:].view("<i4")[:count]
    if starts[0] != 0 or starts[-1] != count or (starts[1:] < starts[:-1]).any():
        raise InputError(f"{path}: its row pointers do not rise from 0 to {count:,}. {REMEDY}")
    if count and not 0 <= tags.min() <= tags.max() < columns:
        raise InputError(f"{path}: a tag lies outside its {columns:,} columns. {REMEDY}")
    return pa.table({TAGS: pa.LargeListArray.from_arrays(pa.array(starts), pa.array(tags))})
