"""Time each build's settings, then the contenders for the fronts against each other."""

import logging
import math
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from humanfriendly.text import pluralize

from annmark.measure.bench import Bench, IndexGoneError
from annmark.measure.heat import FEWEST_ROUNDS, Rounds, run_heat
from annmark.measure.trial import Entry
from annmark.metrics.fronts import best_recall_at, front, reaches
from annmark.model import Estimate, Goals

CONTENDER_SHARE = 0.75  # of the front's speed; the first timings are only so good
BRIEF = 0.5  # of a round's length, for the first timings
ROUND_OVERHEAD = 3  # waking, warming up and slow settings stretch a round
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Timed:
    entry: Entry
    qps: float

    @property
    def recall(self) -> Estimate:
        return self.entry.recall


def time_own(bench: Bench, entries: Sequence[Entry], rounds: Rounds) -> list[Timed]:
    """Time one build's entries, so that an interrupted run keeps each build that it finished."""
    timed = bench.store.timings("own")
    brief = Rounds(min(rounds.count, FEWEST_ROUNDS), rounds.seconds * BRIEF)
    for group in _by_mode([entry for entry in entries if entry.answers.id not in timed]):
        run_heat(bench, group, "own", brief)
        timed = bench.store.timings("own")
    return [Timed(e, timed[e.answers.id][0].qps.value) for e in entries if e.answers.id in timed]


def time_shared(
    bench: Bench, timed: Sequence[Timed], rounds: Rounds, goals: Goals, seconds: float = math.inf
) -> None:
    """With few `seconds` of budget left, there are fewer rounds."""
    deadline = time.monotonic() + seconds
    near = {t.entry.answers.id for curve in _curves(timed) for t in _near_the_front(curve)}
    # If the machine has slowed since the first timings, one that was left out now seems to lead.
    for _ in range(2):
        newest = bench.store.timings("own", "shared")
        latest = [Timed(t.entry, newest[t.entry.answers.id][0].qps.value) for t in timed]
        near |= {t.entry.answers.id for curve in _curves(latest) for t in front(curve)}
        contenders = [
            t
            for t in timed
            if not t.entry.answers.setting.rate
            and t.entry.answers.id in near
            and bench.can_open(t.entry.trial.build)
            and not bench.has_failed(t.entry.trial.build.recipe, t.entry.answers.setting)
        ]
        _share_rounds(bench, contenders, rounds, goals, deadline - time.monotonic())


def _share_rounds(
    bench: Bench, contenders: Sequence[Timed], rounds: Rounds, goals: Goals, seconds: float
) -> None:
    affordable = seconds / (ROUND_OVERHEAD * rounds.seconds * max(1, len(contenders)))
    rounds = Rounds(int(min(rounds.count, max(FEWEST_ROUNDS, affordable))), rounds.seconds)
    newest = {key: heat for key, (_, heat) in bench.store.timings("own", "shared").items()}
    for entries in _by_mode([contender.entry for contender in contenders]):
        groups = _groups_that_fit(bench, entries)
        if all(_met(group, newest, len(groups) > 1) for group in groups):
            continue
        mode = entries[0].answers.setting.mode
        log.info("Timing in shared rounds: %s", pluralize(len(entries), f"{mode} setting"))
        for group in groups:
            try:
                run_heat(bench, group, "shared", rounds, _to_scale(bench, contenders, goals))
            except IndexGoneError:
                log.warning("An index was lost, so some settings keep their unshared timings")


def _met(group: list[Entry], newest: dict, anchored: bool) -> bool:
    """Whether the newest timings come from one shared heat. An anchor's is the last group's."""
    anchor = group[0].trial.build.id if anchored else None
    heats = [newest[entry.answers.id] for entry in group if entry.trial.build.id != anchor]
    return all(heat.purpose == "shared" and heat.id == heats[0].id for heat in heats)


def _by_mode(entries: Sequence[Entry]) -> list[list[Entry]]:
    modes = dict.fromkeys(entry.answers.setting.mode for entry in entries)
    return [[entry for entry in entries if entry.answers.setting.mode == mode] for mode in modes]


def _curves(timed: Sequence[Timed]) -> list[list[Timed]]:
    curves = defaultdict(list)
    for item in timed:
        setting = item.entry.answers.setting
        curves[item.entry.trial.algorithm.curve, setting.mode, setting.rate].append(item)
    return list(curves.values())


def _near_the_front(curve: Sequence[Timed]) -> list[Timed]:
    best = front(curve)  # recall rises along it, and speed falls

    def fastest_qps(level: float) -> float:
        return best[bisect_left(best, True, key=lambda t: reaches(t.recall.value, level))].qps

    return [t for t in curve if t.qps >= CONTENDER_SHARE * fastest_qps(t.recall.value)]


def _to_scale(bench: Bench, timed: Sequence[Timed], goals: Goals) -> set[str]:
    """For each algorithm, the batch setting whose gain from more cores the projection rests on."""
    threads = bench.conditions.threads
    if not 1 < threads < goals.target_vcpus:
        return set()
    batch = [item for item in timed if item.entry.answers.setting.mode == "batch"]
    share = goals.target_qps * threads / goals.target_vcpus
    picks = [
        best_recall_at(curve, goals.target_qps) or best_recall_at(curve, share)
        for curve in _curves(batch)
    ]
    return {pick.entry.answers.id for pick in picks if pick}


def _groups_that_fit(bench: Bench, entries: list[Entry]) -> list[list[Entry]]:
    """Groups of builds that fit in memory together. All start with the same one, the anchor."""
    anchor, *others = {entry.trial.build.id: entry.trial.build for entry in entries}.values()
    groups = [[anchor]]
    for build in others:
        if len(groups[-1]) > 1 and not bench.pool.fits([*groups[-1], build]):
            groups.append([anchor])
        groups[-1].append(build)
    return [
        [e for build in group for e in entries if e.trial.build.id == build.id] for group in groups
    ]
