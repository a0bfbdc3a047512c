import numpy as np
import pytest

from annmark.metrics.decay import break_down_cost, diagnose
from annmark.metrics.objective import judge
from annmark.metrics.slices import Groups, break_down
from annmark.report.decay import decay_sentence

NIGHTS, QUERIES = 20, 300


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
