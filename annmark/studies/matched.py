"""Speeds at matched recall: several builds of each entrant, all timed in one heat."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import harmonic_mean

import numpy as np

from annmark.catalog.parameters import Space
from annmark.measure.bench import Bench, IndexGoneError
from annmark.measure.duel import steady_speeds
from annmark.measure.heat import Rounds, run_heat
from annmark.measure.pool import MOST_WORKERS
from annmark.measure.trial import Entry, Trial
from annmark.metrics.fronts import reaches
from annmark.metrics.ratios import cost_at, geometric
from annmark.model import Estimate, InputError, Mode, Params, Setting
from annmark.store import shelf
from annmark.studies.curve import walk_on
from annmark.studies.entrants import Entrant, Stable, scout

SURE = 0.999  # that stalls are a library's own; on a busy machine they make the clock wild


@dataclass
class Standing:
    """One entrant at one recall. Each list has an item for each build."""

    entrant: Entrant
    level: float
    entries: list[list[Entry]] = field(default_factory=list)  # the settings around the level
    wall: list[float] = field(default_factory=list)  # QPS by the clock
    steady: list[float] = field(default_factory=list)  # QPS without stalls
    flags: set[str] = field(default_factory=set)

    @property
    def nearest(self) -> list[Entry]:
        """The settings that just reach the level, or come closest to it."""

        def distance(entry: Entry) -> tuple[bool, float]:
            return not reaches(entry.recall.value, self.level), abs(entry.recall.value - self.level)

        return [min(entries, key=distance) for entries in self.entries]

    @property
    def reached(self) -> list[bool]:
        return [reaches(entry.recall.value, self.level) for entry in self.nearest]

    @property
    def qps(self) -> Estimate | None:
        """By the clock, with an interval that reaches up to the speed without stalls."""
        if not self.wall:
            return None
        wall = geometric(self.wall)
        return Estimate(wall.value, wall.low, max(wall.high, geometric(self.steady).high))

    def over(self, other: "Standing", confidence: float = 0.95) -> Estimate | None:
        """The QPS ratio, without stalls unless they are one side's own. In doubt, it spans both."""
        if not self.wall or not other.wall:
            return None
        wall = geometric(self.wall, other.wall, confidence)
        steady = geometric(self.steady, other.steady, confidence)
        stalls = geometric(self._stalling, other._stalling, SURE)
        if not stalls.low <= 1 <= stalls.high:
            return wall
        if wall.low <= steady.value <= wall.high:
            return steady
        return Estimate(steady.value, min(steady.low, wall.low), max(steady.high, wall.high))

    @property
    def _stalling(self) -> list[float]:
        return np.divide(self.steady, self.wall).tolist()


def race(
    stable: Stable,
    sides: Sequence[Mapping[float, Entrant]],
    builds: int,
    mode: Mode,
    rounds: Rounds,
) -> list[dict[float, Standing]]:
    """Each side's standing at its levels. Raises IndexGoneError once a failure is stored."""
    standings = [{level: Standing(e, level) for level, e in side.items()} for side in sides]
    for number in range(builds):
        for owner, side in list(enumerate(standings))[:: -1 if number % 2 else 1]:
            for standing in side.values():
                trial = stable.trial(owner, standing.entrant, number)
                standing.entries.append(_around(trial, standing, mode))
    reached = [s for side in standings for s in side.values() if all(s.reached)]
    if reached:
        _time(stable.bench, reached, rounds)
    return standings


def _around(trial: Trial, standing: Standing, mode: Mode) -> list[Entry]:
    found: list[Entry | None] = []
    for space in standing.entrant.spaces:
        if not space.free:
            found.append(trial.entry(trial.bench.workload, Setting(space.values, mode)))
            continue
        walk = walk_on(trial, trial.bench.workload, mode, space)
        start = _start(trial, standing, space, mode)
        if above := walk.least_effort(start, standing.level):
            cheaper = [e for e in walk.entries if e.search[walk.effort] < above.search[walk.effort]]
            found += [above, max(cheaper, key=lambda e: e.search[walk.effort], default=None)]
        else:
            found.append(max(walk.entries, key=lambda entry: entry.recall.value, default=None))
    if not (entries := [entry for entry in found if entry]):
        raise IndexGoneError
    return entries


def _start(trial: Trial, standing: Standing, space: Space, mode: Mode) -> Params:
    """Where knobs trade against each other, each build is tuned anew, so that luck shows."""
    if standing.entries and len(standing.entrant.spaces) == len(space.free) == 1:
        return standing.nearest[-1].search
    alone = Entrant(trial.algorithm, standing.entrant.params, [space])
    return scout(trial, alone, standing.level, mode).search


def _time(bench: Bench, standings: list[Standing], rounds: Rounds) -> None:
    entries = {e.answers.id: e for s in standings for around in s.entries for e in around}
    builds = {entry.trial.build.id: entry.trial.build for entry in entries.values()}.values()
    if not bench.pool.fits(builds):
        raise InputError(
            f"the {len(builds)} indexes of this comparison do not fit together in memory, or in "
            f"the limit of {MOST_WORKERS - 1} workers; lower --builds, or ask for fewer levels"
        )
    if not all(map(bench.pool.holds, builds)) and all(shelf.find(build.id) for build in builds):
        bench.pool.close()  # a loaded index may run unlike one just built, so load them all
    heat = run_heat(bench, list(entries.values()), "comparison", rounds)
    timings = {timing.answers: timing for timing in heat.timings}
    if timings.keys() != entries.keys() or not bench.store.arrays(heat):
        raise IndexGoneError
    wall = {key: harmonic_mean(timing.rounds.values()) for key, timing in timings.items()}
    steady = steady_speeds(bench, heat)
    for standing in standings:
        for around in standing.entries:
            for rates, speeds in ((wall, standing.wall), (steady, standing.steady)):
                settings = [(entry.recall.value, 1 / rates[entry.answers.id]) for entry in around]
                speeds.append(1 / (cost_at(standing.level, settings) or np.inf))
            standing.flags |= {flag for e in around for flag in timings[e.answers.id].flags}
