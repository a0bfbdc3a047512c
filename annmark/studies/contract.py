"""Does an adapter keep the contract? Named checks, through the real worker, on small data."""

import logging
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from annmark.catalog.algorithms import algorithm_names, read_algorithm
from annmark.catalog.folders import Catalog
from annmark.catalog.parameters import Space, facts_of, resolve
from annmark.data.checks import checked_dataset
from annmark.isolation import choice
from annmark.isolation.machine import this_machine, usable_cpus
from annmark.measure.bench import Bench, IndexGoneError
from annmark.measure.index import Index
from annmark.measure.workloads import Scored, make_workload
from annmark.model import (
    Algorithm,
    Build,
    Conditions,
    Dataset,
    Frozen,
    Metric,
    Mode,
    Params,
    Setting,
    TrialError,
    Wish,
)
from annmark.store import shelf
from annmark.store.records import Store
from annmark.studies.inventory import dockerfile

ROWS, QUERIES, DIMENSION = 600, 40, 25  # an odd dimension fills no block or register evenly
K, LARGE_K = 10, 100
HIGH_RECALL, FAIR_RECALL = 0.95, 0.7
INPUT_TYPES = ("float32", "uint8", "int8")
PACED_RATE, TIMEOUT = 2000.0, 60.0
log = logging.getLogger(__name__)


class Verdict(Frozen, frozen=True):
    """One check of one algorithm on one kind of data. It passed if `problem` is None."""

    algorithm: str
    metric: Metric
    dtype: str
    check: str
    problem: str | None


class BreachError(Exception):
    """The adapter answered, but wrongly."""


@dataclass(frozen=True)
class Subject:
    """A built index under test."""

    bench: Bench
    algorithm: Algorithm
    build: Build

    @property
    def index(self) -> Index:
        return self.bench.open(self.algorithm, self.build)

    def space(self, k: int) -> Space:
        recipe = self.build.recipe
        facts = facts_of(recipe.corpus) | recipe.params | {"k": k}
        return resolve(self.algorithm.search, {}, facts)

    def most_effort(self, k: int) -> Params:
        space = self.space(k)
        return space.values | {name: knob.high for name, knob in space.free.items()}

    def least_effort(self, k: int) -> Params:
        space = self.space(k)
        return space.values | {name: knob.low for name, knob in space.free.items()}

    def ask(self, search: Params, k: int, mode: Mode, least_recall: float = 0) -> Scored:
        """Answers, which must hold only real rows, each once."""
        workload = make_workload(self.bench.workload.dataset, k)
        setting = Setting(search, mode, PACED_RATE if mode == "paced" else None)
        done = self.index.search(workload, setting, np.arange(QUERIES), warm_up=0)
        scored, asked = Scored.of(workload, done.ids), f"{mode}, k={k}, {search}"
        if scored.faults.invalid or scored.faults.repeated or done.surplus:
            raise BreachError(
                f"{scored.faults.invalid} invalid, {scored.faults.repeated} repeated and "
                f"{done.surplus} surplus ids ({asked}); pad a short answer with -1"
            )
        if (recall := scored.recalls().mean()) < least_recall:
            raise BreachError(f"recall@{k} is {recall:.3f}, below {least_recall} ({asked})")
        return scored


def _finds_neighbours(mode: Mode, k: int) -> Callable[[Subject], object]:
    return lambda subject: subject.ask(subject.most_effort(k), k, mode, HIGH_RECALL)


def _k_above_effort(subject: Subject) -> None:
    """Knobs that must grow with k are left at their lowest for a smaller k."""
    small, large = subject.least_effort(K), subject.least_effort(LARGE_K)
    too_low = {name: value for name, value in small.items() if value != large[name]}
    search = subject.most_effort(LARGE_K) | too_low
    subject.ask(search, LARGE_K, "serial", FAIR_RECALL)
    subject.ask(search, LARGE_K, "batch", FAIR_RECALL)


def _short_answers(subject: Subject) -> None:
    """Asked for every row at the least effort, most indexes run out of candidates."""
    subject.ask(subject.least_effort(K), ROWS, "serial")
    subject.ask(subject.least_effort(K), ROWS, "batch")


def _shortlist(subject: Subject) -> None:
    search = subject.space(K).values
    answers = subject.ask(search, K, "batch")
    candidates = subject.index.shortlist(answers.workload, search, np.arange(QUERIES))
    faults = Scored.of(answers.workload, candidates).faults
    if faults.invalid or faults.repeated:
        raise BreachError(f"the shortlist holds invalid or repeated ids: {faults}")
    listed = (answers.ids[:, :, None] == candidates[:, None, :]).any(axis=2) | (answers.ids < 0)
    if listed.mean() < HIGH_RECALL:  # not all, since quantised scores tie
        raise BreachError(f"only {listed.mean():.0%} of the answers are on the shortlist")


