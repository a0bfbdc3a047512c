"""A build with its answers. What is stored is reused; only what is missing is measured."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import msgspec
import numpy as np

from annmark.digest import digest
from annmark.measure.bench import Bench, IndexGoneError
from annmark.measure.index import Index
from annmark.measure.relevance import label_metrics
from annmark.measure.workloads import Scored, subset
from annmark.metrics.intervals import mean_of_shares
from annmark.model import (
    Algorithm,
    Answers,
    Build,
    Estimate,
    Mode,
    Params,
    Setting,
    TrialError,
    Workload,
)

CACHE_SPEEDUP = 2.5
BRIEF_WARM_UP = 0.002  # seconds, for a pass whose speed is not reported
SHORTLIST_BLOCK = 1000
T = TypeVar("T")


class Trial:
    def __init__(self, bench: Bench, algorithm: Algorithm, build: Build) -> None:
        self.bench, self.algorithm, self.build = bench, algorithm, build
        stored = [answers for answers in bench.store.valid_answers() if answers.build == build.id]
        self.known = {digest(answers.task.digest, answers.setting): answers for answers in stored}
        self.remembers: dict[Mode, bool] = {a.setting.mode: a.remembers for a in stored}

    def entry(self, workload: Workload, setting: Setting) -> "Entry | None":
        """A setting's scored answers to all queries, or None after storing why it failed."""
        setting = msgspec.structs.replace(setting, strategy=self.algorithm.strategy)
        if self.bench.has_failed(self.build.recipe, setting):
            return None
        key = digest(workload.task.digest, setting)
        if key not in self.known:
            try:
                self.known[key] = self._answer(workload, setting)
            except TrialError as error:
                self.bench.fail(self.build.recipe, setting, error)
                return None
        return Entry(self, workload, self.known[key])

    def _answer(self, workload: Workload, setting: Setting) -> Answers:
        index = self.bench.open(self.algorithm, self.build)
        if setting.mode not in self.remembers:
            self.remembers[setting.mode] = _remembers(index, workload, setting)
        remembers, k = self.remembers[setting.mode], workload.task.k
        rows = np.arange(workload.task.queries)
        done = index.search(workload, setting, rows, nudge=remembers, warm_up=BRIEF_WARM_UP)
        scored = Scored.of(workload, done.ids)
        hits = scored.hit_matrix()
        metrics = {
            f"recall@{k}": mean_of_shares(hits.sum(axis=1) / scored.wanted),
            "1-recall@1": mean_of_shares(scored.first_hits()),
        } | label_metrics(workload, scored.ids)
        if index.can("Reranking") and workload is self.bench.workload and not workload.filters:
            metrics |= self._shortlist_recall(index, workload, setting)
        arrays = {"ids": done.ids, "hits": hits, "wanted": scored.wanted, "seconds": done.seconds}
        return self.bench.store.add(
            Answers,
            arrays | ({} if done.latencies is None else {"latencies": done.latencies}),
            build=self.build.id,
            task=workload.task,
            setting=setting,
            metrics=metrics,
            ann_benchmarks_recall=mean_of_shares(scored.ann_benchmarks_recalls()),
            faults=msgspec.structs.replace(scored.faults, surplus=done.surplus),
            first_qps=done.qps,
            remembers=remembers,
        )

    def _shortlist_recall(
        self, index: Index, workload: Workload, setting: Setting
    ) -> dict[str, Estimate]:
        """The share of the true top k that reaches the rerank stage, named `10-recall@40`."""
        prefix, total = f"{workload.task.k}-recall@", workload.task.queries
        for other in self.known.values():
            if other.task == workload.task and other.setting.search == setting.search:
                return {name: v for name, v in other.metrics.items() if name.startswith(prefix)}
        recalls = []
        for rows in np.array_split(np.arange(total), -(-total // SHORTLIST_BLOCK)):
            ids = index.shortlist(workload, setting.search, rows)
            recalls.append(Scored.of(subset(workload, rows), ids).recalls())
        name = f"{prefix}{ids.shape[1]}"
        return {} if name == "1-recall@1" else {name: mean_of_shares(np.concatenate(recalls))}


@dataclass(frozen=True)
class Entry:
    """Answers, with what it takes to time them."""

    trial: Trial
    workload: Workload
    answers: Answers

    @property
    def recall(self) -> Estimate:
        return self.answers.metrics[f"recall@{self.workload.task.k}"]

    @property
    def qps(self) -> float:
        """From a single pass: good for steering, not for reporting."""
        return self.answers.first_qps

    @property
    def search(self) -> Params:
        return self.answers.setting.search


def work_on(
    bench: Bench,
    algorithm: Algorithm,
    params: Params,
    work: Callable[[Trial], T],
    seconds: float = math.inf,
) -> T | None:
    """Do some work on a stored build. If its index is needed and gone, start over on a new one.

    One curve uses one instance, because some libraries build differently each time.
    """
    while True:
        failures = len(bench.failures)
        stored = bench.stored(algorithm, params)
        if not (build := stored or bench.build(algorithm, params, seconds)):
            return None
        try:
            return work(Trial(bench, algorithm, build))
        except IndexGoneError:
            bench.retired.add(build.id)
            if not stored and len(bench.failures) == failures:
                error = TrialError("crash", "the index was lost before it could be measured")
                bench.fail(build.recipe, None, error)


def _remembers(index: Index, workload: Workload, setting: Setting) -> bool:
    """Whether repeated queries are far faster than equally hard new ones, time after time."""
    rows = np.arange(min(12, workload.task.queries))
    mode: Mode = "batch" if setting.mode == "paced" else setting.mode
    unpaced = Setting(setting.search, mode, strategy=setting.strategy)
    # Forked searchers fill a cache each, so among many of them few repeats would meet one.
    cores = None if index.can("Batching") and not workload.filters else 1

    def seconds(nudge: bool) -> float:
        return index.search(
            workload, unpaced, rows, repeats=6, cores=cores, nudge=nudge, warm_up=0
        ).seconds

    return all(CACHE_SPEEDUP * seconds(nudge=False) < seconds(nudge=True) for _ in range(8))
