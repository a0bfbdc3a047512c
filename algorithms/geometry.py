"""Cosine search for libraries that lack it, or that trip over zero vectors."""

import numpy as np
from numpy.typing import NDArray


def unit_rows(vectors: NDArray) -> NDArray:
    """A float32 copy with rows of length one. Zero rows stay zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
    lengths[lengths == 0] = 1
    return np.divide(vectors, lengths[:, None], out=np.empty(vectors.shape, np.float32))
