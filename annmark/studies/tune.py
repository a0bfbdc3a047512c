"""Which configuration of which index serves this corpus best?"""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from humanfriendly.text import pluralize

from annmark.catalog.folders import Catalog
from annmark.measure.bench import Bench, IndexGoneError
from annmark.measure.heat import Rounds
from annmark.measure.pool import Pool
from annmark.measure.relevance import label_scores
from annmark.measure.workloads import part
from annmark.model import Build, Failure, InputError, Mode, Workload
from annmark.report.tuning import Tuning
from annmark.store.scratch import store_in
from annmark.studies.assignments import Assignment, assign, open_bench
from annmark.studies.budget import Budget
from annmark.studies.config import Sweep
from annmark.studies.curve import scouting_sample
from annmark.studies.finals import Finalist, Finals
from annmark.studies.margin import FEWEST_QUERIES, FINALISTS, racing_level, split
from annmark.studies.picks import conclude
from annmark.studies.plan import SCANNER
from annmark.studies.race import Leg, Place, Runner
from annmark.studies.samples import on_sample, sample_sizes
from annmark.studies.target import Limits, Target

RACE_SHARE = 0.8  # of a budget; the rest is for the finals
CHEAP_ROWS, CHEAP_VALUES = 150_000, 5e7  # up to here, a corpus can be built many times
log = logging.getLogger(__name__)


def tune(
    dataset: str | Path,
    *,
    recall: float | None = None,
    qps: float | None = None,
    ndcg_within: float | None = None,
    algorithms: Sequence[str] | None = None,
    mode: Mode = "serial",
    max_memory: str | int | None = None,
    max_build_time: str | None = None,
    p99: float | None = None,
    results: str | Path | None = None,
    catalogs: Iterable[str | Path] = (),
    **settings: Any,
) -> Tuning:
    """The fastest configuration at a recall or an nDCG, or the one with most recall at a QPS.

    `ndcg_within` is a share of exact search's nDCG, and `p99` is in milliseconds. `settings` are
    those of a `Sweep`, such as `k`, `where` and `budget`. With `results`, builds are kept there.
    """
    target, limits = Target(recall, qps, ndcg_within), Limits.of(max_memory, max_build_time, p99)
    if mode == "paced" or (p99 and mode != "serial"):
        raise InputError("tune times the mode serial or batch, and p99 is that of the mode serial")
    if "ladder" in settings:
        raise InputError("tune takes one workload, not a ladder; give where or filters")
    named = algorithms and list(algorithms)
    sweep = Sweep().changed(datasets=[str(dataset)], algorithms=named, modes=[mode], **settings)
    budget, catalog = Budget.of(sweep.budget), Catalog(catalogs)
    assignment = assign(sweep, catalog)[0]
    racing, settling, held_out = _parts(assignment.workload, target, sweep.seed)
    with store_in(results, "tune") as store, open_bench(assignment, sweep, store, catalog) as bench:
        bench.retired |= {build.id for build in store.all(Build) if not bench.can_open(build)}
        race = _Race(assignment, sweep, target, limits, racing, settling)
        rounds = Rounds(sweep.rounds, sweep.round_seconds)
        finals = Finals(bench, settling, held_out, target, limits, mode, rounds)
        try:
            places = race.run(bench, budget.part(RACE_SHARE))
            log.info("Setting the finalists' effort, and timing them")
            finalists = finals.run(places)
        except IndexGoneError as error:
            raise InputError(
                "an index or its stored answers were lost during the tuning; tune again without "
                "--results, or with a larger ANNMARK_CACHE_LIMIT"
            ) from error
        failures = race.failures + bench.failures
        return conclude(finalists, finals, racing, sweep, catalog, race.notes(finalists), failures)


def _parts(workload: Workload, target: Target, seed: int) -> tuple[Workload, Workload, Workload]:
    name, total = workload.dataset.corpus.name, workload.task.queries
    if total < FEWEST_QUERIES:
        raise InputError(f"{name} has too few queries to tune on ({total}); import it with more")
    rows = split(total, scouting_sample(workload).task.queries, seed)
    racing, *others = (part(workload, own) for own in (rows.racing, rows.settling, rows.held_out))
    if target.ndcg_within is not None and not all(label_scores(w, w.truth.ids) for w in others):
        raise InputError(
            f"{name} has no relevance labels, or too few to split; add them with "
            "`annmark import --qrels`"
        )
    return racing, others[0], others[1]


@dataclass
class _Race:
    assignment: Assignment
    sweep: Sweep
    target: Target
    limits: Limits
    racing: Workload
    settling: Workload
    untried: list[str] = field(default_factory=list)
    raced: list[str] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)  # on samples

    def run(self, bench: Bench, budget: Budget) -> list[Place]:
        """Builds are turned at the largest size that is cheap; larger legs only confirm."""
        corpus, cells = self.racing.dataset.corpus, self.assignment.cells
        # A scan slows with size as no index does, so a sample would flatter it.
        scanners = [Runner(cell) for cell in cells if cell.algorithm.name == SCANNER]
        runners = [Runner(cell) for cell in cells if cell.algorithm.name != SCANNER]
        samples = sample_sizes(self.racing)
        cheap = min(CHEAP_ROWS, CHEAP_VALUES / corpus.dimension)
        sizes = [*samples, corpus.rows]
        turning = max(size for size in sizes if size <= max(cheap, sizes[0]))
        for size in samples:
            if len(runners) > 1 or (runners and size == turning):
                queries = on_sample(self.racing, size, self.sweep)
                with replace(bench, workload=queries, pool=Pool(), failures=[]) as own:
                    share = budget.part(0.4 if size == turning else 0.2)
                    places, late = self._leg(own, queries, runners, share, turning)
                self.failures += own.failures
                runners = [place.runner for place in places] + late
        if turning < corpus.rows and self.limits == Limits():
            runners = runners[:FINALISTS]
        return self._leg(bench, self.racing, runners + scanners, budget, turning)[0]

    def notes(self, finalists: Sequence[Finalist]) -> Iterator[str]:
        """What became of the others."""
        final = {finalist.entry.trial.algorithm.curve for finalist in finalists}
        if behind := [name for name in dict.fromkeys(self.raced) if name not in final]:
            yield f"fell behind in the race: {', '.join(behind)}"
        if untried := Counter(build.split()[0] for build in dict.fromkeys(self.untried)):
            builds = (f"{pluralize(count, 'build')} of {name}" for name, count in untried.items())
            yield f"the budget left untried: {', '.join(builds)}"

    def _leg(
        self, bench: Bench, queries: Workload, runners: list[Runner], budget: Budget, turning: int
    ) -> tuple[list[Place], list[Runner]]:
        """Those that may still win, and those that the budget left unjudged."""
        size, whole = queries.dataset.corpus.rows, self.racing.dataset.corpus.rows
        names = ", ".join(runner.cell.algorithm.curve for runner in runners)
        log.info("Racing on %s of %s rows: %s", f"{size:,}", f"{whole:,}", names)
        leg = Leg(
            bench, queries, self.sweep.modes[0], self.limits, whole / size, self.untried, self.raced
        )
        if self.target.qps:
            level = leg.level_at(runners, self.target.qps, budget.part(0.6))
        else:
            recall = self.target.recall or 1 - (self.target.ndcg_within or 0)
            level = racing_level(recall, self.settling.task.queries, queries.task.k)
        improve = size == turning or (size == whole and budget.left < math.inf)
        return leg.run(runners, level, budget, improve, settled=size >= turning), leg.late
