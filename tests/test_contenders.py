from types import SimpleNamespace

import numpy as np
import pytest

from annmark.measure.final import CONTENDER_SHARE, _near_the_front
from annmark.metrics.fronts import fastest_at
from annmark.model import Estimate


@pytest.mark.parametrize("seed", range(20))
def test_contenders_are_near_the_fastest_setting_that_reaches_their_recall(seed):
    rng = np.random.default_rng(seed)
    recalls = rng.integers(11, size=40) / 10 - rng.choice([0, 1e-15], 40)  # ties, some rounded
    curve = [
        SimpleNamespace(
            recall=Estimate(recall, 0, 1), qps=rng.integers(1, 9) * round(12 - 10 * recall)
        )
        for recall in recalls
    ]
    near = [t for t in curve if t.qps >= CONTENDER_SHARE * fastest_at(curve, t.recall.value).qps]
    assert 0 < len(near) < len(curve)
    assert _near_the_front(curve) == near
