"""The commands that a worker obeys: each public method is one."""

import importlib
import mmap
import os
import platform
import random
import time
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from . import loops, process, searchers
from .protocols import Adapter, Batching, Reopening, Reranking, Saving

ADAPTER_MODULE = "annmark_algorithm.adapter"


class Session:
    def __init__(self, job: Path) -> None:
        self.job = job
        self.workdir = job / "work" / "adapter"
        self.in_use = (0, 0)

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
                for ability in (Batching, Reranking, Saving)
                if isinstance(self.adapter, ability)
            ],
            "python": platform.python_version(),
            "packages": {package.name: package.version for package in metadata.distributions()},
            "cpus": process.allowed_cpus(),
        }

    def build(self, vectors: dict[str, Any], params: dict[str, Any]) -> dict[str, Any]:
        # Copy-on-write: an adapter may edit its input, and the file stays as it is.
        vectors["shape"] = tuple(vectors["shape"])
        mapped = np.asarray(np.memmap(mode="c", **vectors))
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

    def save(self, folder: str) -> None:
        Path(folder).mkdir()
        self.adapter.save(Path(folder))

    def load(self, folder: str, dimension: int) -> None:
        self.adapter.load(Path(folder), dimension)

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
    ) -> None:
        """Time `repeats` passes over some rows of a query file."""
        everything = np.load(queries, mmap_mode="r")
        chosen = np.concatenate([everything[rows]] * repeats)
        # The queries that precede the chosen ones warm the caches without rehearsing them.
        others = np.take(everything, np.arange(rows[0] - 1000, rows[0]), axis=0, mode="wrap")
        chosen, others = _nudged(chosen) if nudge else chosen, _nudged(np.asarray(others))

        if mode == "serial":
            self._use(1, threads=1)
            search = loops.warm_up(self.adapter.search, list(others), k, warm_up)
            result = loops.serial(search, list(chosen), k, len(rows))
        elif mode == "batch" and isinstance(self.adapter, Batching):
            self._use(cores, threads=cores)

            def search_all(queries: NDArray, k: int) -> NDArray:
                return self.adapter.search_batch(queries, k, cores)

            groups = np.array_split(others, max(1, len(others) // (16 * cores)))
            loops.warm_up(search_all, groups, k, warm_up)
            result = loops.batch(search_all, np.split(chosen, repeats), k)
        else:
            self._use(cores, threads=1)
            result = searchers.run(
                self._after_fork, list(chosen), list(others), k, self.cpus[:cores], rate, warm_up
            )
            result["ids"] = result["ids"][-len(rows) :]
        np.savez(self.job / "work" / "result.npz", **result)

    def shortlist(self, queries: str, rows: list[int], k: int) -> None:
        self._use(len(self.cpus), threads=len(self.cpus))
        candidates = self.adapter.shortlist(np.load(queries, mmap_mode="r")[rows], k)
        np.savez(self.job / "work" / "result.npz", **loops.pack(candidates, len(candidates[0])))

    def _use(self, cores: int, threads: int) -> None:
        """Confine the tree to some cores, and every BLAS and OpenMP runtime to some threads."""
        if self.in_use != (cores, threads):
            ThreadpoolController().limit(limits=threads)
            process.pin(self.cpus[-cores:])
            process.settle()
            self.in_use = (cores, threads)

    def _after_fork(self) -> loops.Search:
        if isinstance(self.adapter, Reopening):
            self.adapter.reopen()
        return self.adapter.search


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
