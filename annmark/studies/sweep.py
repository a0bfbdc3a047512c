"""What are the recall-QPS fronts of these algorithms on these datasets?"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec
from humanfriendly import InvalidSize, parse_size

from annmark.catalog.folders import Catalog
from annmark.data.opening import open_dataset
from annmark.isolation import choice
from annmark.isolation.machine import this_machine, usable_cpus
from annmark.measure.bench import Bench
from annmark.measure.final import Timed, time_shared
from annmark.measure.heat import Rounds
from annmark.measure.trial import work_on
from annmark.measure.workloads import make_workload, sample
from annmark.model import Build, Conditions, Experiment, Failure, InputError, Isolation, Run
from annmark.report.experiments import assemble, scene
from annmark.store.records import Store
from annmark.studies.config import Sweep
from annmark.studies.curve import measure_curve
from annmark.studies.inventory import dockerfile
from annmark.studies.plan import Cell, plan, suitable

SMALLEST_MEMORY = 32 << 20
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
    # All input is checked before anything is built.
    plans = [plan(catalog, sweep.grids(source)) for source in sweep.sources]
    algorithms = [cell.algorithm for cells in plans for cell in cells]
    conditions = _conditions(sweep, choice.choose(sweep.isolation, algorithms))
    jobs = []
    for source, cells in zip(sweep.sources, plans, strict=True):
        dataset = open_dataset(source.name, source.metric or sweep.metric, catalog)
        cells = suitable(cells, dataset.corpus, conditions.isolation, bool(sweep.grids(source)))
        workload = make_workload(dataset, source.k or sweep.k)
        jobs.append((sample(workload, sweep.queries or workload.task.queries), cells))

    choice.reap_orphans()
    algorithms = [cell.algorithm for _, cells in jobs for cell in cells]
    sandboxes = choice.prepare(algorithms, conditions.isolation, dockerfile(catalog))
    before, scenes, failures = len(store), set(), []
    retired = {build.id for build in store.all(Build) if force}
    for workload, cells in jobs:
        timeout, seed = sweep.timeout, sweep.seed
        with Bench(workload, conditions, sandboxes, store, seed, timeout, retired=retired) as bench:
            scenes.add(scene(_note_run(bench, cells, sweep, command)))
            _measure(bench, cells, sweep)
        failures += bench.failures
    experiments = [found for found in assemble(store) if scene(found.run) in scenes]
    return Outcome(experiments, failures, changed=len(store) > before)


def _measure(bench: Bench, cells: list[Cell], sweep: Sweep) -> None:
    corpus, k = bench.workload.dataset.corpus, bench.workload.task.k
    timed: dict[str, Timed] = {}
    for number, cell in enumerate(cells, 1):
        log.info("[%d/%d] %s on %s", number, len(cells), cell.algorithm.name, corpus.name)
        build = cell.build_space(corpus).values
        curve = partial(measure_curve, spaces=cell.search_spaces(corpus, build, k), sweep=sweep)
        found = work_on(bench, cell.algorithm, build, curve) or []
        timed |= {item.entry.answers.id: item for item in found}
    time_shared(bench, list(timed.values()), Rounds(sweep.rounds, sweep.round_seconds), sweep.goals)


def _conditions(sweep: Sweep, isolation: Isolation) -> Conditions:
    cores = len(usable_cpus())
    threads = sweep.threads or min(cores, sweep.target_vcpus)
    if threads > cores:
        raise InputError(f"threads is {threads}, but only {cores} CPUs may be used here")
    try:
        memory = None if sweep.memory is None else parse_size(str(sweep.memory), binary=True)
    except InvalidSize as error:
        raise InputError(f"memory is {sweep.memory!r}; give a size such as 8GB") from error
    if memory is not None and memory < SMALLEST_MEMORY:
        raise InputError(f"memory is {memory} bytes, too little for Python; give a unit, as in 8GB")
    return Conditions(this_machine(), isolation, threads, memory)


def _note_run(bench: Bench, cells: list[Cell], sweep: Sweep, command: str) -> Run:
    """Record what is asked, unless the last run of this experiment asked the same."""
    asked = Run(
        id="",
        created="",
        corpus=bench.workload.dataset.corpus,
        task=bench.workload.task,
        conditions=bench.conditions,
        goals=sweep.goals,
        seed=sweep.seed,
        implementations={
            cell.algorithm.name: bench.implementation(cell.algorithm) for cell in cells
        },
        command=command,
    )
    alike = [earlier for earlier in bench.store.all(Run) if scene(earlier) == scene(asked)]
    if alike and msgspec.structs.replace(alike[-1], id="", created="") == asked:
        return alike[-1]
    fields = msgspec.structs.asdict(asked)
    del fields["id"], fields["created"]
    return bench.store.add(Run, **fields)
