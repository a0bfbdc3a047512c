"""What is measured. The structs are also the stored format."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import msgspec
from numpy.typing import NDArray

from annmark.model.basics import (
    Convention,
    Estimate,
    Frozen,
    Isolation,
    Mode,
    Params,
    Purpose,
    Status,
    Strategy,
    curve_name,
)
from annmark.model.workloads import (
    Corpus,
    Task,
)


class Machine(Frozen, frozen=True):
    cpu: str
    architecture: str
    cores: int
    memory_gib: int


class Conditions(Frozen, frozen=True):
    """Speeds measured under different conditions are never pooled."""

    machine: Machine
    isolation: Isolation
    threads: int
    memory_limit: int | None


class Recipe(Frozen, frozen=True):
    """Everything that decides what a build is."""

    corpus: Corpus
    algorithm: str
    implementation: str  # a digest of the adapter's source and its installed libraries
    params: Params
    dtype: str
    seed: int
    conditions: Conditions
    attributes: str | None = None  # a digest of the columns that were built into the index


class Memory(Frozen, frozen=True):
    """Bytes above the worker's own needs; None where the system does not tell."""

    peak: int | None = None
    retained: int | None = None
    mapped: int | None = None

    @property
    def held(self) -> int | None:
        """What an index needs to search. One that maps its vectors retains next to nothing."""
        return None if self.retained is None else self.retained + (self.mapped or 0)


class Provenance(Frozen, frozen=True):
    annmark: str
    python: str
    packages: dict[str, str]
    image: str | None
    limits: dict[str, Any]  # the limits that really held


class Setting(Frozen, frozen=True):
    """One way to ask an index."""

    search: Params
    mode: Mode
    rate: float | None = None  # queries offered per second, in paced mode
    strategy: Strategy | None = None


class Record(Frozen, frozen=True):
    id: str
    created: str


class Build(Record, frozen=True):
    recipe: Recipe
    seconds: float
    index_bytes: int | None
    memory: Memory
    provenance: Provenance
    shared_machine: bool = False  # with another run, while it was built


class Faults(Frozen, frozen=True):
    """Counts of returned ids that were misses for a reason other than distance."""

    missing: int = 0
    invalid: int = 0
    repeated: int = 0
    surplus: int = 0
    leaked: int = 0  # rows that break the predicate


class Answers(Record, frozen=True):
    """One pass over all queries. Ids, hits and latencies are stored beside it."""

    build: str
    task: Task
    setting: Setting
    metrics: dict[str, Estimate]
    ann_benchmarks_recall: Estimate
    faults: Faults
    first_qps: float  # steers the sweep; never reported
    remembers: bool


class Latency(Frozen, frozen=True):
    """Percentiles in milliseconds, pooled over rounds and cores."""

    p50: float
    p95: float
    p99: float


class Timing(Frozen, frozen=True):
    answers: str
    qps: Estimate  # the median and the range of the rounds
    rounds: dict[int, float]
    latency: Latency | None
    flags: tuple[str, ...]
    speedup: float | None = None  # of all cores over one


class Heat(Record, frozen=True):
    """Timings from one set of alternating rounds. Raw latencies are stored beside it."""

    purpose: Purpose
    timings: tuple[Timing, ...]


class Failure(Record, frozen=True):
    recipe: Recipe
    task: Task
    setting: Setting | None  # None when the build itself failed
    status: Status
    message: str
    log: str
    voids: str | None = None  # answers that no longer count


class Goals(Frozen, frozen=True):
    """The questions that a report answers."""

    convention: Convention = "annmark"
    levels: tuple[float, ...] = (0.9, 0.95, 0.99)
    target_qps: float = 10_000
    target_vcpus: int = 32
    p99: float | None = None


class Run(Record, frozen=True):
    corpus: Corpus
    task: Task
    conditions: Conditions
    goals: Goals
    seed: int
    implementations: dict[str, str]
    command: str
    untried: tuple[str, ...] = ()
    # Why an algorithm cannot filter natively.
    unsupported: dict[str, str] = msgspec.field(default_factory=dict)
    slices: str | None = None  # a digest of those that are stored beside it
    caveats: dict[str, str] = msgspec.field(default_factory=dict)
    # What exact search scores on the relevance labels.
    ceiling: dict[str, Estimate] = msgspec.field(default_factory=dict)


@dataclass(frozen=True)
class Point:
    """One setting of one build, scored and timed."""

    build: Build
    answers: Answers
    timing: Timing
    heat: Heat
    recall: Estimate  # under the run's convention

    @property
    def algorithm(self) -> str:
        return self.build.recipe.algorithm

    @property
    def curve(self) -> str:
        return curve_name(self.algorithm, self.answers.setting.strategy)

    @property
    def mode(self) -> Mode:
        return self.answers.setting.mode

    @property
    def qps(self) -> float:
        return self.timing.qps.value


@dataclass(frozen=True)
class Experiment:
    """Results that may be compared: one corpus, one workload, one set of conditions."""

    name: str
    run: Run
    points: list[Point]
    failures: list[Failure]
    # What is stored beside a record.
    arrays: Callable[[Record], dict[str, NDArray] | None] = field(
        default=lambda _: None, compare=False
    )
