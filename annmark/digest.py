"""Names made from content, so that nothing stale is reused."""

from collections.abc import Iterator

import msgspec
import numpy as np
import xxhash
from numpy.typing import NDArray

BLOCK_BYTES = 4 << 20


def blocks(array: NDArray) -> Iterator[tuple[int, NDArray]]:
    """Consecutive rows with the number of the first, so that a mapped file streams."""
    step = max(1, BLOCK_BYTES // max(1, array[:1].nbytes))
    for start in range(0, len(array), step):
        yield start, np.ascontiguousarray(array[start : start + step])


def digest(*parts: object) -> str:
    """Hash arrays and anything that converts to JSON. The order of keys does not matter."""
    hasher = xxhash.xxh3_128()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(f"{part.dtype.str}{part.shape}".encode())
            for _, block in blocks(part):
                hasher.update(block.view(np.uint8).data)
        else:
            hasher.update(msgspec.json.encode([part], order="sorted"))
    return hasher.hexdigest()
