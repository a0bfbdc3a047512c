"""The adapter for any wrapper written for ann-benchmarks. `--definitions` puts it beside one."""

import importlib
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

HERE = Path(__file__).parent
WRAPPERS = "ann_benchmarks.algorithms"


class BaseANN:
    """What wrappers inherit. Memory and threads are the worker's business."""

    def fit(self, X: NDArray) -> None:
        pass

    def query(self, q: NDArray, n: int) -> Any:
        raise NotImplementedError("the wrapper has no method query")

    def batch_query(self, X: NDArray, n: int) -> None:
        self.res = [self.query(q, n) for q in X]

    def get_batch_results(self) -> Any:
        return self.res

    def get_additional(self) -> dict[str, Any]:
        return {}

    def get_memory_usage(self) -> None:
        pass

    def done(self) -> None:
        pass


class Adapter:
    def __init__(self, metric: str, threads: int, workdir: Path) -> None:
        sys.path.insert(0, str(HERE))
        sys.modules[f"{WRAPPERS}.base.module"] = sys.modules[__name__]
        folder, constructor = json.loads((HERE / "constructors.json").read_text())[metric]
        self.make = getattr(importlib.import_module(f"{WRAPPERS}.{folder}.module"), constructor)
        self.connected = False
        self.binary, self.prepares = metric == "hamming", hasattr(self.make, "prepare_query")
        own_batch = getattr(self.make, "batch_query", BaseANN.batch_query) != BaseANN.batch_query
        if own_batch or hasattr(self.make, "prepare_batch_query"):
            self.search_batch = self._search_batch

    def build(self, vectors: NDArray, args: str) -> None:
        sockets = _sockets()
        self.wrapper = self.make(*json.loads(args))
        self.wrapper.fit(_bits(vectors) if self.binary else vectors)
        # Forked searchers that shared a connection would read each other's answers.
        self.connected = _sockets() > sockets
        if self.connected and not self.prepares and not hasattr(self, "search_batch"):
            self.search_batch = self._search_in_threads

    def reopen(self) -> None:
        if self.connected:
            raise RuntimeError("the wrapper holds a connection, which forks cannot share")

    def configure(self, args: str) -> None:
        if arguments := json.loads(args):
            self.wrapper.set_query_arguments(*arguments)

    def search(self, query: NDArray, k: int) -> Any:
        query = _bits(query) if self.binary else query
        if not self.prepares:
            return self.wrapper.query(query, k)
        self.wrapper.prepare_query(query, k)
        self.wrapper.run_prepared_query()
        return self.wrapper.get_prepared_query_results()

    def _search_batch(self, queries: NDArray, k: int, threads: int) -> Any:
        queries = _bits(queries) if self.binary else queries
        if hasattr(self.wrapper, "prepare_batch_query"):
            self.wrapper.prepare_batch_query(queries, k)
            self.wrapper.run_batch_query()
        else:
            self.wrapper.batch_query(queries, k)
        return self.wrapper.get_batch_results()

    def _search_in_threads(self, queries: NDArray, k: int, threads: int) -> Any:
        """As ann-benchmarks does."""
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(self.search, queries, repeat(k)))


def _sockets() -> int:
    return sum(path.is_socket() for path in Path("/dev/fd").iterdir())


def _bits(packed: NDArray) -> NDArray:
    return np.unpackbits(packed, axis=-1).view(bool)
