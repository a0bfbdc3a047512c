from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from making import clustered

from annmark.data.assembly import Sources, assemble
from annmark.data.checks import checked_dataset
from annmark.data.ladder import RUNGS, generate
from annmark.data.predicates import filters_digest, from_where
from annmark.exact import nearest
from annmark.model import InputError

RELATIONS = ["ignore", "agree", "oppose", "uniform", "zipf"]


def dataset_of(rows, **columns):
    base = clustered(rows)
    plain = checked_dataset("set", "set", "euclidean", base, clustered(200, seed=1), None)
    table = pa.table({"id": np.arange(rows)} | {name: make(base) for name, make in columns.items()})
    return replace(plain, tables={"attributes": lambda: table})


DATASET = dataset_of(
    10_000,
    x=lambda base: np.where(base[:, 1] > 2.5, np.nan, base[:, 0]),
    kind=lambda base: [f"k{i}" for i in nearest(base[:10], base, "euclidean", 1).ids[:, 0]],
)


def shares(dataset, filters):
    return filters.counts[filters.of_query] / dataset.corpus.rows


def lift(dataset, filters):
    """How many times more often a query's neighbours match than other rows do."""
    ids = nearest(dataset.base, dataset.queries, dataset.corpus.metric, 50).ids
    rows = map(filters.matches.rows, filters.of_query)
    matching = [np.isin(*pair).mean() for pair in zip(ids, rows, strict=True)]
    return np.mean(matching) / shares(dataset, filters).mean()


@pytest.mark.parametrize("relation", RELATIONS)
def test_rungs_are_as_selective_and_as_related_as_they_say(relation):
    rungs = generate(DATASET, relation, 0)
    for share, filters in zip(RUNGS, rungs, strict=True):
        assert (np.abs(np.log(shares(DATASET, filters) / share)) <= np.log(1.601)).all()
        assert filters.synthetic == (relation in ("uniform", "zipf"))
        assert filters.clauses()
        assert filters.labels() or not filters.synthetic
    low, high = {"agree": (2, 99), "oppose": (0, 0.2)}.get(relation, (0.6, 1.5))
    assert low <= lift(DATASET, rungs[2]) <= high


def test_categories_give_labels_and_ranges_mean_what_they_say():
    narrow, _, categorical, _ = generate(DATASET, "ignore", 0)
    assert categorical.labels().column == "kind"
    _, (_, column, low), (_, _, high) = narrow.clauses().trees[0]
    written = from_where(DATASET, f"{column} BETWEEN '{low}'::FLOAT AND '{high}'::FLOAT")
    np.testing.assert_array_equal(written.matches.rows(0), narrow.matches.rows(0))


@pytest.mark.parametrize("relation", ["ignore", "agree", "zipf"])
def test_the_seed_decides(relation):
    small = dataset_of(1000)
    first, again, other = ([*map(filters_digest, generate(small, relation, s))] for s in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("relation", RELATIONS)
def test_without_usable_attributes_labels_are_synthetic(relation):
    useless = {"same": lambda b: np.ones(len(b)), "empty": lambda b: pa.nulls(len(b), pa.int8())}
    for dataset in (dataset_of(120, **useless), replace(dataset_of(120), tables={})):
        rungs = generate(dataset, relation, 0)
        assert [bool(filters.synthetic and filters.labels()) for filters in rungs] == [True, True]
    with pytest.raises(InputError, match="too few rows"):
        generate(dataset_of(19), relation, 0)


def test_reuters(real_data):
    folder = real_data / "reuters"
    sources = Sources(
        folder / "vectors.npy", attributes=folder / "attributes.parquet", hold_out=200
    )
    dataset = assemble(sources, "reuters", "cosine").dataset
    ids = nearest(dataset.base, dataset.queries, "cosine", 100).ids
    ladders = [generate(dataset, relation, 0, ids) for relation in ("oppose", "ignore", "agree")]
    assert all(filters.labels() for filters in ladders[1])
    for rungs in zip(*ladders, strict=True):
        assert not any(filters.synthetic for filters in rungs)
        oppose, ignore, agree = (lift(dataset, filters) for filters in rungs)
        assert oppose < ignore < agree
