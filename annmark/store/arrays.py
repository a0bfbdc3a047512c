"""Read back an .npz file of our own making, which may have been damaged since."""

import io
import zipfile
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from annmark.parsing import ONE_PARSE

DAMAGE = (
    *(OSError, EOFError, RuntimeError, zipfile.BadZipFile),
    *(ValueError, TypeError, SyntaxError, TokenError),
)


def read_arrays(path: Path) -> dict[str, NDArray] | None:
    """None if the file is lost or damaged.

    `numpy.load` believes each header, so it can skip the checksum or allocate without bound.
    """
    if not path.is_file():
        return None
    try:
        with zipfile.ZipFile(path) as file:
            members = file.infolist()
            # We compress nothing, and a comment is the next member, swallowed.
            if any(member.compress_type or member.comment for member in members):
                return None
            return {m.filename.removesuffix(".npy"): _array(file.read(m)) for m in members}
    except DAMAGE:
        return None


def _array(data: bytes) -> NDArray:
    npy.read_magic(stream := io.BytesIO(data))
    with ONE_PARSE:
        shape, by_column, dtype = npy.read_array_header_1_0(stream)
    values = np.frombuffer(data, dtype, offset=stream.tell())
    return values.reshape(shape, order="F" if by_column else "C").copy()
