"""Query sets in stated proportions: reweighted, or drawn."""

import numpy as np
from numpy.typing import NDArray

from annmark.metrics.slices import Groups
from annmark.model import InputError


def reweight(groups: Groups, shares: NDArray) -> NDArray:
    """A weight for each query, so that each stratum has its share of the mean."""
    strata = stratum_of(groups)
    return shares[strata] / _sizes(groups, shares)[strata] * len(strata)


def draw(groups: Groups, shares: NDArray, count: int | None = None, seed: int = 0) -> NDArray:
    """The numbers of `count` queries in those shares; by default, of as many as there can be."""
    sizes, used = _sizes(groups, shares), shares > 0
    room = sizes[used] / shares[used]
    most = int(room.min() + 1e-9)
    if count is not None and not 1 <= count <= most:
        scarce = groups.labels[np.flatnonzero(used)[room.argmin()]]
        raise InputError(
            f"{groups.name}: the queries in {scarce!r} allow a draw of 1 to {most:,} in these "
            f"shares, not {count:,}; draw fewer, or reweight"
        )
    due = shares * (count or most)
    quotas = np.floor(due + 1e-9).astype(int)
    quotas[np.argsort(quotas - due)[: (count or most) - quotas.sum()]] += 1
    return _take(stratum_of(groups), quotas, seed)


def draw_evenly(groups: Groups, count: int, seed: int = 0) -> tuple[NDArray, NDArray]:
    """As many from each stratum as it can give, and the weights that undo that in a mean."""
    strata = stratum_of(groups)
    sizes = np.bincount(strata)
    if count < np.count_nonzero(sizes):
        raise InputError(f"{groups.name} has more strata than the {count} queries to draw")
    quotas = np.zeros_like(sizes)
    for done, code in enumerate(np.argsort(sizes)):
        quotas[code] = min(sizes[code], (count - quotas.sum()) // (len(sizes) - done))
    rows = _take(strata, quotas, seed)
    return rows, sizes[strata[rows]] / quotas[strata[rows]]


def stratum_of(groups: Groups) -> NDArray:
    if groups.shape[1] != 1 or not np.array_equal(groups.cells, np.arange(groups.shape[0])):
        raise InputError(
            f"{groups.name} does not put each query in exactly one stratum; "
            "use query:COLUMN or top:COLUMN, with a column that holds no lists"
        )
    return groups.codes


def _sizes(groups: Groups, shares: NDArray) -> NDArray:
    sizes = np.bincount(stratum_of(groups), minlength=len(groups.labels))
    for label, size, share in zip(groups.labels, sizes, shares, strict=True):
        if share and not size:
            raise InputError(
                f"{groups.name}: no query lies in {label!r}, so it cannot make up {share:.0%}; "
                "add such queries, or choose other strata"
            )
    return sizes


def _take(strata: NDArray, quotas: NDArray, seed: int) -> NDArray:
    order = np.random.default_rng(seed).permutation(len(strata))
    shuffled = strata[order]
    return np.sort(np.concatenate([order[shuffled == code][:n] for code, n in enumerate(quotas)]))
