"""How far two sets of grades agree."""

import numpy as np
from numpy.typing import NDArray

from annmark.model import Estimate

RESAMPLES = 1000


def weighted_kappa(first: NDArray, second: NDArray, question: NDArray) -> Estimate | None:
    """Cohen's kappa with quadratic weights; None where all grades are the same.

    The interval is a Bayesian bootstrap of questions, since one question's grades err together.
    """
    if not len(first) or np.ptp(np.concatenate([first, second])) == 0:
        return None
    a, b = first.astype(np.float64), second.astype(np.float64)
    group = np.unique(question, return_inverse=True)[1]
    terms = (np.ones(len(a)), a, b, a * a + b * b, a * b)
    sums = np.stack([np.bincount(group, term) for term in terms])

    def kappa(weights: NDArray) -> float:
        totals = sums @ weights
        mean_a, mean_b, squares, product = totals[1:] / totals[0]
        return float(1 - (squares - 2 * product) / (squares - 2 * mean_a * mean_b))

    generator, groups = np.random.default_rng(0), sums.shape[1]
    value = kappa(np.ones(groups))
    if groups == 1:
        return Estimate(value, -1.0, 1.0)
    draws = [kappa(generator.standard_exponential((groups,))) for _ in range(RESAMPLES)]
    low, high = np.quantile(draws, [0.025, 0.975])
    return Estimate(value, min(float(low), value), max(float(high), value))
