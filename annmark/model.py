"""The nouns that every layer shares."""

from dataclasses import dataclass
from typing import Literal

from numpy.typing import NDArray

Metric = Literal["euclidean", "cosine", "ip", "hamming"]


class InputError(Exception):
    """Bad input. The message names the file, the place and the remedy."""


@dataclass(frozen=True)
class Neighbours:
    """Row numbers and float64 distances, one row per query, nearest first."""

    ids: NDArray
    distances: NDArray
