"""Which of two settings is faster? A few alternating rounds tell; two single passes do not."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from annmark.measure.bench import Bench, IndexGoneError
from annmark.measure.heat import Rounds, run_heat
from annmark.measure.trial import Entry
from annmark.model import Heat, Timing

DUEL = Rounds(count=5, seconds=0.015)
LOPSIDED = 3  # a gap that even a single pass can be trusted with


def speed_ratios(bench: Bench, pairs: Sequence[tuple[Entry, Entry]]) -> list[float]:
    """For each pair, the first's speed over the second's. Good for steering, not for reporting."""
    close = [pair for pair in pairs if 1 / LOPSIDED < pair[0].qps / pair[1].qps < LOPSIDED]
    timings = _timings(bench, {entry.answers.id: entry for pair in close for entry in pair})

    def ratio(first: Entry, second: Entry) -> float:
        if first.answers.id not in timings or second.answers.id not in timings:
            return first.qps / second.qps
        above, below = timings[first.answers.id].rounds, timings[second.answers.id].rounds
        return float(np.median([above[n] / below[n] for n in above.keys() & below.keys()]))

    return [ratio(*pair) for pair in pairs]


def _timings(bench: Bench, entries: dict[str, Entry]) -> dict[str, Timing]:
    """From an earlier heat of the same entries if there is one, so that a rerun decides alike."""
    for heat in bench.store.all(Heat):
        if heat.purpose == "scouting" and {t.answers for t in heat.timings} == entries.keys():
            return {timing.answers: timing for timing in heat.timings}
    with suppress(IndexGoneError):
        if entries and all(bench.can_open(entry.trial.build) for entry in entries.values()):
            heat = run_heat(bench, list(entries.values()), "scouting", DUEL)
            return {timing.answers: timing for timing in heat.timings}
    return {}
