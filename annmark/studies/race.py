"""One leg of a race: scout each algorithm on one size of corpus, and leave the slow behind."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from annmark.measure.bench import Bench, OutOfTimeError
from annmark.measure.duel import DUEL, steady_speeds
from annmark.measure.heat import run_heat
from annmark.measure.trial import Entry, Trial, work_on
from annmark.metrics.fronts import best_recall_at
from annmark.model import Corpus, Mode, Params, Workload
from annmark.studies.budget import Budget
from annmark.studies.builds import Candidate, Climb
from annmark.studies.curve import walk_on
from annmark.studies.effort import SATURATED, near_qps
from annmark.studies.plan import Cell
from annmark.studies.target import Limits, stored_arrays

BUILD_GAIN = 1.4  # about the most that other build parameters gain over the defaults
DRIFT = 0.2  # as a power of the corpus's growth: how far two algorithms' speeds may drift apart
SLOWING = 0.3  # as the same power: how an index slows down
NOISE = 1.15  # of a few short rounds
ROUGH = 0.7  # a single pass may understate a speed by this much
ANY_RECALL = 0.001


@dataclass(frozen=True)
class Runner:
    """An algorithm, with its turned knobs as multiples of their defaults, which scale with data."""

    cell: Cell
    multiples: dict[str, float] = field(default_factory=dict)
    placed: bool = False  # by an earlier leg

    def turned(self, corpus: Corpus) -> Params:
        space = self.cell.build_space(corpus)
        return {
            name: min(span.high, max(span.low, round(self.multiples[name] * space.values[name])))
            for name, span in space.free.items()
            if name in self.multiples
        }


@dataclass(frozen=True)
class Place:
    """An algorithm's best build so far."""

    climb: Climb
    candidate: Candidate
    entry: Entry  # just reaches the level, or else comes closest
    allowed: bool  # by the limits
    qps: float
    pace: float = math.inf  # over the QPS of the best that reaches the level within the limits

    @property
    def reached(self) -> bool:
        return bool(self.candidate.aimed)

    @property
    def runner(self) -> Runner:
        defaults, turned = self.climb.params({}), self.candidate.turned
        multiples = {name: turned[name] / defaults[name] for name in turned}
        return Runner(self.climb.cell, multiples, placed=True)


