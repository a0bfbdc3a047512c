"""The commands that a worker obeys: each public method is one."""

import importlib
import mmap
import os
import platform
import random
import time
from collections.abc import Callable
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from . import loops, process, searchers
from .asking import Load, Plain, Searcher, Within
from .filtering import Native, Post
from .protocols import Adapter, Batching, Reopening, Reranking, Reserving, Saving, Tracing, Updating

ADAPTER_MODULE = "annmark_algorithm.adapter"


class Session:
    def __init__(self, job: Path) -> None:
        self.job = job
        self.workdir = job / "work" / "adapter"
        self.in_use = (0, 0)
        self.strategies: dict[tuple[type, str], Native] = {}

    def start(self, metric: str, cpus: list[int], seed: int) -> dict[str, Any]:
        self.cpus = cpus
        process.pin(cpus)
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002 - the global state is what adapters may draw from
        self.workdir.mkdir()
        os.chdir(self.workdir)
        self.adapter = importlib.import_module(ADAPTER_MODULE).Adapter(
            metric, len(cpus), self.workdir
        )
        if not isinstance(self.adapter, Adapter):
            raise TypeError("an Adapter needs the methods build, configure and search")
        return {
            "abilities": [
                ability.__name__
                for ability in (Batching, Reranking, Reserving, Saving, Tracing, Updating)
                if isinstance(self.adapter, ability)
            ],
            "python": platform.python_version(),
            "packages": {package.name: package.version for package in metadata.distributions()},
            "cpus": process.allowed_cpus(),
        }

    def build(
        self, vectors: dict[str, Any], params: dict[str, Any], rows: str | None = None
    ) -> dict[str, Any]:
        mapped = _read(vectors, rows)
        mapped.reshape(-1).view(np.uint8)[:: mmap.PAGESIZE].sum()  # reading is not building
        meter = process.MemoryMeter()
        with meter.sampling():
            began = time.perf_counter()
            self.adapter.build(mapped, **params)
            seconds = time.perf_counter() - began
        peak = meter.peak()
        del mapped
        memory = {
            "peak": peak,
            "retained": meter.retained(),
            "mapped": meter.mapped(Path(vectors["filename"]), self.workdir),
        }
        return {"seconds": seconds, "memory": memory}

    def reserve(self, total: int) -> None:
        self.adapter.reserve(total)

    def add(self, vectors: dict[str, Any], rows: str, ids: str) -> float:
        return self._update(self.adapter.add, _read(vectors, rows), np.load(ids))

    def remove(self, ids: str) -> float:
        return self._update(self.adapter.remove, np.load(ids))

    def save(self, folder: str) -> None:
        Path(folder).mkdir()
        self.adapter.save(Path(folder))

    def load(self, folder: str, dimension: int) -> None:
        self.adapter.load(Path(folder), dimension)

    def describe(self, columns: dict[str, dict[str, str]]) -> None:
        self.adapter.describe(
            {
                name: {part: np.load(path, mmap_mode="r") for part, path in parts.items()}
                for name, parts in columns.items()
            }
        )

    def configure(self, params: dict[str, Any]) -> None:
        self.adapter.configure(**params)

    def search(
        self,
        queries: str,
        rows: list[int],
        k: int,
        mode: str,
        cores: int,
        rate: float | None,
        repeats: int,
        warm_up: float,
        nudge: bool,
        filters: dict[str, Any] | None = None,
    ) -> None:
        """Time `repeats` passes over some rows of a query file."""
        everything = np.load(queries, mmap_mode="r")
        # The queries that precede the chosen ones warm the caches without rehearsing them.
        others = _unseen(queries).take(np.arange(rows[0] - 1000, rows[0]), axis=0, mode="wrap")
        timer = {"serial": self._serial, "batch": self._batch, "paced": self._forked}[mode]

        def timed(searcher: Searcher, part: slice) -> loops.Pass:
            copies = [np.asarray(everything[rows[part]]) for _ in range(repeats)]
            copies = [_nudged(copy) for copy in copies] if nudge else copies
            return timer(searcher, Load(copies, others, k, cores, rate, warm_up))

        if filters:
            predicates, strategy = filters.pop("predicates"), self._strategy(**filters)
            parts = strategy.parts(predicates)
            result = loops.joined([timed(Within(strategy, predicates[p]), p) for p in parts])
        else:
            result = timed(Plain(self.adapter), slice(None))
        np.savez(self.job / "work" / "result.npz", **result)

    def shortlist(self, queries: str, rows: list[int], k: int) -> None:
        self._use(len(self.cpus), threads=len(self.cpus))
        candidates = self.adapter.shortlist(np.load(queries, mmap_mode="r")[rows], k)
        np.savez(self.job / "work" / "result.npz", **loops.pack(candidates, len(candidates[0])))

    def trace(self, queries: str, rows: list[int], k: int) -> None:
        self._use(1, threads=1)
        traced = self.adapter.trace(np.asarray(np.load(queries, mmap_mode="r")[rows]), k)
        np.savez(self.job / "work" / "result.npz", **traced)

    def _update(self, change: Callable[..., None], *arguments: NDArray) -> float:
        self._use(len(self.cpus), threads=len(self.cpus))
        began = time.perf_counter()
        change(*arguments)
        return time.perf_counter() - began

    def _serial(self, searcher: Searcher, load: Load) -> loops.Pass:
        self._use(1, threads=1)
        search = loops.warm_up(
            searcher.search, searcher.requests([load.others]), load.k, load.warm_up
        )
        return loops.serial(search, searcher.requests(load.copies), load.k, len(load.copies[0]))

    def _batch(self, searcher: Searcher, load: Load) -> loops.Pass:
        if not searcher.can_batch:
            return self._forked(searcher, load)
        self._use(load.cores, threads=load.cores)

        def search_all(queries: NDArray, k: int) -> NDArray:
            return searcher.search_batch(queries, k, load.cores)

        groups = np.array_split(load.others, max(1, len(load.others) // (16 * load.cores)))
        loops.warm_up(search_all, groups, load.k, load.warm_up)
        return loops.batch(search_all, load.copies, load.k)

    def _forked(self, searcher: Searcher, load: Load) -> loops.Pass:
        def after_fork() -> loops.Search:
            if isinstance(self.adapter, Reopening):
                self.adapter.reopen()
            return searcher.search

        self._use(load.cores, threads=1)
        requests, others = searcher.requests(load.copies), searcher.requests([load.others])
        cpus = self.cpus[-load.cores :]
        result = searchers.run(after_fork, requests, others, load.k, cpus, load.rate, load.warm_up)
        return result | {"ids": result["ids"][-len(load.copies[0]) :]}

    def _strategy(self, folder: str, form: str, rows: int, overfetch: float | None) -> Native:
        kind = Native if overfetch is None else Post
        if (kind, folder) not in self.strategies:
            self.strategies[kind, folder] = kind(self.adapter, Path(folder), form, rows)
        strategy = self.strategies[kind, folder]
        if isinstance(strategy, Post) and overfetch:
            strategy.overfetch = overfetch
        return strategy

    def _use(self, cores: int, threads: int) -> None:
        """Confine the tree to some cores, and every BLAS and OpenMP runtime to some threads."""
        if self.in_use != (cores, threads):
            ThreadpoolController().limit(limits=threads)
            process.pin(self.cpus[-cores:])
            process.settle()
            self.in_use = (cores, threads)


def _read(vectors: dict[str, Any], rows: str | None) -> NDArray:
    """All the vectors, or those whose numbers are in the file `rows`."""
    # Copy-on-write: an adapter may edit its input, and the file stays as it is.
    vectors["shape"] = tuple(vectors["shape"])
    mapped = np.asarray(np.memmap(mode="c", **vectors))
    return mapped[np.load(rows)] if rows else mapped


@lru_cache(maxsize=2)
def _unseen(queries: str) -> NDArray:
    return _nudged(np.load(queries))


def _nudged(queries: NDArray) -> NDArray:
    """Queries as hard as these, which no cache of answers can have seen."""
    generator = np.random.default_rng()
    if queries.dtype.kind == "f":
        return queries * (1 + generator.uniform(-1e-5, 1e-5, queries.shape)).astype(queries.dtype)
    nudged = queries.copy()
    for _ in range(3):
        nudged[
            np.arange(len(queries)), generator.integers(queries.shape[1], size=len(queries))
        ] ^= 1
    return nudged
