"""What are the recall-QPS fronts of these algorithms on these datasets?"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from annmark.catalog.folders import Catalog
from annmark.model import Build, Experiment, Failure, InputError
from annmark.report.experiments import assemble, scene
from annmark.report.wording import matching_words
from annmark.store.records import Store
from annmark.studies.assignments import assign, open_bench
from annmark.studies.budget import Budget
from annmark.studies.config import Sweep
from annmark.studies.stages import SEARCH_SHARE, Stages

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
    scheduler: str | None = None,
) -> Outcome:
    """Measure whatever of a sweep the results folder lacks; with `force`, all of it again.

    With the address of a Dask `scheduler`, its workers do the measuring.
    """
    sweep, catalog, store = sweep.changed(), Catalog(catalogs), Store(results)
    before, earlier = len(store), len(store.all(Failure))
    retired = {build.id for build in store.all(Build) if force}
    if scheduler:
        try:
            from annmark.studies.cluster import measure_on
        except ModuleNotFoundError as error:
            raise InputError("--scheduler needs Dask: pip install 'annmark[cluster]'") from error
        scenes = measure_on(scheduler, sweep, catalog, store, retired, command)
    else:
        scenes = _measure_here(sweep, catalog, store, retired, command)
    experiments = [found for found in assemble(store) if scene(found.run) in scenes]
    return Outcome(experiments, store.all(Failure)[earlier:], changed=len(store) > before)


def _measure_here(
    sweep: Sweep, catalog: Catalog, store: Store, retired: set[str], command: str
) -> set[object]:
    budget, scenes = Budget.of(sweep.budget), set[object]()
    for assignment, share in budget.shared_by(assign(sweep, catalog)):
        if facts := assignment.workload.task.filters:
            log.info("Filters: %s", matching_words(facts))
        with open_bench(assignment, sweep, store, catalog, retired) as bench:
            stages = Stages(bench, assignment, sweep, command)
            for _ in range(2):  # an index that is gone when load is due is built once more
                front = stages.search(share.part(SEARCH_SHARE))
                if not (gone := stages.final(front.timed, front.untried, share)):
                    break
                bench.retired |= {build.id for build in gone}
            stages.give_up(gone)
            scenes.add(scene(stages.note(front.untried)))
    return scenes
