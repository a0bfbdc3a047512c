"""Measure one build's curve."""

from collections.abc import Sequence

from annmark.catalog.parameters import Space
from annmark.digest import digest
from annmark.measure.final import Timed, time_own
from annmark.measure.heat import Rounds
from annmark.measure.trial import Trial
from annmark.measure.workloads import sample
from annmark.model import Mode, Params, Setting, Workload
from annmark.studies.config import Sweep
from annmark.studies.effort import SATURATED, Walk, near_qps

SCOUT_QUERIES = 1000
FILTERED_SCOUT_QUERIES = 200  # a selective filter makes searches far slower


def scouting_sample(workload: Workload) -> Workload:
    return sample(workload, FILTERED_SCOUT_QUERIES if workload.filters else SCOUT_QUERIES)


def walk_on(trial: Trial, workload: Workload, mode: Mode, space: Space) -> Walk:
    return Walk(lambda search: trial.entry(workload, Setting(search, mode)), space)


def lead_mode(sweep: Sweep) -> Mode:
    """The mode that steers. Serial passes are the steadier."""
    return "serial" if "serial" in sweep.modes else "batch"


def measure_curve(
    trial: Trial, spaces: Sequence[Space], sweep: Sweep, levels: Sequence[float]
) -> list[Timed]:
    """`levels` are those of the sweep's at which this build is its algorithm's best."""
    serial, loaded = list[Params](), list[Params]()
    for space in spaces:
        chosen = _choose(trial, space, sweep, levels) if space.free else [space.values]
        serial += chosen
        loaded += chosen + _around_the_target(trial, space, sweep, chosen)
    entries = [
        entry
        for mode in dict.fromkeys(sweep.modes)
        for rate in (sweep.rates or [sweep.target_qps] if mode == "paced" else [None])
        for search in {digest(s): s for s in (serial if mode == "serial" else loaded)}.values()
        if (entry := trial.entry(trial.bench.workload, Setting(search, mode, rate)))
    ]
    return time_own(trial.bench, entries, Rounds(sweep.rounds, sweep.round_seconds))


def _choose(trial: Trial, space: Space, sweep: Sweep, levels: Sequence[float]) -> list[Params]:
    """Scout on a sample of the queries, then settle each level on all of them."""
    bench = trial.bench
    scout = walk_on(trial, scouting_sample(bench.workload), lead_mode(sweep), space)
    # Beyond the neighbouring levels, other builds draw the front.
    low = max((level for level in sweep.levels if level < min(levels)), default=0)
    high = min((n for n in sweep.levels if n > max(levels)), default=max(SATURATED, *levels))
    path = scout.climb(high)
    chosen = [entry.search for entry in path + scout.fill(path) if entry.recall.value >= low]

    full = walk_on(trial, bench.workload, lead_mode(sweep), space)
    for level in levels:
        if (guess := scout.aim(level)) and (settled := full.least_effort(guess.search, level)):
            chosen.append(settled.search)
    return chosen


def _around_the_target(
    trial: Trial, space: Space, sweep: Sweep, chosen: Sequence[Params]
) -> list[Params]:
    if not space.free or "batch" not in sweep.modes:
        return []
    batch = walk_on(trial, trial.bench.workload, "batch", space)
    return near_qps(filter(None, map(batch.at, chosen)), space, sweep.target_qps)
