"""From a sweep's words to checked work, and the bench to do it on."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from humanfriendly import InvalidSize, parse_size

from annmark.catalog.folders import Catalog
from annmark.data.opening import open_dataset
from annmark.isolation import choice
from annmark.isolation.machine import this_machine, usable_cpus
from annmark.measure.bench import Bench
from annmark.model import Algorithm, Conditions, InputError, Isolation, Workload
from annmark.store.records import Store
from annmark.studies.config import Grid, Sweep
from annmark.studies.inventory import dockerfile
from annmark.studies.plan import SCANNER, Cell, plan, suitable
from annmark.studies.strategies import under_filters
from annmark.studies.workloads import workloads_for

SMALLEST_MEMORY = 32 << 20


@dataclass(frozen=True)
class Assignment:
    """One workload, with the builds that are wanted on it."""

    workload: Workload
    cells: list[Cell]
    conditions: Conditions
    unsupported: dict[str, str] = field(default_factory=dict)

    @property
    def algorithms(self) -> list[Algorithm]:
        """One for each curve."""
        return list({cell.algorithm.curve: cell.algorithm for cell in self.cells}.values())


def assign(sweep: Sweep, catalog: Catalog) -> list[Assignment]:
    """All input is checked here, before anything is built."""
    plans = [plan(catalog, sweep.grids(source), filtered=True) for source in sweep.sources]
    algorithms = [cell.algorithm for cells in plans for cell in cells]
    conditions = _conditions(sweep, choice.choose(sweep.isolation, algorithms))
    assignments = []
    for source in sweep.sources:
        dataset = open_dataset(source.name, source.metric or sweep.metric, catalog)
        if sweep.slices:
            from annmark.data.slicing import check_words  # pyarrow loads slowly

            check_words(dataset, sweep.slices)
        workloads = workloads_for(dataset, source.k or sweep.k, sweep)
        grids, filtered = sweep.grids(source), bool(workloads[0].filters)
        cells = plan(catalog, grids, filtered)
        cells = suitable(cells, dataset.corpus, conditions.isolation, bool(grids), filtered)
        if filtered and all(cell.algorithm.name != SCANNER for cell in cells):
            cells += plan(catalog, {SCANNER: [Grid()]})
        for workload in workloads:
            own, unsupported = under_filters(cells, workload, sweep.strategies)
            assignments.append(Assignment(workload, own, conditions, unsupported))
    choice.announce(sweep.isolation, conditions.isolation)
    return assignments


def open_bench(
    assignment: Assignment,
    sweep: Sweep,
    store: Store,
    catalog: Catalog,
    retired: Iterable[str] = (),
) -> Bench:
    """Installs what is missing. Builds that are `retired` are made anew."""
    choice.reap_orphans()
    conditions = assignment.conditions
    sandboxes = choice.prepare(assignment.algorithms, conditions.isolation, dockerfile(catalog))
    return Bench(
        assignment.workload,
        conditions,
        sandboxes,
        store,
        sweep.seed,
        sweep.timeout,
        retired=set(retired),
    )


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