def _save_and_load(subject: Subject) -> None:
    search = subject.space(K).values
    before = subject.ask(search, K, "serial").ids
    subject.bench.pool.close()
    if changed := (subject.ask(search, K, "serial").ids != before).any(axis=1).sum():
        raise BreachError(f"{changed} of {QUERIES} answers differ after save and load")


# Each check, with the ability that an adapter must have for it to apply.
CHECKS: dict[str, tuple[Callable[[Subject], object], str | None]] = {
    "serial": (_finds_neighbours("serial", K), None),
    "batch": (_finds_neighbours("batch", K), None),
    "paced": (_finds_neighbours("paced", K), None),
    "k-of-one": (_finds_neighbours("serial", 1), None),
    "k-above-effort": (_k_above_effort, None),
    "short-answers": (_short_answers, None),
    "shortlist": (_shortlist, "Reranking"),
    "save-and-load": (_save_and_load, "Saving"),
}


def check(
    algorithms: Iterable[str] = (), isolation: Wish = "auto", *, catalogs: Iterable[str | Path] = ()
) -> list[Verdict]:
    """Check adapters on each metric and input type they declare; by default, all that run here."""
    catalog, named = Catalog(catalogs), list(algorithms)
    wanted = [read_algorithm(catalog, name) for name in named or algorithm_names(catalog)]
    chosen = choice.choose(isolation, wanted)
    for algorithm in [] if named else list(wanted):
        if reason := choice.obstacle(algorithm, chosen):
            log.warning("Leaving out %s: %s", algorithm.name, reason)
            wanted.remove(algorithm)
    sandboxes = choice.prepare(wanted, chosen, dockerfile(catalog))
    conditions = Conditions(this_machine(), chosen, min(2, len(usable_cpus())), None)
    verdicts = []
    for algorithm in wanted:
        for metric, dtype in _cases(algorithm):
            workload = make_workload(_dataset(metric, dtype), K)
            with (
                tempfile.TemporaryDirectory() as results,
                Bench(workload, conditions, sandboxes, Store(results), timeout=TIMEOUT) as bench,
            ):
                for name, problem in _examine(bench, algorithm):
                    verdicts.append(Verdict(algorithm.name, metric, dtype, name, problem))
    return verdicts


def _cases(algorithm: Algorithm) -> Iterator[tuple[Metric, str]]:
    """The host converts any other input to a declared type, so an adapter never meets it."""
    dtypes = [dtype for dtype in INPUT_TYPES if dtype in algorithm.dtypes] or ["float32"]
    for metric in algorithm.metrics:
        for dtype in ["uint8"] if metric == "hamming" else dtypes:
            yield metric, dtype


def _dataset(metric: Metric, dtype: str) -> Dataset:
    """Clusters of varied lengths, on which the metrics disagree; cosine gets zero vectors too."""
    generator, count = np.random.default_rng(0), ROWS + QUERIES
    width = 8 * DIMENSION if metric == "hamming" else DIMENSION
    vectors: NDArray = generator.normal(size=(10, width))[generator.integers(10, size=count)]
    vectors += generator.normal(size=(count, width))
    vectors *= generator.uniform(0.5, 2, (count, 1))
    if metric == "hamming":
        vectors = vectors > 0
    elif dtype != "float32":
        limits = np.iinfo(dtype)
        vectors = np.clip(np.round(40 * vectors), limits.min, limits.max)
    if metric == "cosine":
        vectors[[0, 7, 300, ROWS + 1]] = 0
    vectors = vectors.astype(dtype)
    return checked_dataset("contract", "contract", metric, vectors[:ROWS], vectors[ROWS:])


def _examine(bench: Bench, algorithm: Algorithm) -> Iterator[tuple[str, str | None]]:
    params = resolve(algorithm.build, {}, facts_of(bench.workload.dataset.corpus)).values
    build = bench.build(algorithm, params)
    yield "build", None if build else bench.failures[-1].message
    if not build:
        return
    subject = Subject(bench, algorithm, build)
    try:
        for name, (examine, ability) in CHECKS.items():
            try:
                if ability is None or subject.index.can(ability):
                    examine(subject)
                    yield name, None
            except (BreachError, TrialError) as error:
                yield name, str(error)
            except IndexGoneError:
                yield name, "the index is gone, and no saved copy of it loads"
                return
    finally:
        shelf.discard(build.id)
