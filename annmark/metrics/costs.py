"""The mean cost of a query, in all and by slice."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from annmark.metrics.slices import Breakdown, Groups, Slice, Split
from annmark.model import Estimate

Z95 = 1.96


def break_down_cost(
    costs: NDArray, groups: Sequence[Groups] = (), weights: NDArray | None = None
) -> Breakdown:
    """From a positive cost for each query, such as seconds, or a single figure for them all."""
    costs = np.atleast_1d(np.asarray(costs, np.float64))
    weight = np.ones(len(costs)) if weights is None else weights
    spread = np.sqrt(np.cov(costs, aweights=weight, ddof=0)) / np.average(costs, weights=weight)

    def describe(label: str, sizes: NDArray) -> Slice:
        shares = sizes * weight / (sizes @ weight)
        mean = float(shares @ costs)
        # A few queries do not show their own spread, so it is at least that of all.
        errors = np.linalg.norm([shares * (costs / mean - 1), shares * spread], axis=1)
        margin = float(np.exp(Z95 * errors.max()))
        estimate = Estimate(mean, mean / margin, mean * margin)
        queries = int(np.count_nonzero(sizes))
        return Slice(label, queries, int(sizes.sum()), queries / len(costs), estimate, estimate)

    def split(own: Groups) -> Split:
        pairs = zip(own.labels, own.sums(np.ones(own.shape)), strict=True)
        return Split(own.name, tuple(describe(*pair) for pair in pairs if pair[1] @ weight))

    return Breakdown(describe("all", np.ones(len(costs))), tuple(map(split, groups)))