@dataclass
class Leg:
    bench: Bench
    queries: Workload
    mode: Mode
    limits: Limits
    growth: float  # the size of the corpus over that of this leg's
    untried: list[str]
    raced: list[str]  # the curves that were judged, in this leg and earlier ones
    late: list[Runner] = field(default_factory=list)  # the budget left no time for their builds

    def run(
        self, runners: Sequence[Runner], level: float, budget: Budget, improve: bool, settled: bool
    ) -> list[Place]:
        """Those that may still win, best first. Builds are `settled` if no later leg turns them."""
        drift, climbs = self.growth**DRIFT, list[Climb]()
        slack = BUILD_GAIN * drift
        for runner, share in budget.part(0.6 if improve else 1).shared_by(runners):
            # Even shares may be too small for any build, so the better placed go first.
            own = budget if runner.placed else share
            climb = Climb(self.bench, runner.cell, [level], self.mode, own, queries=self.queries)
            climb.accept = lambda build: not self.limits.broken_by(build, growth=self.growth)
            climb.untried = self.untried
            bar = max((p.qps for p in self._places(climbs) if _counts(p)), default=0)
            left = len(self.untried)
            climb.start(runner.turned(self._corpus), ROUGH * bar / slack)
            self.late += [runner] * (len(self.untried) > left)
            climbs.append(climb)
        ranked = self._ranked(climbs)
        self.raced += [place.climb.cell.algorithm.curve for place in ranked]
        # One stalled pass may have ended a walk that the rounds now show to be fast enough.
        for place in (short := [p for p in _within(ranked, slack) if not p.reached]):
            place.climb.start(place.candidate.turned, ROUGH * place.qps / place.pace / slack**2)
        ranked = self._ranked(climbs) if short else ranked
        if improve:
            for place, share in budget.shared_by(_within(ranked, slack)):
                # The leaders' gains may have put it out of reach.
                if any(rival.climb is place.climb for rival in _within(ranked, slack)):
                    place.climb.budget = share
                    place.climb.improve()
                    ranked = self._after_improving(place.climb, ranked)
        if self.growth > 1:
            return _within(ranked, drift * (NOISE if settled else BUILD_GAIN))
        return [place for place in ranked if place.reached or place.pace * slack >= 1]

    def level_at(self, runners: Sequence[Runner], qps: float, budget: Budget) -> float:
        """The best recall at a throughput, so that this goal too is a race at one recall."""
        qps, level = qps * self.growth**SLOWING, ANY_RECALL

        def best(cell: Cell, trial: Trial) -> float:
            params, k = trial.build.recipe.params, self.queries.task.k
            (space,) = cell.search_spaces(self._corpus, params, k)
            walk = walk_on(trial, self.queries, self.mode, space)
            walk.climb(slowest=qps)
            for search in near_qps(walk.entries, space, qps):
                walk.at(search)
            found = best_recall_at(walk.entries, qps)
            allowed = not self.limits.broken_by(trial.build, growth=self.growth)
            return found.recall.value if found and allowed else 0

        for runner, share in budget.shared_by(runners):
            cell = runner.cell
            params = cell.build_space(self._corpus, runner.turned(self._corpus)).values
            with suppress(OutOfTimeError):
                seconds = (budget if runner.placed else share).left
                found = work_on(self.bench, cell.algorithm, params, partial(best, cell), seconds)
                level = max(level, found or 0)
        return min(level, SATURATED)

    @property
    def _corpus(self) -> Corpus:
        return self.bench.workload.dataset.corpus

    def _places(self, climbs: Sequence[Climb]) -> list[Place]:
        def place(climb: Climb, champion: Candidate) -> Place:
            entry, p99 = next(iter(champion.aimed.values()), champion.closest), None
            if self.limits.p99 < math.inf:
                p99 = 1000 * float(np.percentile(stored_arrays(entry)["latencies"], 99))
            broken = self.limits.broken_by(champion.build, p99, self.growth)
            return Place(climb, champion, entry, not broken, entry.qps)

        return [place(climb, best) for climb in climbs for best in climb.champions.values()]

    def _ranked(self, climbs: Sequence[Climb]) -> list[Place]:
        """Timed in alternating rounds, without the stalls that other processes cause."""
        places = self._places(climbs)
        if len(places) > 1 and self.bench.pool.fits([place.candidate.build for place in places]):
            heat = run_heat(self.bench, [place.entry for place in places], "scouting", DUEL)
            speeds = steady_speeds(self.bench, heat)
            places = [replace(p, qps=speeds.get(p.entry.answers.id, p.qps)) for p in places]
        return _paced(places)

    def _after_improving(self, climb: Climb, ranked: Sequence[Place]) -> list[Place]:
        """The duels have told a gain in speed, which saves timing all again."""
        if climb.gain == math.inf:
            return self._ranked([place.climb for place in ranked])
        (best,) = self._places([climb])
        return _paced(
            [replace(best, qps=p.qps * climb.gain) if p.climb is climb else p for p in ranked]
        )


def _paced(places: Sequence[Place]) -> list[Place]:
    if bar := max((place.qps for place in places if _counts(place)), default=0):
        places = [replace(place, pace=place.qps / bar) for place in places]
    return sorted(places, key=_rank, reverse=True)


def _within(places: Sequence[Place], slack: float) -> list[Place]:
    return [place for place in places if place.pace * slack >= 1]


def _rank(place: Place) -> tuple[bool, bool, float]:
    return place.allowed, place.reached, place.qps if place.reached else place.candidate.top


def _counts(place: Place) -> bool:
    return place.reached and place.allowed
