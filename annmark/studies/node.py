"""What a cluster's worker does. A task starts from a copy of the records and returns new ones."""

import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

from annmark.catalog.folders import Catalog
from annmark.measure.final import Timed
from annmark.measure.trial import Entry, Trial
from annmark.model import Answers, Build, Conditions, InputError
from annmark.report.experiments import scene
from annmark.store.records import Store
from annmark.studies.assignments import Assignment, assign, open_bench
from annmark.studies.budget import Budget
from annmark.studies.config import Sweep
from annmark.studies.stages import Stages

ONE_TASK = threading.Lock()  # however many threads the worker was started with


@dataclass(frozen=True)
class Order:
    """A sweep on one dataset, as the client asks for it."""

    sweep: Sweep
    catalogs: list[Path]
    retired: set[str]
    command: str
    release: str = field(default_factory=lambda: version("annmark"))

    def assignments(self) -> list[Assignment]:
        if (own := version("annmark")) != self.release:
            raise InputError(f"a worker has annmark {own}, not {self.release}; install the same")
        return assign(self.sweep, Catalog(self.catalogs))


@dataclass(frozen=True)
class Job:
    """Some algorithms on one of an order's workloads, which the digests name."""

    order: Order
    corpus: str
    task: str
    algorithms: tuple[str, ...]


@dataclass
class Delivery:
    conditions: Conditions
    scene: object
    timed: dict[str, float]  # the QPS of each set of answers on a curve
    untried: list[str]
    files: dict[str, bytes] = field(default_factory=dict)


def survey(order: Order) -> list[Job]:
    with ONE_TASK:
        return [
            Job(order, *_digests(each), tuple(dict.fromkeys(a.name for a in each.algorithms)))
            for each in order.assignments()
        ]


def search(job: Job, files: dict[str, bytes], seconds: float) -> Delivery:
    with _staged(job, files) as stages:
        front = stages.search(Budget.lasting(seconds))
        timed = {item.entry.answers.id: item.qps for item in front.timed}
        return _deliver(stages, files, timed, front.untried)


def final(job: Job, files: dict[str, bytes], searched: Delivery, seconds: float) -> Delivery | None:
    """None if this machine is unlike the one that searched."""
    with _staged(job, files) as stages:
        if stages.bench.conditions != searched.conditions:
            return None
        timed = [
            Timed(entry, searched.timed[entry.answers.id]) for entry in _entries(stages, searched)
        ]
        stages.give_up(stages.final(timed, searched.untried, Budget.lasting(seconds)))
        return _deliver(stages, files, searched.timed, searched.untried)


@contextmanager
def _staged(job: Job, files: dict[str, bytes]) -> Iterator[Stages]:
    order = job.order
    with ONE_TASK, tempfile.TemporaryDirectory() as folder:
        known = {_digests(each): each for each in order.assignments()}
        if not (whole := known.get((job.corpus, job.task))):
            raise InputError(
                f"{order.sweep.sources[0].name} differs between the workers; give each the same"
            )
        own = replace(whole, cells=[c for c in whole.cells if c.algorithm.name in job.algorithms])
        store = Store(folder)
        store.receive(files)
        with open_bench(own, order.sweep, store, Catalog(order.catalogs), order.retired) as bench:
            yield Stages(bench, own, order.sweep, order.command)


def _entries(stages: Stages, searched: Delivery) -> Iterator[Entry]:
    bench = stages.bench
    builds = {build.id: build for build in bench.store.all(Build)}
    algorithms = {(a.name, a.strategy): a for a in stages.assignment.algorithms}
    for answers in bench.store.all(Answers):
        if answers.id in searched.timed:
            build = builds[answers.build]
            algorithm = algorithms[build.recipe.algorithm, answers.setting.strategy]
            if bench.implementation(algorithm) != build.recipe.implementation:
                raise InputError(
                    f"{algorithm.name} differs between the workers; install the same on each"
                )
            yield Entry(Trial(bench, algorithm, build), bench.workload, answers)


def _deliver(
    stages: Stages, had: dict[str, bytes], timed: dict[str, float], untried: Sequence[str]
) -> Delivery:
    place, store = scene(stages.note(untried)), stages.bench.store
    new = {name: data for name, data in store.send().items() if name not in had}
    return Delivery(stages.bench.conditions, place, timed, list(untried), new)


def _digests(assignment: Assignment) -> tuple[str, str]:
    return assignment.workload.dataset.corpus.digest, assignment.workload.task.digest
