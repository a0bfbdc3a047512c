"""A built index under test, and what all its answers must keep to."""

from dataclasses import dataclass

import numpy as np

from annmark.catalog.parameters import Space, facts_of, resolve
from annmark.measure.bench import Bench
from annmark.measure.index import Index
from annmark.measure.workloads import Scored, make_workload
from annmark.model import Algorithm, Build, Filters, Mode, Params, Setting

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
        """Answers, which must hold only real rows, each once, and none that a filter forbids."""
        workload = make_workload(self.bench.workload.dataset, k, self.filters)
        rate = PACED_RATE if mode == "paced" else None
        setting = Setting(search, mode, rate, self.algorithm.strategy)
        done = self.index.search(workload, setting, np.arange(workload.task.queries), warm_up=0)
        scored, asked = Scored.of(workload, done.ids), f"{mode}, k={k}, {search}"
        if scored.faults.invalid or scored.faults.repeated or done.surplus:
            raise BreachError(
                f"{scored.faults.invalid} invalid, {scored.faults.repeated} repeated and "
                f"{done.surplus} surplus ids ({asked}); pad a short answer with -1"
            )
        if scored.faults.leaked:
            raise BreachError(f"{scored.faults.leaked} returned rows break their filter ({asked})")
        if (recall := scored.recalls().mean()) < least_recall:
            raise BreachError(f"recall@{k} is {recall:.3f}, below {least_recall} ({asked})")
        return scored


def save_and_load(subject: Subject) -> None:
    search = subject.space(K).values
    before = subject.ask(search, K, "serial").ids
    subject.bench.pool.close()
    if changed := (subject.ask(search, K, "serial").ids != before).any(axis=1).sum():
        raise BreachError(f"{changed} of {len(before)} answers differ after save and load")
