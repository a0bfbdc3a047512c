"""Alternating rounds: whatever disturbs the machine falls on all contenders alike."""

import random
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from annmark.measure.bench import Bench
from annmark.measure.lane import Lane
from annmark.measure.trial import Entry
from annmark.model import Heat, Purpose, TrialError

FEWEST_ROUNDS = 3
SLOW_ROUND = 4  # times the planned length; a slower contender sits some rounds out


@dataclass(frozen=True)
class Rounds:
    count: int = 10
    seconds: float = 0.03


def run_heat(
    bench: Bench,
    entries: Sequence[Entry],
    purpose: Purpose,
    rounds: Rounds,
    with_one_core: Collection[str] = (),
) -> Heat:
    """Time entries against each other. Those that fail are stored as failures and drop out."""
    lanes = [Lane(entry, rounds.seconds, entry.answers.id in with_one_core) for entry in entries]
    builds = {entry.trial.build.id for entry in entries}
    shuffler = random.Random(bench.seed)

    def drop(lane: Lane, error: TrialError) -> None:
        lanes.remove(lane)
        bench.fail(lane.entry.trial.build.recipe, lane.setting, error, voids=lane.entry.answers.id)

    for number in tqdm(
        range(rounds.count), "Timing", unit="round", delay=2, leave=False, disable=None
    ):
        # A build's lanes run back to back, to wake each worker once a round.
        turns = {build: shuffler.random() for build in sorted(builds)}
        order = shuffler.sample(lanes, len(lanes))
        for lane in sorted(order, key=lambda lane: turns[lane.entry.trial.build.id]):
            trial = lane.entry.trial
            lost = len(builds) > 1 and not bench.can_open(trial.build)
            if not lost and number in _rounds_of(lane, rounds):
                try:
                    lane.run(bench.open(trial.algorithm, trial.build, keep=builds), number)
                except TrialError as error:
                    drop(lane, error)

    timings, latencies = [], {}
    for lane in [lane for lane in lanes if len(lane.passes) == len(_rounds_of(lane, rounds))]:
        try:
            timings.append(lane.timing())
            latencies[lane.entry.answers.id] = lane.latencies().astype(np.float32)
        except TrialError as error:
            drop(lane, error)
    return bench.store.add(Heat, latencies, purpose=purpose, timings=tuple(timings))


def _rounds_of(lane: Lane, rounds: Rounds) -> set[int]:
    affordable = int(rounds.count * rounds.seconds * SLOW_ROUND / lane.seconds)
    count = min(rounds.count, max(FEWEST_ROUNDS, affordable))
    return set(np.linspace(0, rounds.count - 1, count).round().astype(int).tolist())
