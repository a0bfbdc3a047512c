"""The two stages of a sweep on one workload, the same on this machine and on a cluster's."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from annmark.measure.bench import Bench
from annmark.measure.final import Timed, time_shared
from annmark.measure.heat import Rounds
from annmark.model import Build, Run, TrialError
from annmark.studies.assignments import Assignment, note_run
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
        """Every curve's front. Those that ran out of time go on with what the others have left."""
        self.note()
        fronts: dict[str, Front] = {}
        waiting = [algorithm.curve for algorithm in self.assignment.algorithms]
        while waiting and (budget.left > 0 or not fronts):
            for number, (name, share) in enumerate(budget.shared_by(waiting), 1):
                log.info("[%d/%d] %s", number, len(waiting), name)
                cells = [cell for cell in self.assignment.cells if cell.algorithm.curve == name]
                fronts[name] = measure_front(self.bench, cells, self.sweep, share)
            unfinished = [name for name in waiting if fronts[name].untried]
            waiting = unfinished if len(unfinished) < len(waiting) else []
        timed = {t.entry.answers.id: t for front in fronts.values() for t in front.timed}
        return Front(list(timed.values()), [n for front in fronts.values() for n in front.untried])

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
        work = self.assignment
        return note_run(
            self.bench, work.algorithms, self.sweep, self.command, untried, work.unsupported
        )
