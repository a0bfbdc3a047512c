"""Measure what one assertion of a claim speaks of."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from msgspec.structs import astuple

from annmark.measure.bench import Bench, IndexGoneError
from annmark.measure.final import Timed, time_shared
from annmark.measure.heat import Rounds
from annmark.measure.trial import Entry
from annmark.metrics.fronts import best_recall_at, projected_gain
from annmark.metrics.ratios import jointly, over_builds, widened
from annmark.model import Build, Estimate, label
from annmark.report.wording import FLAGS
from annmark.studies.budget import Budget
from annmark.studies.claims import Assertion, Claim
from annmark.studies.config import Sweep
from annmark.studies.contenders import Contender
from annmark.studies.entrants import Entrant, Stable, choose
from annmark.studies.fronts import measure_front
from annmark.studies.matched import Standing, race

Outcome = Literal["holds", "fails", "unclear"]
DOUBTS = FLAGS | {"noisy": "the machine was noisy; stop other work, or raise --builds and --rounds"}


@dataclass(frozen=True)
class Check:
    assertion: Assertion
    outcome: Outcome
    measured: Estimate | None = None
    qps: dict[str, Estimate] = field(default_factory=dict)  # of each contender, as it was tuned
    notes: list[str] = field(default_factory=list)


@dataclass
class Examiner:
    bench: Bench
    claim: Claim
    sweep: Sweep
    contenders: Mapping[str, Contender]
    own_queries: bool  # all of the claim's queries, so that they are no sample

    def __post_init__(self) -> None:
        self.stable = Stable(self.bench)
        self.rounds = Rounds(self.sweep.rounds, self.sweep.round_seconds)

    def is_projected(self, assertion: Assertion) -> bool:
        absolute = self.claim.mode == "batch" and bool(assertion.qps or assertion.at_qps)
        return absolute and self.bench.conditions.threads < (self.claim.hardware.vcpus or 0)

    def check(self, assertion: Assertion) -> Check:
        """Nothing is concluded from work of which a part failed."""
        measure = {
            "recall": self._recall,
            "qps": self._qps,
            "ratio": self._ratio,
            "recall at qps": self._recall_at_qps,
        }[assertion.kind]
        before = len(self.bench.failures)
        try:
            found = measure(assertion)
        except IndexGoneError:
            return Check(assertion, "unclear", notes=["it could not be measured"])
        return found if len(self.bench.failures) == before else replace(found, outcome="unclear")

    def _recall(self, assertion: Assertion) -> Check:
        """Answers are enough, so one pass in batch mode serves, and a stored one too."""
        entrant = Entrant.of(self.bench, self.contenders[assertion.of].cells[0])
        entries = self.stable.answers("recall", entrant, self.claim.builds, "batch")
        found = measured = self._recall_of(entries[0])
        if len(entries) > 1:
            measured = over_builds([self._recall_of(entry).value for entry in entries])
            measured = measured if self.own_queries else widened(measured, found)
        return self._judged(assertion, Estimate(*np.clip(astuple(measured), 0, 1).tolist()))

    def _qps(self, assertion: Assertion) -> Check:
        (own,) = self._race(assertion)
        if not (qps := own.qps):
            return self._short(assertion, own)
        low, high = self._gain(assertion, None)
        measured = Estimate(qps.value * low, qps.low * low, qps.high * high)
        return self._judged(assertion, measured, own)

    def _ratio(self, assertion: Assertion) -> Check:
        """Against the fastest rival, which is the smallest ratio."""
        own, *rivals = self._race(assertion)
        if not own.qps:
            return self._short(assertion, own)
        ratios = [ratio for rival in rivals if (ratio := own.over(rival, jointly(len(rivals))))]
        least = Estimate(*np.min([astuple(r) for r in ratios], axis=0).tolist()) if ratios else None
        found = self._judged(assertion, least, own, *rivals)
        unsettled = any(any(rival.reached) and not rival.qps for rival in rivals)
        return (
            replace(found, outcome="unclear") if unsettled and found.outcome == "holds" else found
        )

    def _recall_at_qps(self, assertion: Assertion) -> Check:
        """The operating point's rule. Its interval spans the rounds' range and the projection."""
        target = assertion.at_qps or 0
        asked = self.sweep.changed(levels=[assertion.claimed], target_qps=target)
        aimed = asked.changed(target_qps=target / self._gain(assertion, None)[1])
        cells = self.contenders[assertion.of].cells
        timed = measure_front(self.bench, cells, aimed, Budget.of(asked.budget)).timed
        if not timed:
            raise IndexGoneError
        time_shared(self.bench, timed, self.rounds, asked.goals)
        stored = self.bench.store.timings("own", "shared")
        timings = [stored[item.entry.answers.id][0] for item in timed]
        speedup = min((timing.speedup for timing in timings if timing.speedup), default=None)
        low, high = self._gain(assertion, speedup)

        def best(end: str, gain: float) -> float:
            pairs = zip(timed, timings, strict=True)
            scaled = [Timed(item.entry, getattr(t.qps, end) * gain) for item, t in pairs]
            found = best_recall_at(scaled, target)
            return getattr(self._recall_of(found.entry), end) if found else 0

        measured = Estimate(best("value", low), best("low", low), best("high", high))
        if not measured.high:
            return Check(assertion, "fails", notes=[f"no setting holds {target:,.0f} QPS"])
        return self._judged(assertion, measured)

    def _race(self, assertion: Assertion) -> list[Standing]:
        """Each contender is tuned on an equal budget, and then timed on builds made afresh."""
        level, mode, bench = assertion.at_recall or 0, self.claim.mode, self.bench
        sides = [
            choose(bench, self.contenders[name], [level], mode, Budget.of(self.sweep.budget))
            for name in (assertion.of, *assertion.over)
        ]
        fresh = Stable(bench, {build.id for build in bench.store.all(Build)})
        standings = race(fresh, sides, max(2, self.claim.builds), mode, self.rounds)
        return [side[level] for side in standings]

    def _gain(self, assertion: Assertion, speedup: float | None) -> tuple[float, float]:
        if not self.is_projected(assertion):
            return 1, 1
        return projected_gain(self.bench.conditions.threads, speedup, self.sweep.target_vcpus)

    def _recall_of(self, entry: Entry) -> Estimate:
        theirs = self.claim.recall_definition == "ann-benchmarks"
        return entry.answers.ann_benchmarks_recall if theirs else entry.recall

    def _short(self, assertion: Assertion, own: Standing) -> Check:
        found = self._judged(assertion, None, own)
        return found if any(own.reached) else replace(found, outcome="fails")

    def _judged(self, assertion: Assertion, measured: Estimate | None, *timed: Standing) -> Check:
        slack = self.claim.tolerance
        bar = assertion.claimed - (
            slack.recall if assertion.recall else slack.speed * assertion.claimed
        )
        outcome: Outcome = "unclear"
        if measured:
            outcome = (
                "holds" if measured.low >= bar else "fails" if measured.high < bar else outcome
            )
        names = [_name(standing) for standing in timed]
        notes = [
            f"{name} reaches recall {s.level:g} in {sum(s.reached)} of {len(s.reached)} builds"
            for name, s in zip(names, timed, strict=True)
            if not s.qps
        ]
        notes += sorted({DOUBTS.get(flag, flag) for standing in timed for flag in standing.flags})
        qps = {name: s.qps for name, s in zip(names, timed, strict=True) if s.qps}
        return Check(assertion, outcome, measured, qps, notes)


def _name(standing: Standing) -> str:
    entrant = standing.entrant
    return label(entrant.algorithm.curve, entrant.params, standing.nearest[0].search)
