"""Single searches on several cores, fed from one queue on a schedule.

The searchers are forked processes, not threads, so that a library which keeps the GIL is not
mistaken for a slow one.
"""

import mmap
import multiprocessing
import os
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .loops import Pass, Search, store, warm_up
from .process import LINUX

SPIN_SECONDS = 0.002  # a sleep may overshoot, so spin through the last stretch


def run(
    prepare: Callable[[], Search],
    queries: Sequence[Any],
    warm_up_queries: Sequence[Any],
    k: int,
    cpus: Sequence[int],
    rate: float | None,
    warm_up_seconds: float,
) -> Pass:
    """Offer the queries at `rate` a second, or all at once, to one searcher per core."""
    count, interval = len(queries), 1 / rate if rate else 0.0
    context = multiprocessing.get_context("fork")
    ids, surplus = _shared((count, k), np.int64, -1), _shared((count,), np.int64, 0)
    times, origin = _shared((count, 3), np.float64, 0), _shared((1,), np.float64, 0)
    taken, lock = context.RawValue("q", 0), context.Lock()
    ready = context.Barrier(len(cpus), lambda: origin.fill(time.perf_counter() + SPIN_SECONDS))

    def serve(cpu: int) -> None:
        if LINUX:
            os.sched_setaffinity(0, [cpu])
        search = warm_up(prepare(), warm_up_queries, k, warm_up_seconds)
        clock, done = time.perf_counter, []
        ready.wait()
        start = float(origin[0])
        while True:
            with lock:
                number = taken.value
                taken.value = number + 1
            if number >= count:
                break
            due, free = start + number * interval, clock()
            if due - free > SPIN_SECONDS:
                time.sleep(due - free - SPIN_SECONDS)
            while (began := clock()) < due:
                pass
            done.append((number, search(queries[number], k), free, began, clock()))
        for number, answer, *stamps in done:
            surplus[number], times[number] = store(answer, ids[number]), stamps

    _run_all([context.Process(target=serve, args=(cpu,)) for cpu in cpus])
    free, began, ended = (times - origin).T
    due = np.arange(count) * interval
    return {
        "ids": ids,
        "surplus": int(surplus.sum()),
        "seconds": max(ended.max(), count * interval),
        "latencies": ended - (due if rate else began),
        "busy_seconds": (ended - began).sum(),
        "lateness": began - np.maximum(due, free),
    }


def _shared(shape: tuple[int, ...], dtype: type, value: int) -> NDArray:
    memory = mmap.mmap(-1, int(np.prod(shape)) * np.dtype(dtype).itemsize)
    array: NDArray = np.frombuffer(memory, dtype).reshape(shape)
    array.fill(value)
    return array


def _run_all(processes: list[Any]) -> None:
    try:
        for process in processes:
            process.start()
        running = {process.sentinel: process for process in processes}
        while running:
            for sentinel in wait(list(running)):
                ended = running.pop(sentinel)
                ended.join()
                if ended.exitcode:
                    raise RuntimeError(f"a forked searcher ended with code {ended.exitcode}")
    finally:
        for process in processes:
            if process.is_alive():
                process.kill()
                process.join()
