"""An index over some of a dataset's ids, which takes updates, and its race with a fresh one."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from annmark.data.schedules import Change
from annmark.isolation.machine import usable_cpus
from annmark.isolation.worker import Worker
from annmark.measure.bench import Bench
from annmark.measure.index import Index
from annmark.measure.replies import Pass
from annmark.measure.staging import stage
from annmark.model import Algorithm, InputError, Params, Setting, TrialError, Workload

PASSES = 5  # a query's cost is the least of so many timings, for disturbances only add
ROUNDS_PER_PASS = 2


class Changing:
    """The index numbers ids as they first arrive. It is paused unless it is in use."""

    def __init__(self, index: Index, workload: Workload) -> None:
        self.index, self.dataset = index, workload.dataset
        self.numbers = np.full(self.dataset.corpus.rows, -1)  # the index's own, for each id
        self.ids = np.empty(0, np.int64)  # for each of its numbers
        index.worker.process.pause()

    @contextmanager
    def awake(self) -> Iterator[Index]:
        self.index.worker.process.resume()
        yield self.index
        self.index.worker.process.pause()

    def build(self, ids: NDArray, rows: NDArray, later: int) -> float:
        """`later` is how many more vectors will be added. Gives seconds, as `apply` does."""
        self._numbered(ids)
        with self.awake() as index:
            if index.can("Reserving"):
                index.reserve(len(ids) + later)
            return index.build(stage(self.dataset, index.recipe.dtype), index.timeout, rows)[0]

    def apply(self, change: Change) -> float:
        seconds = 0.0
        with self.awake() as index:
            if len(change.removed):
                seconds += index.remove(self.numbers[change.removed])
            if len(change.added):
                vectors = stage(self.dataset, index.recipe.dtype)
                seconds += index.add(vectors, change.rows, self._numbered(change.added))
        return seconds

    def ids_of(self, answers: NDArray) -> NDArray:
        """A number that the index was never given becomes an id past the end."""
        known = (answers >= 0) & (answers < len(self.ids))
        stray = np.where(answers == -1, -1, len(self.numbers))
        return np.where(known, self.ids.take(answers * known), stray)

    def _numbered(self, ids: NDArray) -> NDArray:
        new = ids[self.numbers[ids] < 0]
        self.numbers[new] = len(self.ids) + np.arange(len(new))
        self.ids = np.append(self.ids, new)
        return self.numbers[ids]


@contextmanager
def launch(bench: Bench, algorithm: Algorithm, params: Params) -> Iterator[Changing]:
    """Yet to be built."""
    if isinstance(sandbox := bench.sandboxes[algorithm.name], TrialError):
        raise sandbox
    recipe, conditions = bench.recipe(algorithm, params), bench.conditions
    reads = (Path(stage(bench.workload.dataset, recipe.dtype)["filename"]),)
    cpus = tuple(usable_cpus()[-conditions.threads :])
    worker = Worker(sandbox, algorithm.sources, reads, cpus, conditions.memory_limit)
    with closing(worker):
        index = Index(worker, recipe, bench.timeout)
        if not index.can("Updating"):
            raise InputError(
                f"{algorithm.name} takes no updates: its adapter has no `add` and `remove`. "
                "Try hnswlib, faiss-ivf, faiss-ivfpq or diskann-dynamic"
            )
        yield Changing(index, bench.workload)


@dataclass(frozen=True)
class Raced:
    ids: NDArray
    surplus: int
    costs: NDArray  # seconds, for each query
    rounds: NDArray  # seconds, for each round
    scanned: float | None  # rows a query, where the adapter tells


def race(contenders: Sequence[Changing], workload: Workload, search: Params) -> list[Raced]:
    """Answers and single-core times, from rounds in which the contenders take turns."""
    queries, setting = workload.task.queries, Setting(search, "serial")
    parts = np.array_split(np.arange(queries), min(queries, ROUNDS_PER_PASS))
    lanes: list[tuple[Changing, list[Pass]]] = [(contender, []) for contender in contenders]
    for number, rows in enumerate(parts * PASSES):
        swapped = sum(divmod(number, len(parts))) % 2  # so each query meets both orders
        for contender, done in lanes[:: -1 if swapped else 1]:
            with contender.awake() as index:
                # The first pass is scored. The others are nudged, lest answers be cached.
                done.append(index.search(workload, setting, rows, nudge=number >= len(parts)))

    def raced(contender: Changing, done: list[Pass]) -> Raced:
        with contender.awake() as index:
            traced = index.trace(workload, search) if index.can("Tracing") else {}
        scored = done[: len(parts)]
        latencies = np.concatenate([one.latencies for one in done if one.latencies is not None])
        return Raced(
            ids=contender.ids_of(np.concatenate([one.ids for one in scored])),
            surplus=sum(one.surplus for one in scored),
            costs=latencies.reshape(PASSES, -1).min(axis=0),
            rounds=np.array([one.seconds for one in done]),
            scanned=float(traced["scanned"].mean()) if "scanned" in traced else None,
        )

    return [raced(*lane) for lane in lanes]
