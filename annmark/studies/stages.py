"""The two stages of a sweep on one workload, the same on this machine and on a cluster's."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from msgspec.structs import replace

from annmark.digest import digest
from annmark.measure.bench import Bench
from annmark.measure.final import Timed, time_shared
from annmark.measure.heat import Rounds
from annmark.measure.relevance import label_metrics
from annmark.model import Build, Run, TrialError
from annmark.report.experiments import scene
from annmark.studies.assignments import Assignment
from annmark.studies.budget import Budget
from annmark.studies.config import Sweep
from annmark.studies.fronts import Front, measure_front
from annmark.studies.load import try_under_load

SEARCH_SHARE = 0.8  # of a budget; the rest is for the shared rounds
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stages:
    bench: Bench
    assignment: Assignment
    sweep: Sweep
    command: str

    def search(self, budget: Budget) -> Front:
        """Every curve's front. On a budget all get a curve first, and then share what is left."""
        self.note()
        timed, untried = dict[str, Timed](), dict[str, list[str]]()
        waiting = [algorithm.curve for algorithm in self.assignment.algorithms]
        improve = budget.left == math.inf
        while waiting and (budget.left > 0 or not untried):
            for number, (name, share) in enumerate(budget.shared_by(waiting), 1):
                log.info("[%d/%d] %s", number, len(waiting), name)
                cells = [cell for cell in self.assignment.cells if cell.algorithm.curve == name]
                front = measure_front(self.bench, cells, self.sweep, share, improve)
                timed |= {item.entry.answers.id: item for item in front.timed}
                untried[name] = front.untried
            unfinished = [name for name in waiting if untried[name]]
            waiting, improve = [] if improve and unfinished == waiting else unfinished, True
        return Front(list(timed.values()), [build for own in untried.values() for build in own])

    def final(self, timed: Sequence[Timed], untried: Sequence[str], budget: Budget) -> list[Build]:
        """The shared rounds and paced load. Gives the builds that were gone when load was due."""
        run, rounds = self.note(untried), Rounds(self.sweep.rounds, self.sweep.round_seconds)
        time_shared(self.bench, timed, rounds, self.sweep.goals, budget.left)
        return try_under_load(self.bench, timed, run, rounds) if self.sweep.p99 else []

    def give_up(self, gone: Sequence[Build]) -> None:
        for build in gone:
            error = TrialError("crash", "the index was lost before paced load")
            self.bench.fail(build.recipe, None, error)

    def note(self, untried: Sequence[str] = ()) -> Run:
        """Record what is asked, unless the last run of this experiment asked the same."""
        store, algorithms = self.bench.store, self.assignment.algorithms
        asked: dict[str, Any] = self._measured | {
            "goals": self.sweep.goals,
            "seed": self.sweep.seed,
            "implementations": {each.name: self.bench.implementation(each) for each in algorithms},
            "command": self.command,
            "untried": tuple(untried),
            "unsupported": self.assignment.unsupported,
            "caveats": {each.name: each.caveat for each in algorithms if each.caveat},
        }
        draft = Run(id="", created="", **asked)
        alike = [earlier for earlier in store.all(Run) if scene(earlier) == scene(draft)]
        if alike and replace(alike[-1], id="", created="") == draft:
            return alike[-1]
        return store.add(Run, self._slices, **asked)

    @cached_property
    def _measured(self) -> dict[str, Any]:
        workload = self.bench.workload
        return {
            "corpus": workload.dataset.corpus,
            "task": workload.task,
            "conditions": self.bench.conditions,
            "slices": digest(*map(np.atleast_1d, self._slices.values())) if self._slices else None,
            "ceiling": label_metrics(workload, workload.truth.ids),
        }

    @cached_property
    def _slices(self) -> dict[str, Any]:
        if not (self.sweep.slices or self.sweep.strata):
            return {}
        from annmark.data.slicing import make_slicing  # pyarrow loads slowly

        return make_slicing(self.bench.workload, self.sweep.slices, self.sweep.strata).arrays()
