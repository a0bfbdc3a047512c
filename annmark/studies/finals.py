"""Set the finalists' effort on fresh queries, choose one, and measure all on held-out queries."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from annmark.measure.bench import Bench, IndexGoneError
from annmark.measure.heat import Rounds, run_heat
from annmark.measure.trial import Entry, Trial, work_on
from annmark.metrics.intervals import mean_of_shares
from annmark.model import Mode, Setting, Timing, Workload
from annmark.studies.margin import FINALISTS, chain, first_that
from annmark.studies.race import NOISE, Place
from annmark.studies.target import Limits, Target

GLANCE = Rounds(count=3, seconds=0.02)
HEADROOMS = (1.05, 1.25, 1.6)  # over a throughput; the next is tried if the speed did not hold
ALL_BUT_EXACT = 0.9995


@dataclass(frozen=True)
class Finalist:
    entry: Entry
    timing: Timing
    misses: list[str]  # the target, or limits


@dataclass(frozen=True)
class Finals:
    bench: Bench
    settling: Workload
    held_out: Workload
    target: Target
    limits: Limits
    mode: Mode
    rounds: Rounds

    def run(self, places: Sequence[Place]) -> list[Finalist]:
        """The winner first, as measured on the held-out queries."""
        places = list(places[:FINALISTS])
        while places[1:] and not self.bench.pool.fits([p.candidate.build for p in places]):
            places.pop()
        for headroom in HEADROOMS if self.target.qps else HEADROOMS[:1]:
            settled = [entry for place in places if (entry := self._settle(place, headroom))]
            reported = self._report(self._choose(settled))
            if not reported or not reported[0].misses:
                break
        return reported

    def _choose(self, settled: Sequence[Entry]) -> list[Finalist]:
        """Best first. A glance tells a clear winner, but not whether a speed or a latency holds."""
        if self.target.qps or self.limits.p99 < math.inf:
            return self._ranked(settled, self.rounds)
        ranked = self._ranked(settled, GLANCE)
        bar = min((finalist.timing.qps.low / NOISE for finalist in ranked[:1]), default=0)
        close = [finalist.entry for finalist in ranked if finalist.timing.qps.high >= bar]
        slower = [finalist for finalist in ranked if finalist.timing.qps.high < bar]
        return self._ranked(close, self.rounds) + slower if close[1:] else ranked

    def _ranked(self, entries: Sequence[Entry], rounds: Rounds) -> list[Finalist]:
        return sorted(self._timed(entries, rounds), key=self._rank, reverse=True)

    def _settle(self, place: Place, headroom: float) -> Entry | None:
        algorithm, params = place.climb.cell.algorithm, place.candidate.build.recipe.params
        return work_on(self.bench, algorithm, params, partial(self._walk, place, headroom))

    def _walk(self, place: Place, headroom: float, trial: Trial) -> Entry | None:
        recipe, start = trial.build.recipe, place.entry.search
        (space,) = place.climb.cell.search_spaces(
            recipe.corpus, recipe.params, self.settling.task.k
        )
        settings = chain(start, space)

        def at(link: int) -> Entry | None:
            return trial.entry(self.settling, Setting(settings[link], self.mode))

        def too_slow(link: int) -> bool:
            entry, qps = at(link), headroom * (self.target.qps or 0)
            timed = self._timed([entry], GLANCE) if entry else []
            return not timed or timed[0].timing.qps.value < qps or "p99" in timed[0].misses

        def far_enough(link: int) -> bool:
            if not (entry := at(link)):
                return True  # dearer settings would fail too
            if self.target.qps:
                return entry.recall.value >= ALL_BUT_EXACT or too_slow(link)
            return self.target.is_assured_by(entry)

        link = first_that(far_enough, settings.index(start), len(settings))
        if link == len(settings) or not at(link) or (self.target.qps and too_slow(link)):
            link = max(0, link - 1)
        self.bench.open(trial.algorithm, trial.build)  # if it is lost, start over on a new one
        return at(link)

    def _timed(self, entries: Sequence[Entry], rounds: Rounds) -> list[Finalist]:
        if not all(self.bench.can_open(entry.trial.build) for entry in entries):
            raise IndexGoneError
        heat = run_heat(self.bench, entries, "comparison", rounds)
        timings = {timing.answers: timing for timing in heat.timings}
        return [
            Finalist(entry, timing, self._misses(entry, timing))
            for entry in entries
            if (timing := timings.get(entry.answers.id))
        ]

    def _misses(self, entry: Entry, timing: Timing) -> list[str]:
        if self.target.qps:
            met = timing.qps.value >= self.target.qps
        elif entry.workload is self.settling:
            met = self.target.is_assured_by(entry)
        else:  # these queries are few, so they can only refute the choice
            met = mean_of_shares(self.target.shares(entry)).high >= self.target.level
        p99 = timing.latency.p99 if timing.latency else None
        return ["target"] * (not met) + self.limits.broken_by(entry.trial.build, p99)

    def _rank(self, finalist: Finalist) -> tuple[float, ...]:
        """Of those that miss the target, the closest to it."""
        met, qps = "target" not in finalist.misses, finalist.timing.qps.value
        by_speed = met != bool(self.target.qps)
        quality = 0 if by_speed else float(self.target.shares(finalist.entry).mean())
        return not set(finalist.misses) - {"target"}, met, quality, qps

    def _report(self, chosen: Sequence[Finalist]) -> list[Finalist]:
        """What was missed in choosing stays missed, however lucky the held-out queries are."""
        missed, entries = {}, []
        for finalist in chosen:
            if entry := finalist.entry.trial.entry(self.held_out, finalist.entry.answers.setting):
                entries.append(entry)
                missed[entry.answers.id] = finalist.misses
        reported = [
            Finalist(f.entry, f.timing, [*dict.fromkeys(missed[f.entry.answers.id] + f.misses)])
            for f in self._timed(entries, self.rounds)
        ]
        return sorted(reported, key=lambda finalist: bool(finalist.misses))
