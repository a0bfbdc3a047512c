import numpy as np
import pytest

from annmark.metrics.costs import break_down_cost
from annmark.metrics.decay import diagnose, diagnose_ageing
from annmark.metrics.objective import alpha_for, judge
from annmark.metrics.slices import Groups, break_down, break_down_change
from annmark.report.decay import decay_sentence

NIGHTS, QUERIES = 20, 300
RARE = [0.99, 0.005, 0.005]


def history(seed, recall):
    """`recall(night, kind)` is the truth. Each query has its own difficulty."""
    rng, readings = np.random.default_rng(seed), []
    for night in range(NIGHTS):
        kind, age = rng.choice(3, QUERIES, p=[0.7, 0.27, 0.03]), rng.integers(2, size=(QUERIES, 10))
        mean = np.broadcast_to(recall(night, kind), QUERIES)
        hits = rng.random((QUERIES, 10)) < rng.beta(4 * mean, 4 * (1 - mean))[:, None]
        readings.append(
            break_down(hits, [Groups.of("kind", "abc", kind), Groups.of("age", "yo", age)])
        )
    return readings


@pytest.mark.parametrize("seed", range(5))
def test_gradual_decay_asks_for_a_rebuild(seed):
    (decay,) = diagnose(history(seed, lambda night, kind: 0.96 - 0.006 * night))
    assert (decay.shape, decay.confined) == ("gradual", False)
    assert decay.before - decay.after == pytest.approx(0.114, abs=0.03)
    assert "rebuild" in decay_sentence(decay, range(NIGHTS))


@pytest.mark.parametrize("seed", range(5))
def test_a_step_in_one_slice_asks_for_retraining(seed):
    (decay,) = diagnose(
        history(seed, lambda night, kind: 0.95 - 0.25 * (night >= 12) * (kind == 1))
    )
    assert (decay.shape, decay.slices, decay.onset) == ("step", ("kind: b",), 12)
    assert "retrain" in decay_sentence(decay, range(NIGHTS))


def test_a_steady_index_seldom_alarms_however_often_one_looks():
    alarms = 0
    for seed in range(200):
        readings = history(seed, lambda night, kind, seed=seed: [0.9, 0.998][seed % 2])
        decayed = any(diagnose(readings[: night + 1]) for night in range(NIGHTS))
        alarms += decayed or bool(judge(readings[-1], 0.9).below)  # on the very edge for 0.9
    assert alarms <= 16


def test_a_month_of_audits_on_the_very_objective_seldom_misses_it():
    rng = np.random.default_rng(0)

    def misses(recall):
        scores = rng.binomial(10, rng.beta(3 * recall, 3 * (1 - recall), (30, 500))) / 10
        nights = (break_down(own, alpha=alpha_for(n)) for n, own in enumerate(scores, 1))
        return any(judge(night, 0.9).below for night in nights)

    assert sum(misses(0.9) for _ in range(100)) <= 8
    assert all(misses(0.88) for _ in range(10))


def test_the_alarm_ends_with_the_cure():
    readings = history(0, lambda night, kind: 0.95 - 0.2 * (6 <= night < 16))
    assert [bool(diagnose(readings[:n])) for n in (6, 7, 16, 17, 20)] == [0, 1, 1, 0, 0]


def test_cost_decays_while_recall_gains():
    costs = [break_down_cost(np.array([1 / (1 - 0.035 * night)])) for night in range(NIGHTS)]
    (decay,) = diagnose(history(0, lambda night, kind: 0.92 + 0.003 * night), costs)
    assert (decay.signal, decay.shape) == ("cost", "gradual")
    assert decay.after > 2 * decay.before


def test_a_step_in_the_cost_of_some_queries():
    kind = np.arange(QUERIES) % 3
    groups, rng = [Groups.of("kind", "abc", kind)], np.random.default_rng(0)
    costs = [
        break_down_cost(rng.lognormal(0, 0.3, QUERIES) * (1 + 1.4 * (n >= 9) * (kind == 2)), groups)
        for n in range(NIGHTS)
    ]
    (decay,) = diagnose([], costs)
    assert (decay.shape, decay.slices, decay.onset) == ("step", ("kind: c",), 9)


def test_the_latencies_of_a_rare_tenant_seldom_alarm():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(40):
        kinds = (Groups.of("kind", "abc", own) for own in rng.choice(3, (6, 300), p=RARE))
        costs = [break_down_cost(rng.lognormal(0, 0.8, 300), [own]) for own in kinds]
        alarms += any(diagnose([], costs[:nights]) for nights in range(7))
    assert alarms <= 2


def ageing(seed, steps, loss, kinds=lambda step, kind: kind):
    """One aged index against fresh builds, whose luck is shared by all queries."""
    rng = np.random.default_rng(seed)
    ease, kind = rng.beta(6, 1.5, (2000, 1)), (np.arange(2000) % 50 == 0).astype(int)
    aged, *fresh = (rng.random((2000, 10)) < ease + rng.normal(0, 0.005) for _ in range(steps + 1))
    return [
        break_down_change(
            aged & (rng.random(aged.shape) >= np.reshape(loss(step, kind), (-1, 1))),
            rebuilt,
            [Groups.of("kind", "ab", kinds(step, kind))],
        )
        for step, rebuilt in enumerate([aged, *fresh])
    ]


def test_an_index_as_good_as_a_fresh_one_seldom_seems_aged():
    runs = (ageing(seed, 1 + seed % 5, lambda step, kind: 0) for seed in range(100))
    assert sum(bool(diagnose_ageing(changes, [])) for changes in runs) <= 2


def test_a_decay_that_ended_is_still_told():
    (decay,) = diagnose_ageing(ageing(0, 6, lambda step, kind: 0.1 * (step in (2, 3))), [])
    assert (decay.onset, decay.ended) == (2, 4)
    assert "no longer shows at 4" in decay_sentence(decay, range(7))


def test_a_few_newcomers_that_are_bad_from_the_start():
    changes = ageing(
        0, 5, lambda step, kind: 0.5 * kind * (step > 0), lambda step, kind: kind * (step > 0)
    )
    (decay,) = diagnose_ageing(changes, [])
    assert (decay.series, decay.confined, decay.onset) == ("kind: b", True, 1)
