"""A built index under test, and what all its answers must keep to."""

from dataclasses import dataclass

import numpy as np

from annmark.catalog.parameters import Space, facts_of, resolve
from annmark.measure.bench import Bench
from annmark.measure.index import Index
from annmark.measure.replies import Pass
from annmark.measure.workloads import Scored, make_workload
from annmark.model import Algorithm, Build, Filters, Mode, Params, Setting, Workload

ROWS, QUERIES, K = 600, 40, 10
HIGH_RECALL, FAIR_RECALL = 0.95, 0.7
PACED_RATE = 2000.0


class BreachError(Exception):
    """The adapter answered, but wrongly."""


@dataclass(frozen=True)
class Subject:
    """A built index under test."""

    bench: Bench
    algorithm: Algorithm
    build: Build
    filters: Filters | None = None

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
        workload = make_workload(self.bench.workload.dataset, k, self.filters)
        rate = PACED_RATE if mode == "paced" else None
        setting = Setting(search, mode, rate, self.algorithm.strategy)
        done = self.index.search(workload, setting, np.arange(workload.task.queries), warm_up=0)
        return judged(workload, done, f"{mode}, k={k}, {search}", least_recall)

    def finds(self, k: int, mode: Mode, least_recall: float = HIGH_RECALL) -> None:
        """The most effort, which reads a whole index for each query, only where it is needed."""
        if self.ask(self.space(k).values, k, mode).recalls().mean() < least_recall:
            self.ask(self.most_effort(k), k, mode, least_recall)


def judged(workload: Workload, done: Pass, asked: str, least_recall: float) -> Scored:
    """Answers must hold only real rows, each once, and none that a filter forbids."""
    scored = Scored.of(workload, done.ids)
    if scored.faults.invalid or scored.faults.repeated or done.surplus:
        raise BreachError(
            f"{scored.faults.invalid} invalid, {scored.faults.repeated} repeated and "
            f"{done.surplus} surplus ids ({asked}); pad a short answer with -1"
        )
    if scored.faults.leaked:
        raise BreachError(f"{scored.faults.leaked} returned rows break their filter ({asked})")
    if (recall := scored.recalls().mean()) < least_recall:
        raise BreachError(
            f"recall@{workload.task.k} is {recall:.3f}, below {least_recall} ({asked})"
        )
    return scored


def most_effort_finds(subject: Subject) -> None:
    scored = subject.ask(subject.most_effort(K), K, "serial", HIGH_RECALL)
    if (share := scored.first_hits().mean()) < FAIR_RECALL:
        raise BreachError(f"the nearest row comes first in only {share:.0%} of the answers")


def short_answers(subject: Subject) -> None:
    """Asked for every row at the least effort, an index runs out, and must not fill up."""
    subject.ask(subject.least_effort(K), ROWS, "batch")
    subject.ask(subject.least_effort(K), ROWS, "serial")


def save_and_load(subject: Subject) -> None:
    search = subject.space(K).values
    before = subject.ask(search, K, "serial").ids
    subject.bench.pool.close()
    if changed := (subject.ask(search, K, "serial").ids != before).any(axis=1).sum():
        raise BreachError(f"{changed} of {len(before)} answers differ after save and load")
