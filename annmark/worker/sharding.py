"""An adapter that holds one of another algorithm per shard. Routing and merging are timed too."""

import importlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .loops import pack, store

INNER_FOLDER = "inner"
SMALLEST_INDEX = 50  # rows; libraries cannot train on fewer, so such a shard is scanned


def features(vectors: NDArray, metric: str) -> NDArray:
    """Where vectors lie in the Euclidean space that centroids are taken in."""
    if metric == "hamming":
        vectors = np.unpackbits(vectors, axis=-1)
    placed = vectors.astype(np.float64)
    if metric != "cosine":
        return placed
    lengths = np.sqrt(np.einsum("...i,...i->...", placed, placed))[..., None]
    return placed / np.where(lengths, lengths, 1)


def ranked(vectors: NDArray, rows: NDArray, query: NDArray, metric: str) -> NDArray:
    """Rising `rows`, nearest first. In float64, so that rounding loses no neighbour."""
    others, place = features(vectors[rows], metric), features(query, metric)
    if metric in ("cosine", "ip"):
        keys = -np.einsum("ij,j->i", others, place)
    else:
        others -= place
        keys = np.einsum("ij,ij->i", others, others)
    return rows[keys.argsort(kind="stable")]


class Scan:
    def __init__(self, metric: str, threads: int, workdir: Path) -> None:
        self.metric = metric

    def build(self, vectors: NDArray, **params: Any) -> None:
        self.vectors = vectors

    def configure(self, **params: Any) -> None:
        """There is nothing to set."""

    def search(self, query: NDArray, k: int) -> NDArray:
        return ranked(self.vectors, np.arange(len(self.vectors)), query, self.metric)[:k]


class Sharded:
    """A subclass names its `package`, which holds the layout and the inner algorithm's sources."""

    package: str
    folder: Path

    def __init__(self, metric: str, threads: int, workdir: Path) -> None:
        self.metric, self.threads, self.workdir = metric, threads, workdir
        self.inner = importlib.import_module(f"{self.package}.{INNER_FOLDER}.adapter").Adapter
        with np.load(self.folder / "layout.npz") as layout:
            of_row, self.centroids = layout["of_row"], layout["centroids"]
        sizes = np.bincount(of_row)
        self.members = np.split(np.argsort(of_row, kind="stable"), sizes.cumsum()[:-1])
        self.offsets = np.square(self.centroids).sum(axis=1) / 2 * (metric != "ip")

    def build(self, vectors: NDArray, **_: Any) -> None:
        """Each shard's parameters are in the layout, scaled to its size."""
        self.vectors, self.shards = vectors, []
        builds = json.loads((self.folder / "builds.json").read_text())
        for number, (rows, (name, params)) in enumerate(zip(self.members, builds, strict=True)):
            (workdir := self.workdir / str(number)).mkdir()
            kind = self.inner if len(rows) >= SMALLEST_INDEX else Scan
            self.shards.append(kind(self.metric, self.threads, workdir))
            try:
                self.shards[-1].build(vectors[rows], **params)
            except (RuntimeError, ValueError) as error:
                raise RuntimeError(f"shard {name!r}, of {len(rows):,} rows: {error}") from error

    def configure(
        self,
        searches: list[dict[str, Any]],
        local_k: int,
        always: list[int],
        nearest: int = 0,
        patience: int = 0,
        onward: list[int] | None = None,
    ) -> None:
        """Probe some shards `always`, and the `nearest` of the rest.

        Then go on, nearest first unless `onward` gives the order, until `patience` shards in a
        row have added nothing to the top k.
        """
        for shard, params in zip(self.shards, searches, strict=True):
            shard.configure(**params)
        self.local_k, self.always, self.onward = local_k, always, onward
        self.nearest, self.patience = nearest, patience
        self.rest = np.setdiff1d(np.arange(len(self.shards)), always).astype(np.intp)

    def search(self, query: NDArray, k: int) -> NDArray:
        return self._search(query, k)[0]

    def trace(self, queries: NDArray, k: int) -> dict[str, NDArray]:
        answers, probed = [], np.zeros((len(queries), len(self.shards)), bool)
        for query, own in zip(queries, probed, strict=True):
            ids, shards = self._search(query, k)
            answers.append(ids)
            own[shards] = True
        return {"ids": pack(answers, k)["ids"], "probed": probed}

    def _search(self, query: NDArray, k: int) -> tuple[NDArray, list[int]]:
        """The merged ids, and the shards that were probed."""
        order = self._order(query)
        probed, idle = self.always + order[: self.nearest], 0
        best = self._merged([self._ask(shard, query) for shard in probed], query, k)
        for shard in order[self.nearest :]:
            if idle == self.patience:
                break
            probed.append(shard)
            before, best = best, self._merged([best, self._ask(shard, query)], query, k)
            idle = idle + 1 if np.array_equal(before, best) else 0
        return best, probed

    def _order(self, query: NDArray) -> list[int]:
        if self.onward is not None or not (self.nearest or self.patience):
            return self.onward or []
        keys = self.offsets - self.centroids @ features(query, self.metric)
        return self.rest[keys[self.rest].argsort(kind="stable")].tolist()

    def _ask(self, shard: int, query: NDArray) -> NDArray:
        rows = self.members[shard]
        ids = np.full(min(self.local_k, len(rows)), -1, np.int64)
        store(self.shards[shard].search(query.copy(), len(ids)), ids)
        return rows[ids[ids.view(np.uint64) < len(rows)]]  # -1 becomes huge

    def _merged(self, parts: list[NDArray], query: NDArray, k: int) -> NDArray:
        rows = np.unique(np.concatenate(parts)) if parts else np.empty(0, np.intp)
        return ranked(self.vectors, rows, query, self.metric)[:k]
