"""Paced load: which settings keep their latency when queries arrive at a fixed rate?"""

from collections.abc import Sequence

from annmark.measure.bench import Bench, IndexGoneError
from annmark.measure.final import Timed, time_own
from annmark.measure.heat import Rounds
from annmark.measure.trial import Entry
from annmark.model import Build, Run, Setting
from annmark.report.experiments import experiment_of
from annmark.report.operating_point import keeps_latency, rates_to_hold


def try_under_load(bench: Bench, timed: Sequence[Timed], run: Run, rounds: Rounds) -> list[Build]:
    """For each rate that the operating point needs, go down in recall until the p99 holds.

    Gives the builds that could not be tried because their index is gone.
    """
    entries = {item.entry.answers.id: item.entry for item in timed}
    points, gone = experiment_of(bench.store, run).points, {}
    for name in dict.fromkeys(point.curve for point in points):
        own = [point for point in points if point.curve == name]
        batch = [point for point in own if point.mode == "batch" and point.answers.id in entries]
        for rate in rates_to_hold(own, run):
            fast_enough = (point for point in batch if point.qps >= rate)
            for point in sorted(fast_enough, key=lambda point: -point.recall.value):
                try:
                    if _holds(entries[point.answers.id], rate, run, rounds):
                        break
                except IndexGoneError:
                    gone[point.build.id] = point.build
    return list(gone.values())


def _holds(entry: Entry, rate: float, run: Run, rounds: Rounds) -> bool:
    bench = entry.trial.bench
    paced = entry.trial.entry(entry.workload, Setting(entry.search, "paced", rate))
    if not paced or not time_own(bench, [paced], rounds):
        return False
    timing, _ = bench.store.timings("own")[paced.answers.id]
    return keeps_latency(timing, rate, run)
