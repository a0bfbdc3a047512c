"""Intervals over queries."""

import numpy as np
from numpy.typing import NDArray

from annmark.model import Estimate


def mean_of_shares(shares: NDArray, confidence: float = 0.95) -> Estimate:
    """The mean of values between 0 and 1, with an interval that holds near the ends too.

    Each bound is a Bayesian bootstrap with one imagined worst case added (Gaffke's bound), through
    a Beta distribution of the same mean and variance. For 0/1 values it is Clopper-Pearson.
    """
    return weighted_mean(shares, np.ones(len(shares)), 1.0, confidence)


def weighted_mean(
    shares: NDArray, weights: NDArray, heaviest: float, confidence: float = 0.95
) -> Estimate:
    """As `mean_of_shares`, for queries of unequal weight.

    The imagined worst case weighs `heaviest`, the most that a query could, because a small sample
    may have met only light ones.
    """
    tail, padded = (1 - confidence) / 2, np.append(weights, heaviest)
    mean = float(np.average(shares, weights=weights))
    low, high = _lower_bound(shares, padded, tail), 1 - _lower_bound(1 - shares, padded, tail)
    return Estimate(mean, min(low, mean), max(high, mean))


def paired_difference(a: NDArray, b: NDArray, confidence: float = 0.95) -> Estimate:
    """The mean of `a - b`, for values between 0 and 1 that the same queries scored twice."""
    shifted = mean_of_shares((np.asarray(a, np.float64) - b + 1) / 2, confidence)
    return Estimate(float(np.mean(a) - np.mean(b)), 2 * shifted.low - 1, 2 * shifted.high - 1)


def _lower_bound(shares: NDArray, weights: NDArray, tail: float) -> float:
    from scipy.special import betaincinv

    padded = np.append(shares, 0.0)
    mean = np.average(padded, weights=weights)
    variance = np.square(weights * (padded - mean)).sum() / (
        weights.sum() ** 2 + np.square(weights).sum()
    )
    if not variance:
        return 0.0
    weight = mean * (1 - mean) / variance - 1
    return float(betaincinv(mean * weight, (1 - mean) * weight, tail))


def median_and_range(values: list[float]) -> Estimate:
    return Estimate(float(np.median(values)), min(values), max(values))
