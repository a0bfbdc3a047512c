"""What a tuning is to reach, and what it must keep within."""

import math
from dataclasses import dataclass

import numpy as np
from humanfriendly import InvalidSize, InvalidTimespan, parse_size, parse_timespan
from numpy.typing import NDArray

from annmark.measure.bench import IndexGoneError
from annmark.measure.pool import WORKER_BYTES, footprint
from annmark.measure.relevance import label_scores
from annmark.measure.trial import Entry
from annmark.model import Build, InputError, Workload
from annmark.studies.margin import assured, passes

NO_LOSS = 0.5  # a difference of 0, on the scale of shares


@dataclass(frozen=True)
class Target:
    """Exactly one of these."""

    recall: float | None = None
    qps: float | None = None
    ndcg_within: float | None = None  # a share of exact search's nDCG

    def __post_init__(self) -> None:
        if sum(goal is not None for goal in (self.recall, self.qps, self.ndcg_within)) != 1:
            raise InputError("give exactly one of --recall, --qps and --ndcg-within")
        if self.recall is not None and not 0 < self.recall <= 1:
            raise InputError(f"recall is {self.recall:g}; give a share above 0, such as 0.95")
        if self.qps is not None and not 0 < self.qps < math.inf:
            raise InputError(f"qps is {self.qps:g}; give a number above 0")
        if self.ndcg_within is not None and not 0 <= self.ndcg_within < 1:
            raise InputError(f"ndcg-within is {self.ndcg_within:g}; give a share, as in 0.01 or 1%")

    def words(self, k: int) -> str:
        if self.qps:
            return f"the best recall@{k} at {self.qps:,.10g} QPS"
        if self.ndcg_within is not None:
            return f"the most QPS with nDCG@{k} within {100 * self.ndcg_within:g}% of exact search"
        return f"the most QPS with recall@{k} of at least {self.recall:g}"

    @property
    def level(self) -> float:
        """What the mean of the shares must reach."""
        return self.recall or NO_LOSS

    def shares(self, entry: Entry) -> NDArray:
        """A value from 0 to 1 for each query that counts."""
        arrays = stored_arrays(entry)
        if self.ndcg_within is None:
            return arrays["hits"].sum(axis=1) / arrays["wanted"]
        return self._surplus(entry.workload, arrays["ids"])

    def is_assured_by(self, entry: Entry) -> bool:
        flawless = entry.recall.value == 1  # ties may still be in another order than the truth's
        return flawless or passes(self.shares(entry), self.level, self._flawless(entry.workload))

    def can_be_told_on(self, workload: Workload) -> bool:
        return bool(self.qps) or assured(self._flawless(workload)) >= self.level

    def _flawless(self, workload: Workload) -> NDArray:
        if self.ndcg_within is None:
            return np.ones(workload.task.queries)
        return self._surplus(workload, workload.truth.ids)

    def _surplus(self, workload: Workload, ids: NDArray) -> NDArray:
        """nDCG above what is asked, paired by query."""
        name = f"ndcg@{workload.task.k}"
        found, exact = (label_scores(workload, own)[name] for own in (ids, workload.truth.ids))
        return NO_LOSS + (found - (1 - (self.ndcg_within or 0)) * exact) / 2


@dataclass(frozen=True)
class Limits:
    memory: float = math.inf  # bytes
    build_seconds: float = math.inf
    p99: float = math.inf  # milliseconds

    @classmethod
    def of(cls, memory: str | int | None, build_time: str | None, p99: float | None) -> "Limits":
        try:
            size = math.inf if memory is None else parse_size(str(memory), binary=True)
        except InvalidSize as error:
            raise InputError(f"max-memory is {memory!r}; give a size such as 8GB") from error
        try:
            seconds = math.inf if build_time is None else parse_timespan(str(build_time))
        except InvalidTimespan as error:
            raise InputError(f"max-build-time is {build_time!r}; give a time like 10m") from error
        if p99 is not None and not p99 > 0:
            raise InputError(f"p99 is {p99:g}; give milliseconds above 0")
        return cls(size, seconds, p99 or math.inf)

    def broken_by(self, build: Build, p99: float | None = None, growth: float = 1) -> list[str]:
        """`growth` is the size of the corpus over that of the sample that was built."""
        broken = {
            "memory": growth * memory_of(build) > self.memory,
            "build time": growth * build.seconds > self.build_seconds,
            "p99": (p99 or 0) > self.p99,
        }
        return [name for name, exceeded in broken.items() if exceeded]


def memory_of(build: Build) -> int:
    return footprint(build) - WORKER_BYTES


def stored_arrays(entry: Entry) -> dict[str, NDArray]:
    if not (arrays := entry.trial.bench.store.arrays(entry.answers)):
        raise IndexGoneError  # damaged, so measure them again
    return arrays
