"""Names, errors and the base of all frozen types."""

from typing import Any, Literal

import msgspec
from numpy.typing import NDArray

Metric = Literal["euclidean", "cosine", "ip", "hamming"]
Mode = Literal["serial", "batch", "paced"]
Isolation = Literal["docker", "venv"]
Wish = Literal["auto", "docker", "venv"]
Convention = Literal["annmark", "ann-benchmarks"]
Status = Literal["error", "crash", "timeout", "out-of-memory", "unavailable", "inconsistent"]
Purpose = Literal["scouting", "own", "shared", "comparison"]
Strategy = Literal["native", "post", "scan"]
Relation = Literal["ignore", "agree", "oppose", "uniform", "zipf"]
Columns = dict[str, dict[str, NDArray]]  # `values`, `null`, and for a list column `starts`
Params = dict[str, Any]


METRIC_NAMES: dict[str, Metric] = {
    "euclidean": "euclidean",
    "l2": "euclidean",
    "cosine": "cosine",
    "angular": "cosine",
    "normalized": "cosine",
    "ip": "ip",
    "dot": "ip",
    "hamming": "hamming",
}


class InputError(Exception):
    """Bad input. The message names the file, the place and the remedy."""


class TrialError(Exception):
    """An algorithm failed. That is a result to store, not a fault of the harness."""

    def __init__(self, status: Status, message: str, log: str = "") -> None:
        super().__init__(message)
        self.status, self.message, self.log = status, message, log


class Frozen(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An immutable value that converts to and from JSON and YAML."""


class Estimate(Frozen, frozen=True):
    value: float
    low: float
    high: float


class Chunk(Frozen, frozen=True):
    """A passage of a text corpus."""

    id: str
    text: str


def curve_name(algorithm: str, strategy: Strategy | None) -> str:
    return f"{algorithm} ({strategy})" if strategy else algorithm


def label(name: str, *groups: Params) -> str:
    """Such as `hnswlib M=16 ef=40`."""
    words = [f"{key}={value}" for group in groups for key, value in group.items()]
    return " ".join([name, *words]).strip()
