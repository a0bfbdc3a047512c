"""Generated filters: a ladder of selectivities, from a dataset's attributes or made-up labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from annmark.data.index import Index, is_indexable, json_values
from annmark.data.matching import Matcher
from annmark.data.trees import Tree
from annmark.exact import nearest
from annmark.model import Dataset, Filters, InputError, Neighbours, Relation

RUNGS = (0.001, 0.01, 0.1, 0.5)
TOLERANCE = 1.6  # a predicate may match this many times more or fewer rows than its rung says
LEAST_MATCHES = 10
MOST_PREDICATES = 1000
MOST_OPPOSING = 64  # each costs a search
NEIGHBOURHOOD = 100
RELATED_QUERIES = 0.9  # for so many, an attribute must offer a predicate that agrees or opposes
ZIPF_EXPONENT = 1.75  # gives the first label half of the rows


@dataclass(frozen=True)
class _Offer:
    """One column's predicates of about one selectivity."""

    column: str
    trees: list[Tree]
    rows: list[NDArray]
    rank: tuple[bool, bool, int]  # labels before ranges, words before numbers, many before few


def generate(
    dataset: Dataset, relation: Relation, seed: int, neighbours: NDArray | None = None
) -> list[Filters]:
    """Filters for each rung that would match at least ten rows, the narrowest first.

    A rung that no attribute can serve gets synthetic labels. `neighbours`, the ids of the
    unfiltered truth, saves the search for them that `agree` and `oppose` need.
    """
    if relation not in get_args(Relation):
        raise InputError(f"the ladder {relation!r} is not one of {', '.join(get_args(Relation))}")
    size, rng = dataset.corpus.rows, np.random.default_rng(seed)
    shares = [share for share in RUNGS if share * size >= LEAST_MATCHES]
    if not shares:
        raise InputError(f"{dataset.corpus.name} has too few rows for a ladder; use --where")
    chooser = _Chooser(dataset, relation, neighbours, rng)
    table = None if relation in ("uniform", "zipf") else dataset.table("attributes")
    table = pa.table({}) if table is None else table
    columns = [f.name for f in table.schema if f.name != "id" and is_indexable(f.type)]
    real, zipf = Matcher(table), _zipf(size, rng) if relation == "zipf" else None

    def rung(share: float) -> Filters:
        offers = [o for column in columns for o in _offers(real.index(column), column, share, rng)]
        for offer in sorted(offers, key=lambda offer: offer.rank, reverse=True):
            trees, related = chooser.choose(offer)
            if related >= RELATED_QUERIES:
                return real.filters(f"{relation} {share * 100:g}%, by {offer.column}", trees)
        made = zipf or _labelled(np.arange(size) % round(1 / share), rng)
        trees, _ = chooser.choose(next(_offers(made.index("label"), "label", share, rng)))
        return made.filters(f"{relation} {share * 100:g}%, by synthetic labels", trees, True)

    return [rung(share) for share in shares]


def _labelled(labels: NDArray, rng: np.random.Generator) -> Matcher:
    return Matcher(pa.table({"label": rng.permutation(labels).astype(np.int32)}))


def _zipf(size: int, rng: np.random.Generator) -> Matcher:
    weights = np.arange(1, MOST_PREDICATES + 1) ** -ZIPF_EXPONENT
    return _labelled(np.searchsorted(weights.cumsum() / weights.sum(), np.arange(size) / size), rng)


def _offers(index: Index, column: str, share: float, rng: np.random.Generator) -> Iterator[_Offer]:
    kind, wanted = index.keys.dtype.kind, share * index.size
    usable = np.isfinite(index.keys) if kind in "fM" else np.ones(len(index.keys), bool)

    def fitting(starts: NDArray, stops: NDArray) -> list[tuple[range, object, object]]:
        counts = index.bounds[stops] - index.bounds[starts]
        fits = (counts * TOLERANCE >= wanted) & (counts <= wanted * TOLERANCE)
        fits &= usable[starts] & usable[stops - 1]
        pairs = rng.permutation(np.unique(np.c_[starts, stops][fits], axis=0))[:MOST_PREDICATES]
        lows, highs = (json_values(pa.array(index.keys[k])) for k in (pairs[:, 0], pairs[:, 1] - 1))
        return list(zip([range(*pair) for pair in pairs], lows, highs, strict=True))

    keys, is_word = np.arange(len(index.keys)), index.is_list or kind in "Ob"
    is_category = is_word or (kind in "iu" and len(keys) <= MOST_PREDICATES)
    if is_category and (found := fitting(keys, keys + 1)):
        trees: list[Tree] = [("has" if index.is_list else "=", column, v) for _, v, _ in found]
        rows = [index.rows_of(places) for places, _, _ in found]
        yield _Offer(column, trees, rows, (True, is_word, len(found)))
    if is_word or not len(keys):
        return
    bounds = index.bounds[:-1]
    firsts = np.linspace(
        0, max(0, bounds[-1] - wanted), int(np.clip(2 / share, 16, MOST_PREDICATES))
    )
    starts = bounds.searchsorted(firsts, "right") - 1
    stops = np.interp(bounds[starts] + wanted, bounds, np.arange(len(bounds))).round().astype(int)
    if found := fitting(starts, np.maximum(stops, starts + 1)):
        trees = [("and", (">=", column, low), ("<=", column, high)) for _, low, high in found]
        rows = [index.rows_of(places) for places, _, _ in found]
        yield _Offer(column, trees, rows, (False, False, len(found)))


class _Chooser:
    """Gives each query one of an offer's predicates."""

    def __init__(
        self, dataset: Dataset, relation: Relation, ids: NDArray | None, rng: np.random.Generator
    ) -> None:
        self.dataset, self.rng = dataset, rng
        self.sign = {"agree": 1, "oppose": -1}.get(relation, 0)
        if self.sign:
            size = dataset.corpus.rows
            depth = min(NEIGHBOURHOOD, size // 10)
            ids = self._nearest(depth).ids if ids is None else ids[:, :depth]
            self.depth = ids.shape[1]
            marks = (
                np.ones(ids.size, np.float32),
                ids.ravel(),
                np.arange(0, ids.size + 1, self.depth),
            )
            self.near_to = sparse.csc_matrix(marks, (size, len(ids))).tocsr()

    def choose(self, offer: _Offer) -> tuple[list[Tree], float]:
        """Also gives the share of queries whose predicate has the relation asked for."""
        count = len(self.dataset.queries)
        if not self.sign:
            return [offer.trees[i] for i in self.rng.integers(len(offer.trees), size=count)], 1
        best, chosen = np.full(count, -np.inf), np.zeros(count, int)
        second = np.zeros(count)
        for number, rows in enumerate(offer.rows[: MOST_OPPOSING if self.sign < 0 else None]):
            matching = np.bincount(self.near_to[rows].indices, minlength=count) / self.depth
            lift = self.sign * (matching * self.dataset.corpus.rows / len(rows) - 1)
            # Most narrow predicates match no neighbour at all; the farthest of them opposes most.
            sample = rows[:: max(1, len(rows) // 32)]
            tie = (
                self.rng.random(count)
                if self.sign > 0
                else self._nearest(1, sample).distances[:, 0]
            )
            better = (lift > best) | ((lift == best) & (tie > second))
            best[better], second[better], chosen[better] = lift[better], tie[better], number
        return [offer.trees[i] for i in chosen], float((best > 0).mean())

    def _nearest(self, depth: int, rows: NDArray | None = None) -> Neighbours:
        dataset = self.dataset
        return nearest(dataset.base, dataset.queries, dataset.corpus.metric, depth, rows=rows)
