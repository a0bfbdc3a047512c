"""Which shard each row lies in.

A layout is `COLUMN[@BUCKETS]`, `COLUMN:N`, `hash:N` or `centroid:N`, or several of them joined by
`+`, of which each splits the shards of those before it.
"""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from annmark.data.buckets import MISSING, OTHER, bucket, is_date
from annmark.data.kinds import is_numeric
from annmark.data.ordering import plain_column, rising_order
from annmark.model import Dataset, InputError
from annmark.worker.sharding import features

MOST_SHARDS = 256
TRAINING_ROWS = 256  # for each centroid
BLOCK_ROWS = 8192
COUNTED = re.compile(r"([^@]*):([^@:]*)")


@dataclass(frozen=True)
class Layout:
    name: str
    labels: list[str]
    of_row: NDArray
    periods: NDArray | None  # for each shard, 0 if it is of the newest, 1 of the next...
    centroids: NDArray

    @property
    def sizes(self) -> NDArray:
        return np.bincount(self.of_row)


@dataclass(frozen=True)
class _Cut:
    labels: list[str]
    codes: NDArray
    is_ordered: bool = False  # the labels run from old to new


def make_layout(dataset: Dataset, text: str, seed: int = 0) -> Layout:
    """No shard is empty. The first part that cuts by a date or number says which are newest."""
    generator = np.random.default_rng(seed)
    names: list[tuple[str, ...]] = [()]
    of_row, ranks = np.zeros(dataset.corpus.rows, np.int64), None
    for word in text.split("+"):
        try:
            cut = _cut(dataset, word.strip(), of_row, generator)
        except InputError as error:
            raise InputError(f"--by {text!r}: {error}") from error
        kept, of_row = np.unique(of_row * len(cut.labels) + cut.codes, return_inverse=True)
        if len(kept) > MOST_SHARDS:
            raise InputError(f"--by {text!r} makes {len(kept):,} shards; the most is {MOST_SHARDS}")
        parents, codes = np.divmod(kept, len(cut.labels))
        names = [(*names[p], cut.labels[c]) for p, c in zip(parents, codes, strict=True)]
        if ranks is not None:
            ranks = ranks[parents]
        elif cut.is_ordered:
            ranks = np.where(np.isin(cut.labels, [MISSING, OTHER])[codes], 1, -codes)
    periods = None if ranks is None else np.unique(ranks, return_inverse=True)[1]
    centroids = [
        sum(block.sum(axis=0) for block in _placed(dataset, rows)) / len(rows)
        for shard in range(len(names))
        for rows in [np.flatnonzero(of_row == shard)]
    ]
    return Layout(text, [" / ".join(n) for n in names], of_row, periods, np.array(centroids))


def _cut(dataset: Dataset, word: str, of_row: NDArray, generator: np.random.Generator) -> _Cut:
    if not (counted := COUNTED.fullmatch(word)):
        if word in ("hash", "centroid"):
            raise InputError(f"say how many shards, as in {word}:8")
        name, _, rule = word.partition("@")
        values = plain_column(dataset, name)
        return _Cut(*bucket(values, rule), _has_order(values))
    name, most = counted[1], min(MOST_SHARDS, dataset.corpus.rows)
    if not (counted[2].isdecimal() and 1 <= (count := int(counted[2])) <= most):
        raise InputError(f"{counted[2]!r} must be a number of shards from 1 to {most}")
    numbered = [f"{name} {number + 1}" for number in range(count)]
    if name == "hash":
        return _Cut(numbered, generator.integers(count, size=len(of_row)))
    if name != "centroid":
        return _even_ranges(plain_column(dataset, name), count)
    codes = np.empty_like(of_row)
    for shard in range(of_row.max() + 1):
        rows = np.flatnonzero(of_row == shard)
        codes[rows] = _clusters(dataset, rows, count, generator)
    return _Cut(numbered, codes)


def _even_ranges(values: pa.Array, count: int) -> _Cut:
    """As an index that starts a new shard whenever one is full."""
    labels, codes = [], np.empty(len(values), np.int64)
    for number, rows in enumerate(np.array_split(rising_order(values), count)):
        ends = (MISSING if end is None else end for end in values.take(rows[[0, -1]]).to_pylist())
        labels.append(f"{number + 1}: {' to '.join(dict.fromkeys(map(str, ends)))}")
        codes[rows] = number
    return _Cut(labels, codes, _has_order(values))


def _has_order(values: pa.Array) -> bool:
    return is_date(values.type) or is_numeric(values.type)


def _clusters(
    dataset: Dataset, rows: NDArray, count: int, generator: np.random.Generator
) -> NDArray:
    from scipy.cluster.vq import kmeans2, vq

    chosen = np.sort(generator.permutation(rows)[: TRAINING_ROWS * count])
    sample = np.concatenate(list(_placed(dataset, chosen)))
    distinct = np.unique(sample, axis=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of an empty cluster, which makes no shard
        centres, _ = kmeans2(sample, generator.permutation(distinct)[:count], 20, minit="matrix")
    return np.concatenate([vq(block, centres)[0] for block in _placed(dataset, rows)])


def _placed(dataset: Dataset, rows: NDArray) -> Iterator[NDArray]:
    for start in range(0, len(rows), BLOCK_ROWS):
        yield features(dataset.base[rows[start : start + BLOCK_ROWS]], dataset.corpus.metric)
