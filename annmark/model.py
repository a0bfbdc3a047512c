"""The nouns that every layer shares. The structs are also the stored format."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import msgspec
from numpy.typing import NDArray

from annmark.worker.matches import Matches

if TYPE_CHECKING:
    import pyarrow as pa

Metric = Literal["euclidean", "cosine", "ip", "hamming"]
Mode = Literal["serial", "batch", "paced"]
Isolation = Literal["docker", "venv"]
Wish = Literal["auto", "docker", "venv"]
Convention = Literal["annmark", "ann-benchmarks"]
Status = Literal["error", "crash", "timeout", "out-of-memory", "unavailable", "inconsistent"]
Purpose = Literal["scouting", "own", "shared", "comparison"]
Strategy = Literal["native", "post", "scan"]
Relation = Literal["ignore", "agree", "oppose", "uniform", "zipf"]
FilterForm = Literal["rows", "labels", "clauses"]
Columns = dict[str, dict[str, NDArray]]  # `values`, `null`, and for a list column `starts`
Params = dict[str, Any]


METRIC_NAMES: dict[str, Metric] = {
    "euclidean": "euclidean",
    "l2": "euclidean",
    "cosine": "cosine",
    "angular": "cosine",
    "normalized": "cosine",
    "ip": "ip",
    "dot": "ip",
    "hamming": "hamming",
}


class InputError(Exception):
    """Bad input. The message names the file, the place and the remedy."""


class TrialError(Exception):
    """An algorithm failed. That is a result to store, not a fault of the harness."""

    def __init__(self, status: Status, message: str, log: str = "") -> None:
        super().__init__(message)
        self.status, self.message, self.log = status, message, log


class Frozen(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An immutable value that converts to and from JSON and YAML."""


class Estimate(Frozen, frozen=True):
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Neighbours:
    """Row numbers and float64 distances, one row per query, nearest first."""

    ids: NDArray
    distances: NDArray


class Corpus(Frozen, frozen=True):
    """What the records remember of a dataset's base vectors."""

    name: str
    digest: str
    metric: Metric
    rows: int
    dimension: int
    dtype: str
    zero_vectors: int


@dataclass(frozen=True)
class Dataset:
    """Checked vectors. Hamming vectors are packed eight bits to a byte."""

    corpus: Corpus
    base: NDArray
    queries: NDArray
    supplied_truth: NDArray | None = None
    tables: Mapping[str, Callable[[], "pa.Table"]] = field(default_factory=dict)  # cached readers

    def table(self, name: str) -> "pa.Table | None":
        """Such as `attributes` or `query_attributes`: a row a vector, with own ids in `id`."""
        return self.tables[name]() if name in self.tables else None


@dataclass(frozen=True)
class Labels:
    """One attribute's values as numbers, for indexes that take labels when they are built."""

    column: str
    starts: NDArray  # row r has values[starts[r] : starts[r + 1]]
    values: NDArray
    of_predicate: NDArray


@dataclass(frozen=True)
class Filters:
    """A predicate for each query."""

    name: str
    synthetic: bool  # the attributes were made up
    of_query: NDArray  # a predicate's number
    matches: Matches
    counts: NDArray  # of matching rows, for each predicate
    labels: Callable[[], Labels | None]  # None unless each predicate asks for one label
    clauses: Callable[[], "Clauses | None"]  # None unless a small expression tree can say them


@dataclass(frozen=True)
class Clauses:
    """The predicates as trees over columns, for indexes that evaluate filters themselves."""

    columns: Columns
    trees: list[Any]


class FilterFacts(Frozen, frozen=True):
    """What the records remember of a workload's filters."""

    family: str  # the workloads of one family differ in selectivity alone
    band: str | None  # None for all of a family's queries together
    selectivity: Estimate  # the share of rows that match: the median and the range over queries
    predicates: int
    unmatched_queries: int  # left out
    synthetic: bool


class Task(Frozen, frozen=True):
    """What the records remember of a workload."""

    digest: str
    k: int
    queries: int
    zero_queries: int
    filters: FilterFacts | None = None


@dataclass(frozen=True)
class Workload:
    """Queries on a dataset, with truth one place deeper than k so that ties can be seen."""

    task: Task
    dataset: Dataset
    queries: NDArray
    truth: Neighbours
    rows: NDArray  # the queries' numbers in the dataset
    filters: Filters | None = None
    allows: Callable[[NDArray, NDArray], NDArray] | None = None  # for predicates and rows


class Environment(Frozen, frozen=True):
    """Where an adapter runs: `install/<library>.txt` holds the pins."""

    library: str = "numpy"
    python: str | None = None
    platforms: tuple[str, ...] = ()
    system_packages: tuple[str, ...] = ()
    shared_memory: str | None = None
    programs: tuple[str, ...] = ()  # that a virtual environment needs on PATH
    plugins: tuple[str, ...] = ()  # files that it needs among the first program's libraries
    conda_packages: tuple[str, ...] = ()  # that give an image those programs
    ordinary_user: bool = False  # the container's user must have a name, and not be root
    image: str | None = None  # a finished image, in place of one made from the pins


class Knob(Frozen, frozen=True):
    """A whole-number parameter that a sweep may turn. A string is a formula."""

    default: int | str
    low: int | str
    high: int | str
    factor: float = 2.0


@dataclass(frozen=True)
class Algorithm:
    name: str
    metrics: tuple[Metric, ...]
    dtypes: tuple[str, ...]
    environment: Environment
    pins: str
    sources: dict[str, bytes]
    build: dict[str, Any] | None
    search: dict[str, Any] | None
    by_default: bool | str
    filters: str | None = None  # the FilterForm that its own filtering takes, or a formula for it
    caveat: str | None = None  # said wherever its figures stand
    strategy: Strategy | None = None  # set once it is to run under filters

    @property
    def curve(self) -> str:
        return curve_name(self.name, self.strategy)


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
    unsupported: dict[str, str] = {}  # why an algorithm cannot filter natively
    slices: str | None = None  # a digest of those that are stored beside it
    caveats: dict[str, str] = {}
    ceiling: dict[str, Estimate] = {}  # what exact search scores on the relevance labels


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
    arrays: Callable[[Record], dict[str, NDArray] | None] = lambda record: None  # stored beside it


def curve_name(algorithm: str, strategy: Strategy | None) -> str:
    return f"{algorithm} ({strategy})" if strategy else algorithm


def label(name: str, *groups: Params) -> str:
    """Such as `hnswlib M=16 ef=40`."""
    words = [f"{key}={value}" for group in groups for key, value in group.items()]
    return " ".join([name, *words]).strip()
