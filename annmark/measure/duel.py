"""Which of two settings is faster? A few alternating rounds tell; two single passes do not."""

from collections.abc import Sequence
from contextlib import suppress

from annmark.measure.bench import Bench, IndexGoneError
from annmark.measure.heat import Rounds, run_heat
from annmark.measure.trial import Entry
from annmark.metrics.ratios import steady_cost
from annmark.model import Answers, Heat

DUEL = Rounds(count=5, seconds=0.015)
LOPSIDED = 3  # a gap that even a single pass can be trusted with


def speed_ratios(bench: Bench, pairs: Sequence[tuple[Entry, Entry]]) -> list[float]:
    """For each pair, the first's speed over the second's. Good for steering, not for reporting."""
    close = [pair for pair in pairs if 1 / LOPSIDED < pair[0].qps / pair[1].qps < LOPSIDED]
    steady = _speeds(bench, {entry.answers.id: entry for pair in close for entry in pair})

    def ratio(first: Entry, second: Entry) -> float:
        if first.answers.id not in steady or second.answers.id not in steady:
            return first.qps / second.qps
        return steady[first.answers.id] / steady[second.answers.id]

    return [ratio(*pair) for pair in pairs]


def steady_speeds(bench: Bench, heat: Heat) -> dict[str, float]:
    """Each set of answers' QPS, without the stalls that other processes cause."""
    serial = {
        answers.id for answers in bench.store.all(Answers) if answers.setting.mode == "serial"
    }
    latencies = {key: own for key, own in (bench.store.arrays(heat) or {}).items() if key in serial}
    return {
        timing.answers: 1 / steady_cost([*timing.rounds.values()], latencies.get(timing.answers))
        for timing in heat.timings
    }


def _speeds(bench: Bench, entries: dict[str, Entry]) -> dict[str, float]:
    """From an earlier heat of the same entries if there is one, so that a rerun decides alike."""
    for heat in bench.store.all(Heat):
        if heat.purpose == "scouting" and {t.answers for t in heat.timings} == entries.keys():
            return steady_speeds(bench, heat)
    with suppress(IndexGoneError):
        if entries and all(bench.can_open(entry.trial.build) for entry in entries.values()):
            return steady_speeds(bench, run_heat(bench, list(entries.values()), "scouting", DUEL))
    return {}
