"""The timed loops. Nothing but the search and a clock reading happens inside them."""

import gc
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

BURST = 32  # with more answers held, each takes cold memory, and that slows a quick search
Search = Callable[[Any, int], Any]
Pass = dict[str, Any]


@contextmanager
def stopwatch() -> Iterator[Pass]:
    """Wall and processor seconds of a block that no garbage collection interrupts."""
    result: Pass = {}
    gc.disable()
    try:
        processor, wall = time.process_time(), time.perf_counter()
        yield result
        result["seconds"] = time.perf_counter() - wall
        result["cpu_seconds"] = time.process_time() - processor
    finally:
        gc.enable()


def warm_up(search: Search, queries: Sequence[Any], k: int, seconds: float) -> Search:
    """Returns the function to time: one that copies, if the adapter reuses its result's memory."""
    deadline = time.perf_counter() + seconds
    first, second = search(queries[0], k), search(queries[len(queries) // 2], k)
    for query in reversed(queries):
        if time.perf_counter() > deadline:
            break
        search(query, k)
    if first is second or (isinstance(first, np.ndarray) and np.may_share_memory(first, second)):
        kept = np.array(second)
        if any(not np.array_equal(search(query, k), kept) for query in queries):
            return lambda query, k: np.array(search(query, k))
    return search


def serial(search: Search, queries: Sequence[Any], k: int, keep_last: int) -> Pass:
    starts = range(0, len(queries), BURST)
    result = joined([_burst(search, queries[start : start + BURST], k) for start in starts])
    return result | {"ids": result["ids"][-keep_last:]}


def _burst(search: Search, queries: Sequence[Any], k: int) -> Pass:
    answers, clock = [], time.perf_counter
    with stopwatch() as result:
        stamps = [clock()]
        for query in queries:
            answers.append(search(query, k))
            stamps.append(clock())
    times = {"seconds": stamps[-1] - stamps[0], "latencies": np.diff(stamps)}
    return result | times | pack(answers, k)


def batch(search_all: Search, copies: Sequence[NDArray], k: int) -> Pass:
    with stopwatch() as result:
        for queries in copies:
            answers = search_all(queries, k)
    if len(answers) != len(queries):
        raise ValueError(f"search_batch gave {len(answers)} answers for {len(queries)} queries")
    return result | pack(answers, k)


def joined(parts: Sequence[Pass]) -> Pass:
    """The parts of a pass as one: arrays end to end, and numbers summed."""
    return {
        name: (np.concatenate if np.ndim(first) else np.sum)([part[name] for part in parts])
        for name, first in parts[0].items()
    }


def pack(answers: Sequence[Any], k: int) -> Pass:
    """The first k ids of each answer, padded with -1, and how many more there were."""
    ids = np.full((len(answers), k), -1, np.int64)
    if isinstance(answers, np.ndarray) and answers.ndim == 2 and answers.dtype.kind in "iu":
        ids[:, : answers.shape[1]] = answers[:, :k]
        return {"ids": ids, "surplus": answers[:, k:].size}
    return {"ids": ids, "surplus": sum(map(store, answers, ids))}


def store(answer: Any, slots: NDArray) -> int:
    found = np.asarray(answer)
    # A pair of rows, floats or a lazy iterator would each be scored or timed wrongly.
    if found.size and (found.dtype.kind not in "iu" or found.shape[:-1] not in ((), (1,))):
        raise TypeError(
            f"search must return one row of integer ids, not {type(answer).__name__} "
            f"of {found.dtype} with shape {found.shape}"
        )
    slots[: found.size] = found.ravel()[: len(slots)]
    return max(0, found.size - len(slots))
