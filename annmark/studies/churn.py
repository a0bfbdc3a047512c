"""Does an index decay under inserts, deletes and replacements, and in which way?"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from annmark.catalog.parameters import facts_of, resolve
from annmark.data import schedules
from annmark.data.runbooks import read_runbook
from annmark.data.slicing import check_words, make_slicing
from annmark.measure.ageing import Raced, launch, race
from annmark.measure.bench import Bench
from annmark.measure.live import LiveRows
from annmark.measure.workloads import Scored
from annmark.metrics.costs import break_down_cost
from annmark.metrics.decay import diagnose_ageing
from annmark.metrics.slices import Groups
from annmark.metrics.slicing import Slicing
from annmark.model import (
    Algorithm,
    Estimate,
    InputError,
    Params,
    TrialError,
    Workload,
    label,
)
from annmark.report.churn import ChurnStudy, Reading, Side
from annmark.studies.subject import subject

QUERIES = 1000
log = logging.getLogger(__name__)


def churn(
    dataset: str | Path | None = None,
    algorithm: str = "hnswlib",
    *,
    scenario: str | None = None,
    steps: int | None = None,
    share: float | None = None,
    runbook: str | Path | None = None,
    entry: str | None = None,
    fit: bool = False,
    slices: Sequence[str] = (),
    queries: int = QUERIES,
    catalogs: Sequence[str | Path] = (),
    **settings: Any,
) -> ChurnStudy:
    """Replay a `scenario`, by default steady deletion, or an `entry` of a big-ann `runbook`.

    At each search step the aged index meets one built afresh on the live rows. `algorithm` is
    words such as `hnswlib M=16 ef=40`, and `settings` are a sweep's, such as `k`.
    """
    if runbook and (scenario, steps, share) != (None, None, None):
        raise InputError("a runbook is a whole schedule; leave out --scenario, --steps and --share")
    if not runbook and (entry or fit):
        raise InputError("--entry and --fit speak of a runbook; name it with --runbook")
    with subject(algorithm, dataset, catalogs, queries=queries, **settings) as (bench, cell, _):
        data, task = bench.workload.dataset, bench.workload.task
        if len(cell.searches) > 1:
            raise InputError(f"{algorithm!r} asks for several search settings; ask for one")
        if runbook:
            schedule = read_runbook(Path(runbook), data.corpus, entry, fit)
        else:
            schedule = schedules.scenario(data, scenario or "deletion", steps, share, bench.seed)
        words = [word for word in (schedule.column, *slices) if word]
        check_words(data, words)
        facts = facts_of(data.corpus) | {"rows": len(schedule.first)}
        build = resolve(cell.algorithm.build, cell.build, facts).values
        known = facts | build | {"k": task.k}
        search = resolve(cell.algorithm.search, cell.searches[0], known).values
        readings: list[Reading] = []
        try:
            for reading in _Replay(bench, cell.algorithm, build, search, schedule, words).run():
                readings.append(reading)
        except TrialError as error:
            bench.fail(bench.recipe(cell.algorithm, build), None, error)
    # Against the fresh index, for a corpus that grows or shrinks changes both figures by itself.
    decays = diagnose_ageing([r.recall_change for r in readings], [r.cost_change for r in readings])
    name = label(cell.algorithm.name, build, search)
    return ChurnStudy(data.corpus, task, name, schedule.name, readings, decays, bench.failures)


@dataclass(frozen=True)
class _Replay:
    bench: Bench
    algorithm: Algorithm
    build: Params
    search: Params
    schedule: schedules.Schedule
    words: list[str]

    def run(self) -> Iterator[Reading]:
        bench, schedule = self.bench, self.schedule
        live = LiveRows(bench.workload, schedule)
        with launch(bench, self.algorithm, self.build) as aged:
            later = sum(len(change.added) for change in schedule.changes)
            aged.build(schedule.first, schedule.first, later)
            # Decay before a runbook's first search shows only against a search at the build.
            steps = [schedules.Step(0, [])] * bool(schedule.steps[0].changes) + schedule.steps
            for count, step in enumerate(steps, 1):
                log.info("[%d/%d] step %d", count, len(steps), step.number)
                updating = sum(map(aged.apply, step.changes), 0.0)
                for change in step.changes:
                    live.apply(change)
                with launch(bench, self.algorithm, self.build) as fresh:
                    building = fresh.build(live.ids, live.rows[live.ids], later=0)
                    raced = race([aged, fresh], bench.workload, self.search)
                yield self._reading(step.number, live, raced, (updating, building))

    def _reading(
        self, step: int, live: LiveRows, raced: list[Raced], seconds: tuple[float, float]
    ) -> Reading:
        workload, sides, hits = live.workload(), [], []
        slicing = self._slicing(live, workload)
        for own, upkeep in zip(raced, seconds, strict=True):
            scored = Scored.of(workload, own.ids)
            hits.append(scored.hit_matrix())
            side = Side(
                recall=slicing.break_down(hits[-1]),
                milliseconds=break_down_cost(1000 * own.costs, slicing.groups),
                scanned=own.scanned,
                upkeep_seconds=upkeep,
                faults=msgspec.structs.replace(scored.faults, surplus=own.surplus),
            )
            sides.append(side)
        aged, fresh = raced
        # Weighted so, the mean of the queries' ratios is the ratio of their sums.
        change = break_down_cost(aged.costs / fresh.costs, slicing.groups, fresh.costs)
        ratios = [change.overall.estimate.value, *(aged.rounds / fresh.rounds).tolist()]
        return Reading(
            step=step,
            live=len(live.ids),
            aged=sides[0],
            fresh=sides[1],
            recall_change=slicing.change(*hits),
            cost_change=change,
            cost_ratio=Estimate(ratios[0], min(ratios), max(ratios)),
        )

    def _slicing(self, live: LiveRows, workload: Workload) -> Slicing:
        """Where rows arrive, their cohort is a slice, as is that of the queries that await them."""
        slicing = make_slicing(live.by_row(workload), self.words)
        if not any(len(change.added) for change in self.schedule.changes):
            return slicing
        truth, labels = workload.truth.ids[:, : workload.task.k], ("first build", "added later")
        awaits = ~np.isin(live.whole.truth.ids[:, 0], self.schedule.first)
        cohorts = (
            Groups.of("cohort", labels, np.where(truth < 0, -1, ~live.is_original[truth])),
            Groups.of("query:cohort", labels, awaits.astype(np.int64)),
        )
        return replace(slicing, groups=(*cohorts, *slicing.groups))
