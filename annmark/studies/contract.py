"""Does an adapter keep the contract? Named checks, through the real worker, on small data."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain, takewhile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from annmark.catalog.folders import Catalog
from annmark.catalog.parameters import evaluate, facts_of, resolve
from annmark.data.checks import checked_dataset
from annmark.isolation.machine import this_machine, usable_cpus
from annmark.measure.bench import Bench, IndexGoneError
from annmark.measure.workloads import Scored, make_workload
from annmark.model import Algorithm, Conditions, Dataset, Frozen, Metric, TrialError, Wish
from annmark.store.scratch import store_in
from annmark.studies.contract_filters import filter_checks
from annmark.studies.contract_subject import (
    FAIR_RECALL,
    HIGH_RECALL,
    QUERIES,
    ROWS,
    BreachError,
    K,
    Subject,
    most_effort_finds,
    save_and_load,
    short_answers,
)
from annmark.studies.contract_updates import updates
from annmark.studies.inventory import prepared

DIMENSION = 25  # an odd dimension fills no block or register evenly
LARGE_K = 100
INPUT_TYPES = ("float32", "uint8", "int8")
TIMEOUT = 60.0
CASES_AT_ONCE = 2  # nothing is timed, and a case often waits for a disk, a server or a container


class Verdict(Frozen, frozen=True):
    """One check of one algorithm on one kind of data. It passed if `problem` is None."""

    algorithm: str
    metric: Metric
    dtype: str
    check: str
    problem: str | None


def _k_above_effort(subject: Subject) -> None:
    """Knobs that must grow with k are left at their lowest for a smaller k."""
    small, large = subject.least_effort(K), subject.least_effort(LARGE_K)
    too_low = {name: value for name, value in small.items() if value != large[name]}
    search = subject.most_effort(LARGE_K) | too_low
    subject.ask(search, LARGE_K, "serial", FAIR_RECALL)
    subject.ask(search, LARGE_K, "batch", FAIR_RECALL)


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


# Each check, with the ability that an adapter must have for it to apply. Batches stand together,
# because a serial search that follows one must wait for its threads to stop spinning.
CHECKS: dict[str, tuple[Callable[[Subject], object], str | None]] = {
    "serial": (most_effort_finds, None),
    "paced": (lambda subject: subject.finds(K, "paced"), None),
    "k-of-one": (lambda subject: subject.finds(1, "serial"), None),
    "k-above-effort": (_k_above_effort, None),
    "batch": (lambda subject: subject.ask(subject.most_effort(K), K, "batch", HIGH_RECALL), None),
    "shortlist": (_shortlist, "Reranking"),
    "short-answers": (short_answers, None),
    "save-and-load": (save_and_load, "Saving"),
    "updates": (updates, "Updating"),
}


def check(
    algorithms: Iterable[str] = (), isolation: Wish = "auto", *, catalogs: Iterable[str | Path] = ()
) -> list[Verdict]:
    """Check adapters on each metric and input type they declare; by default, all that run here."""
    wanted, chosen, sandboxes = prepared(algorithms, isolation, Catalog(catalogs))
    conditions = Conditions(this_machine(), chosen, min(2, len(usable_cpus())), None)
    stopped = threading.Event()

    def examined(algorithm: Algorithm, case: tuple[Metric, str]) -> list[Verdict]:
        workload = make_workload(_dataset(*case), K)
        with (
            store_in(None, "check") as store,
            Bench(workload, conditions, sandboxes, store, timeout=TIMEOUT) as bench,
        ):
            found = takewhile(lambda _: not stopped.is_set(), _examine(bench, algorithm))
            return [Verdict(algorithm.name, *case, name, problem) for name, problem in found]

    verdicts: list[Verdict] = []
    with ThreadPoolExecutor(CASES_AT_ONCE) as pool:
        try:
            for algorithm in wanted:
                cases = [(m, d) for m in algorithm.metrics for d in _dtypes(algorithm, m)]
                verdicts += chain(*pool.map(partial(examined, algorithm), cases))
        finally:
            stopped.set()  # Ctrl-C reaches only this thread
    return verdicts


def _dtypes(algorithm: Algorithm, metric: Metric) -> list[str]:
    """The host converts any other input to a declared type, so an adapter never meets it."""
    declared = [dtype for dtype in INPUT_TYPES if dtype in algorithm.dtypes] or ["float32"]
    return ["uint8"] if metric == "hamming" else declared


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
    facts = facts_of(bench.workload.dataset.corpus)
    algorithm = replace(algorithm, filters=evaluate(algorithm.filters, facts))
    build = bench.build(algorithm, resolve(algorithm.build, {}, facts).values)
    yield "build", None if build else bench.failures[-1].message
    if not build:
        return
    subject = Subject(bench, algorithm, build)
    try:
        for name, examine in _checks(subject):
            try:
                examine()
                yield name, None
            except (BreachError, TrialError) as error:
                yield name, str(error)
    except IndexGoneError:
        yield name, "the index is gone, and no saved copy of it loads"


def _checks(subject: Subject) -> Iterator[tuple[str, Callable[[], object]]]:
    abilities = [None, *subject.index.facts["abilities"]]
    for name, (examine, ability) in CHECKS.items():
        if ability in abilities:
            yield name, partial(examine, subject)
    corpus = subject.build.recipe.corpus
    if corpus.dtype == _dtypes(subject.algorithm, corpus.metric)[0]:  # once a metric
        yield from filter_checks(subject, "Saving" in abilities)
