"""Take queries out of a base."""

import tempfile

import numpy as np
from numpy.typing import NDArray

from annmark.digest import blocks
from annmark.files import cache_folder, writing
from annmark.model import InputError

MOST_BY_DEFAULT = 10_000


def choose_rows(total: int, count: int | None, seed: int, place: str) -> NDArray:
    """In ascending order; by default a tenth of the rows."""
    if count is None:
        count = min(MOST_BY_DEFAULT, max(1, total // 10))
    if not 0 < count < total:
        raise InputError(
            f"{place}: cannot hold out {count:,} of {total:,} rows as queries; "
            "import it with a smaller --hold-out, or with --queries"
        )
    return np.sort(np.random.default_rng(seed).choice(total, count, replace=False))


def kept_mask(total: int, rows: NDArray) -> NDArray:
    kept = np.ones(total, bool)
    kept[rows] = False
    return kept


def without(vectors: NDArray, rows: NDArray) -> NDArray:
    """A mapped file streams into a nameless mapped file, so memory stays small."""
    kept = kept_mask(len(vectors), rows)
    if not isinstance(vectors, np.memmap):
        return vectors[kept]
    jobs = cache_folder("jobs")
    with writing(jobs), tempfile.TemporaryFile(dir=jobs) as file:
        for start, block in blocks(vectors):
            file.write(block[kept[start : start + len(block)]].data)
        file.flush()
        return np.memmap(file, vectors.dtype, "r", shape=(int(kept.sum()), vectors.shape[1]))
