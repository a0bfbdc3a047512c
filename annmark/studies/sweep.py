"""What are the recall-QPS fronts of these algorithms on these datasets?"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from annmark.catalog.folders import Catalog
from annmark.measure.bench import Bench
from annmark.measure.final import time_shared
from annmark.measure.heat import Rounds
from annmark.model import Build, Experiment, Failure, Run, TrialError
from annmark.report.experiments import assemble, scene
from annmark.report.wording import matching_words
from annmark.store.records import Store
from annmark.studies.assignments import Assignment, assign, note_run, open_bench
from annmark.studies.budget import Budget
from annmark.studies.config import Sweep
from annmark.studies.fronts import Front, measure_front
from annmark.studies.load import try_under_load

SEARCH_SHARE = 0.8  # of a budget; the rest is for the shared rounds
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    experiments: list[Experiment]
    failures: list[Failure]  # of this call alone
    changed: bool


def run(
    sweep: Sweep,
    results: str | Path = "results",
    *,
    catalogs: Iterable[str | Path] = (),
    force: bool = False,
    command: str = "",
) -> Outcome:
    """Measure whatever of a sweep the results folder lacks; with `force`, all of it again."""
    sweep, catalog, store = sweep.changed(), Catalog(catalogs), Store(results)
    budget, assignments = Budget.of(sweep.budget), assign(sweep, catalog)
    before, scenes, failures = len(store), set(), []
    retired = {build.id for build in store.all(Build) if force}
    for assignment, share in budget.shared_by(assignments):
        if task := assignment.workload.task.filters:
            log.info("Filters: %s", matching_words(task))
        with open_bench(assignment, sweep, store, catalog, retired) as bench:
            scenes.add(scene(_measure(bench, assignment, sweep, share, command)))
        failures += bench.failures
    experiments = [found for found in assemble(store) if scene(found.run) in scenes]
    return Outcome(experiments, failures, changed=len(store) > before)


def _measure(
    bench: Bench, assignment: Assignment, sweep: Sweep, budget: Budget, command: str
) -> Run:
    note_run(bench, assignment.algorithms, sweep, command, (), assignment.unsupported)
    rounds = Rounds(sweep.rounds, sweep.round_seconds)
    for _ in range(2):  # an index that is gone when load is to be tried is built once more
        fronts = _fronts(bench, assignment, sweep, budget.part(SEARCH_SHARE))
        untried = [build for front in fronts for build in front.untried]
        noted = note_run(
            bench, assignment.algorithms, sweep, command, untried, assignment.unsupported
        )
        timed = list({t.entry.answers.id: t for front in fronts for t in front.timed}.values())
        time_shared(bench, timed, rounds, sweep.goals, budget.left)
        if not (gone := try_under_load(bench, timed, noted, rounds) if sweep.p99 else []):
            break
        bench.retired |= {build.id for build in gone}
    for build in gone:
        bench.fail(build.recipe, None, TrialError("crash", "the index was lost before paced load"))
    return noted


def _fronts(bench: Bench, assignment: Assignment, sweep: Sweep, budget: Budget) -> list[Front]:
    """Those that ran out of time go on with what the others have left."""
    fronts: dict[str, Front] = {}
    waiting = [algorithm.curve for algorithm in assignment.algorithms]
    while waiting and (budget.left > 0 or not fronts):
        for number, (name, share) in enumerate(budget.shared_by(waiting), 1):
            log.info("[%d/%d] %s", number, len(waiting), name)
            cells = [cell for cell in assignment.cells if cell.algorithm.curve == name]
            fronts[name] = measure_front(bench, cells, sweep, share)
        unfinished = [name for name in waiting if fronts[name].untried]
        waiting = unfinished if len(unfinished) < len(waiting) else []
    return list(fronts.values())
