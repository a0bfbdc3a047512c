"""Choose an effort so that a target holds on unseen queries.

The best of many settings on one sample owes part of its recall to luck. So one part of the queries
picks builds, and a second only sets their effort, along a chain that was fixed beforehand. Recall
rises along the chain, so the first setting to pass is short only if the last short one passed: one
test a finalist, however many settings were tried.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from annmark.catalog.parameters import Space
from annmark.digest import digest
from annmark.metrics.fronts import reaches
from annmark.metrics.intervals import mean_of_shares
from annmark.model import Params
from annmark.studies.effort import SATURATED

FINALISTS = 3
RISK = 0.05 / FINALISTS  # the luckiest finalist wins, so they share the 5%
RACING_SHARE, HELD_OUT_SHARE = 0.3, 0.25
MOST_SETTLING, MOST_HELD_OUT = 4000, 2000
FEWEST_QUERIES = 4
ALIKE = 0.1  # the usual correlation between the hits of one query
LINK = 1.03  # from one setting of a chain to the next


@dataclass(frozen=True)
class Split:
    racing: NDArray  # these choose algorithms and builds
    settling: NDArray  # these set the finalists' effort
    held_out: NDArray  # these are reported


def split(total: int, most_racing: int, seed: int) -> Split:
    racing = min(most_racing, round(RACING_SHARE * total))
    held_out = min(MOST_HELD_OUT, round(HELD_OUT_SHARE * total))
    order = np.random.default_rng(seed).permutation(total)
    first, last, rest = np.split(order, [racing, racing + held_out])
    return Split(np.sort(first), np.sort(rest[:MOST_SETTLING]), np.sort(last))


def assured(shares: NDArray) -> float:
    """What the mean on unseen queries is at least."""
    return mean_of_shares(shares, 1 - 2 * RISK).low


def passes(shares: NDArray, level: float, flawless: NDArray) -> bool:
    """With so few queries that even exact search's shares assure too little, match those."""
    return reaches(assured(shares), min(level, assured(flawless)))


def racing_level(recall: float, settling: int, k: int) -> float:
    """About where the margin will put the finalists, so that builds are compared there."""
    variance = recall * (1 - recall) * (ALIKE + (1 - ALIKE) / k)
    margin = -NormalDist().inv_cdf(RISK) * math.sqrt(variance / settling) + 1 / settling
    return min(max(recall, SATURATED), recall + margin)


def chain(start: Params, space: Space) -> list[Params]:
    """From the cheapest setting through `start` to the dearest, all knobs rising together."""
    reach = math.ceil(math.log(max((span.high for span in space.free.values()), default=1), LINK))
    settings = (
        start
        | {
            name: min(span.high, max(span.low, round(start[name] * LINK**step)))
            for name, span in space.free.items()
        }
        for step in range(-reach, reach + 1)
    )
    return list({digest(setting): setting for setting in settings}.values())


def first_that(holds: Callable[[int], bool], start: int, count: int) -> int:
    """The first place that holds, or `count`. Far places are dear, so it looks near `start`."""
    low, high, place, stride = -1, count, start, 2
    while high - low > 1:
        low, high = (low, place) if holds(place) else (place, high)
        if low < 0:
            place = max(0, high - stride)
        elif high == count:
            place = min(count - 1, low + stride)
        else:
            place = (low + high) // 2
        stride *= 2
    return high
