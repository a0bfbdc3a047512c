import numpy as np
import pytest

from annmark.metrics.agreement import weighted_kappa
from annmark.metrics.intervals import paired_difference


@pytest.mark.parametrize(("queries", "lost"), [(10, 0.3), (50, 0.01), (500, 0.001), (500, 0.1)])
def test_paired_intervals_cover_the_true_change(queries, lost):
    rng = np.random.default_rng(0)
    covered = 0
    for _ in range(400):
        before = rng.binomial(10, 0.8, queries) / 10
        after = before * (rng.random(queries) >= lost)
        change = paired_difference(after, before)
        covered += change.low <= -0.8 * lost <= change.high
    assert covered >= 0.93 * 400


def test_pairing_sees_a_change_far_smaller_than_the_spread():
    before = np.random.default_rng(0).uniform(0, 0.9, 1000)
    change = paired_difference(before + 0.01, before)
    assert 0 < change.low < change.value == pytest.approx(0.01)


def test_a_few_grades_that_all_agree_leave_room_for_doubt():
    grades = np.arange(40) % 2
    kappa = weighted_kappa(grades, grades, np.arange(40))
    assert 0.75 < kappa.low < 0.9 < kappa.value == kappa.high == 1
