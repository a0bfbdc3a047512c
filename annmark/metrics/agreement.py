"""How far two sets of grades agree."""

import numpy as np
from numpy.typing import NDArray

from annmark.model import Estimate

RESAMPLES = 1000


def weighted_kappa(first: NDArray, second: NDArray, question: NDArray) -> Estimate | None:
    """Cohen's kappa with quadratic weights; None where all grades are the same.

    The interval is a Bayesian bootstrap of questions, since one question's grades err together.
    As for means, each bound imagines one more pair at the extreme, or full agreement would be sure.
    """
    if not len(first) or np.ptp(np.concatenate([first, second])) == 0:
        return None
    group = np.unique(question, return_inverse=True)[1]
    sums = np.stack([np.bincount(group, term) for term in _terms(first, second)], axis=1)
    value = float(_kappa(sums.sum(axis=0)))
    if len(sums) == 1:
        return Estimate(value, -1.0, 1.0)
    generator = np.random.default_rng(0)
    draws = np.array([generator.standard_exponential(len(sums)) @ sums for _ in range(RESAMPLES)])
    ends, weights = np.unique([first, second])[[0, -1]], generator.standard_exponential(RESAMPLES)
    low, high = (
        float(np.quantile(_kappa(draws + np.outer(weights, imagined.mean(axis=1))), tail))
        for imagined, tail in ((_terms(ends, ends[::-1]), 0.025), (_terms(ends, ends), 0.975))
    )
    return Estimate(value, min(low, value), min(max(high, value), 1.0))


def _terms(first: NDArray, second: NDArray) -> NDArray:
    a, b = first.astype(np.float64), second.astype(np.float64)
    return np.array([np.ones(len(a)), a, b, a * a + b * b, a * b])


def _kappa(totals: NDArray) -> NDArray:
    mean_a, mean_b, squares, product = totals.T[1:] / totals.T[0]
    return 1 - (squares - 2 * product) / (squares - 2 * mean_a * mean_b)
