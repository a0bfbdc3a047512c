"""One contender's part in a heat: how much it runs in a round, and what its rounds add up to."""

import math

import numpy as np
from numpy.typing import NDArray

from annmark.isolation.machine import is_shared
from annmark.measure.bench import IndexGoneError
from annmark.measure.index import Index
from annmark.measure.replies import Pass
from annmark.measure.trial import Entry
from annmark.measure.workloads import Scored, subset
from annmark.metrics.intervals import median_and_range
from annmark.model import Latency, Timing, TrialError

FEWEST_QUERIES = 30
FEWEST_PACED = 400  # a p99 needs a tail
MOST_QUERIES = 200_000
SAMPLING_ERROR = 0.03  # of one round's QPS, from timing only some of the queries
PACED_SECONDS = 0.4  # a queue needs time to build up
NOISY_SPREAD = 0.15
SUSPICIOUS_SPEEDUP = 3


class Lane:
    def __init__(self, entry: Entry, round_seconds: float, with_one_core: bool = False) -> None:
        self.entry, self.with_one_core = entry, with_one_core
        self.setting = entry.answers.setting
        bench = entry.trial.bench
        if not (first := bench.store.arrays(entry.answers)):
            raise IndexGoneError  # the stored ids are damaged, so measure them again
        self.first = first
        total = entry.workload.task.queries
        # Every contender meets the queries in the same order.
        self.order = np.random.default_rng(bench.seed).permutation(total)

        seconds = max(round_seconds, PACED_SECONDS) if self.setting.rate else round_seconds
        wanted = min(MOST_QUERIES, math.ceil(seconds * entry.qps))
        self.size = total
        if self.setting.mode == "serial":
            # The more queries differ in cost, the more of them a fair sample takes.
            spread = first["latencies"].std() / first["latencies"].mean()
            self.size = min(total, max(wanted, FEWEST_QUERIES, int((spread / SAMPLING_ERROR) ** 2)))
        elif self.setting.rate:
            self.size = min(total, max(wanted, FEWEST_PACED))
        self.repeats = max(1, round(wanted / self.size))
        self.seconds = self.size * self.repeats / entry.qps

        self.passes: dict[int, Pass] = {}
        self.shared_machine = False
        self.speedups: list[float] = []
        self.recall_changes: list[NDArray] = []

    def run(self, index: Index, number: int) -> None:
        rows = np.arange(len(self.order))
        if self.size < len(rows):
            rows = self.order.take(np.arange(self.size) + number * self.size, mode="wrap")

        def timed(cores: int | None) -> Pass:
            nudge = self.entry.answers.remembers
            return index.search(
                self.entry.workload,
                self.setting,
                rows,
                repeats=self.repeats,
                cores=cores,
                nudge=nudge,
            )

        done = self.passes[number] = timed(None)
        self.shared_machine |= is_shared()
        if self.with_one_core:
            self.speedups.append(done.qps / timed(1).qps)
        if not self.entry.answers.remembers:
            self.recall_changes.append(self._recall_change(rows, done.ids))

    def timing(self) -> Timing:
        self._refuse_worse_answers()
        rates = {number: done.qps for number, done in self.passes.items()}
        latencies, latency = self.latencies(), None
        if len(latencies):
            latency = Latency(*(np.percentile(latencies, [50, 95, 99]) * 1000).tolist())
        return Timing(
            answers=self.entry.answers.id,
            qps=median_and_range(list(rates.values())),
            rounds=rates,
            latency=latency,
            flags=tuple(flag for flag, raised in self._doubts().items() if raised),
            speedup=float(np.median(self.speedups)) if self.speedups else None,
        )

    def latencies(self) -> NDArray:
        measured = [done.latencies for done in self.passes.values() if done.latencies is not None]
        return np.concatenate([[], *measured])

    def _recall_change(self, rows: NDArray, ids: NDArray) -> NDArray:
        change = np.zeros(len(rows))
        (differ,) = np.nonzero((ids != self.first["ids"][rows]).any(axis=1))
        if len(differ):
            hits = Scored.of(subset(self.entry.workload, rows[differ]), ids[differ]).hit_matrix()
            change[differ] = hits.mean(axis=1) - self.first["hits"][rows[differ]].mean(axis=1)
        return change

    def _refuse_worse_answers(self) -> None:
        """The speed must belong to the answers that were scored."""
        changes = np.concatenate([[], *self.recall_changes])
        if not len(changes):
            return
        error = changes.std() / math.sqrt(min(len(changes), len(self.order)))
        if abs(changes.mean()) > 0.005 + 4 * error:
            message = f"recall changed by {changes.mean():+.3f} between the scored and timed passes"
            raise TrialError("inconsistent", message)

    def _doubts(self) -> dict[str, bool]:
        passes, answers = list(self.passes.values()), self.entry.answers
        low, middle, high = np.percentile([done.qps for done in passes], [25, 50, 75])
        wall = sum(done.seconds for done in passes)
        processor = sum(done.cpu_seconds or 0 for done in passes)
        steady_first = self.first["seconds"] > 0.2 and not self.setting.rate
        speedup = middle / answers.first_qps
        if self.setting.mode == "serial":  # a stall leaves the median query alone
            speedup = np.median(self.first["latencies"]) / np.median(self.latencies())
        return {
            "caches-answers": answers.remembers,
            "faster-than-first": steady_first and speedup > SUSPICIOUS_SPEEDUP,
            "noisy": high - low > NOISY_SPREAD * middle,
            "extra-threads": self.setting.mode == "serial" and processor > 1.2 * wall + 0.002,
            "shared-machine": self.shared_machine,
            "no-batch-call": self.setting.mode == "batch" and passes[0].latencies is not None,
            "generator-behind": bool(self.setting.rate) and self._generator_fell_behind(),
        }

    def _generator_fell_behind(self) -> bool:
        """Idle searchers started late, or the rate was missed with the index mostly idle."""
        passes, threads = list(self.passes.values()), self.entry.trial.bench.conditions.threads
        late = np.concatenate([done.lateness for done in passes if done.lateness is not None])
        wall = sum(done.seconds for done in passes)
        missed = sum(done.count for done in passes) < 0.95 * wall * (self.setting.rate or 0)
        idle = sum(done.busy_seconds or 0 for done in passes) < 0.8 * wall * threads
        return bool(np.percentile(late, 99) > 0.001) or (missed and idle)
