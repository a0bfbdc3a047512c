"""Threads of our own, each with a single-threaded BLAS."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

BUFFER_VALUES = 2048  # numpy copies broadcast lines that are shorter than its buffer
LARGE_BLOCK = 30 << 20
Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers:
    def __init__(self, count: int, pool: ThreadPoolExecutor) -> None:
        self.count, self._pool = count, pool

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        @np.errstate(all="ignore")  # overflow marks a vector as wild
        def quietly(item: Item) -> Result:
            np.setbufsize(BUFFER_VALUES)  # until errstate ends
            return work(item)

        return map(quietly, items) if self.count == 1 else self._pool.map(quietly, items)


@contextmanager
def working(count: int) -> Iterator[Workers]:
    np.empty(LARGE_BLOCK, np.uint8)  # after freeing this, glibc reuses pages rather than unmap them
    pool = ThreadPoolExecutor(count)
    with _SERIAL_BLAS, np.errstate(all="ignore"):
        try:
            yield Workers(count, pool)
        finally:
            pool.shutdown(cancel_futures=True)


class _SerialBlas:
    """The limit holds for the whole process, so the last of overlapping searches lifts it.

    threadpoolctl ignores any thread but the one that set a limit, so a thread of ours does both.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._limit = Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                keeper, held = self._limit.enter_context(ThreadPoolExecutor(1)), ExitStack()
                self._limit.callback(lambda: keeper.submit(held.close).result())
                keeper.submit(lambda: held.enter_context(_blas().limit(limits=1))).result()
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.close()


@cache
def _blas() -> Any:
    # An OpenMP build's limit belongs to one thread, and another could not restore it.
    blas = ThreadpoolController().select(user_api="blas")
    paths = [lib["filepath"] for lib in blas.info() if lib.get("threading_layer") != "openmp"]
    return blas.select(filepath=paths)


_SERIAL_BLAS = _SerialBlas()
