"""Speeds at matched recall, and intervals over builds."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from annmark.metrics.fronts import reaches
from annmark.model import Estimate

STALL_SECONDS = 0.0003  # less than the shortest turn that a scheduler gives another process
STALL_FACTOR = 5  # times the median latency
TRIMMED = 0.2  # of the rounds, at each end


def cost_at(level: float, settings: Sequence[tuple[float, float]]) -> float | None:
    """The least mean seconds a query at a recall, given each setting's recall and seconds.

    Sending a share of the queries to each of two settings gives any point on the line between
    them, so a level between two is matched exactly. None beyond the best: nothing is extrapolated.
    """
    above = [setting for setting in settings if reaches(setting[0], level)]
    below = [setting for setting in settings if not reaches(setting[0], level)]
    mixed = [
        cheap + (dear - cheap) * (level - low) / (high - low)
        for low, cheap in below
        for high, dear in above
    ]
    return min([seconds for _, seconds in above] + mixed, default=None)


def steady_cost(rates: Sequence[float], latencies: NDArray | None) -> float:
    """Seconds a query, without the stalls and the odd rounds that other processes cause.

    `rates` are the rounds' QPS, and `latencies` those of their queries if these ran one at a time.
    """
    costs = 1 / np.array(rates)
    if latencies is not None:
        median = np.median(latencies)
        rounds = latencies.reshape(len(costs), -1).astype(np.float64)
        stalled = rounds > max(STALL_FACTOR * median, median + STALL_SECONDS)
        costs = np.where(stalled, median, rounds).mean(axis=1)
    cut = int(TRIMMED * len(costs))
    return math.exp(np.sort(np.log(costs))[cut : len(costs) - cut].mean())


def over_builds(
    values: Sequence[float], less: Sequence[float] = (), confidence: float = 0.95
) -> Estimate:
    """The mean of independent builds' values, less that of others', with Welch's interval."""
    from scipy.special import stdtrit

    groups = [group for group in (values, less) if len(group)]
    value = float(np.mean(values) - (np.mean(less) if len(less) else 0))
    variances = np.array([np.var(group, ddof=1) / len(group) for group in groups])
    if (total := variances.sum()) < 1e-24:
        return Estimate(value, value, value)
    freedom = total**2 / (variances**2 / [len(group) - 1 for group in groups]).sum()
    margin = float(stdtrit(freedom, (1 + confidence) / 2) * math.sqrt(total))
    return Estimate(value, value - margin, value + margin)


def geometric(
    values: Sequence[float], over: Sequence[float] = (), confidence: float = 0.95
) -> Estimate:
    """Like `over_builds`, for speeds and their ratios."""
    found = over_builds(np.log(values).tolist(), np.log(over).tolist(), confidence)
    return Estimate(math.exp(found.value), math.exp(found.low), math.exp(found.high))


def widened(estimate: Estimate, other: Estimate) -> Estimate:
    """An estimate whose interval also allows for the independent error of another."""
    down = math.hypot(estimate.value - estimate.low, other.value - other.low)
    up = math.hypot(estimate.high - estimate.value, other.high - other.value)
    return Estimate(estimate.value, estimate.value - down, estimate.value + up)


def jointly(count: int, confidence: float = 0.95) -> float:
    """The confidence that each of several intervals needs for all to hold at once (Bonferroni)."""
    return 1 - (1 - confidence) / max(1, count)
