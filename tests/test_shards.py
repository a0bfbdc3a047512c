import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import clustered, write_algorithm, write_hdf5

from annmark import InputError
from annmark.catalog.algorithms import read_algorithm
from annmark.catalog.folders import Catalog
from annmark.data.layouts import make_layout
from annmark.data.opening import open_dataset
from annmark.exact import nearest
from annmark.isolation.choice import obstacle
from annmark.metrics.losses import causes
from annmark.studies.importing import import_dataset
from annmark.studies.shards import shards

BRIEF = {"rounds": 1, "round_seconds": 0.001, "isolation": "venv", "threads": 1}
ROWS = 1200


@pytest.fixture(scope="module")
def dated(tmp_path_factory):
    """Four months in shuffled order, and a few rows without a date."""
    folder, days = tmp_path_factory.mktemp("dated"), np.random.default_rng(0).permutation(ROWS)
    dates = pa.array(np.datetime64("2024-01-01") + days // 10, mask=days < 5)
    table = {"date": dates, "tenant": [f"t{n % 3}" for n in range(ROWS)], "tags": [["a"]] * ROWS}
    pq.write_table(pa.table(table), folder / "attributes.parquet")
    np.save(folder / "base.npy", clustered(ROWS))
    np.save(folder / "queries.npy", clustered(40, seed=1))
    files = {"queries": folder / "queries.npy", "attributes": folder / "attributes.parquet"}
    import_dataset(folder / "base.npy", folder / "dated.hdf5", "euclidean", **files)
    return folder / "dated.hdf5"


def recall(arm):
    return arm.recall.overall.estimate.value


def lost(arm):
    return {cause: own.overall.estimate.value for cause, own in arm.losses.items()}


def assert_causes_add_up(arm):
    assert sum(lost(arm).values()) == pytest.approx(1 - recall(arm), abs=1e-12)
    for name, part in arm.recall.named().items():
        shares = [own.named()[name].estimate.value for own in arm.losses.values()]
        assert sum(shares) == pytest.approx(1 - part.estimate.value, abs=1e-12)


def test_exact_shards_all_probed_score_one(dated, isolation):
    layouts = ["date@month", "tenant", "hash:5", "centroid:4", "date:2+centroid:3"]
    study = shards(dated, "exact", by=layouts, **BRIEF | {"isolation": isolation})
    assert [arm.shards for arm in study.arms] == [5, 3, 5, 4, 6]
    for arm in study.arms:
        assert (recall(arm), arm.merge_debt.value, arm.shards_probed) == (1, 0, arm.shards)
        assert arm.timing.qps.value > 0


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "ip", "hamming"])
def test_the_merge_loses_nothing_to_ties_rounding_or_zeros(metric, tmp_path):
    vectors = clustered(330, 24) + 3000 * (metric == "euclidean")
    vectors[100:200], vectors[[3, 305]] = vectors[:100], 0
    vectors = vectors > 0 if metric == "hamming" else vectors
    path = write_hdf5(tmp_path / "hard.hdf5", vectors[:300], vectors[300:], metric)
    study = shards(path, "exact", by=["centroid:4"], routes=["all", "nearest:4"], **BRIEF)
    assert [(recall(arm), arm.merge_debt.value) for arm in study.arms] == [(1, 0), (1, 0)]


def test_each_cause_alone_matches_a_direct_count(dated):
    dataset = open_dataset(dated)
    truth = nearest(dataset.base, dataset.queries, "euclidean", 10).ids
    study = shards(
        dated, "exact", by=["row:4"], routes=["all", "newest:1"], local_ks=[2, 10], **BRIEF
    )
    cut, _, both, unprobed = study.arms
    counts = (truth[:, :, None] // 300 == np.arange(4)).sum(axis=1) / 10
    surplus, elsewhere = (counts - 0.2).clip(0), counts[:, :3].sum(axis=1).mean()
    assert list(lost(cut).values()) == pytest.approx([0, 0, surplus.sum(axis=1).mean()])
    assert list(lost(unprobed).values()) == pytest.approx([elsewhere, 0, 0])
    assert list(lost(both).values()) == pytest.approx([elsewhere, 0, surplus[:, 3].mean()])
    assert (unprobed.merge_debt.value, unprobed.merge_debt_probed.value) == (1, 0)
    assert cut.merge_debt.value == 1


def test_a_lossy_shard_is_blamed_and_its_debt_depends_on_the_replay(dated, tmp_path):
    skips = """
        def search(self, query, k):
            found = super().search(query, k + 1)
            query *= 0
            return np.append(found[1 : k - 1], [-1, 10**6]) if self.params["ef"] < 9 else found[:k]
    """
    write_algorithm(tmp_path, "skips", skips, "metrics: [euclidean]\nbuild: {}\nsearch: {ef: 1}")
    for replay, debt in ((None, 1), ("ef=9", 1), ("ef=2", None)):
        options = {"replay": replay, "catalogs": [tmp_path], **BRIEF}
        (arm,) = shards(dated, "skips", by=["hash:4"], **options).arms
        assert lost(arm) == {
            "not_probed": 0,
            "missed_inside": pytest.approx(1 - recall(arm)),
            "cut_by_local_k": 0,
        }
        assert 0.55 < recall(arm) < 0.7  # each of four shards hides its best row
        assert arm.merge_debt.value == debt if debt else arm.merge_debt.value < 0.2


def test_routes(dated):
    routes = ["nearest:1", "adaptive:1", "newest:1", "newest:1+nearest:2", "newest:1+adaptive:99"]
    study = shards(dated, "exact", by=["centroid:8", "date:3+centroid:4"], routes=routes, **BRIEF)
    nearest_one, adaptive, *_, newest, joined, patient = study.arms
    assert len(study.arms) == 7  # centroids have no newest
    assert [arm.shards_probed for arm in (nearest_one, newest, joined, patient)] == [1, 4, 6, 12]
    assert 2 <= adaptive.shards_probed < 4
    assert 0.8 < recall(nearest_one) < recall(adaptive)
    assert recall(newest) < recall(joined) < recall(patient) == 1
    ages = newest.recall.named()
    assert ages["age: 7 to < 30 days"].estimate.value == 1
    assert ages["age: 90 to < 365 days"].estimate.value == 0


@given(st.integers(0, 10**6), st.integers(1, 6), st.integers(1, 12))
def test_every_miss_has_exactly_one_cause(seed, count, local_k):
    random = np.random.default_rng(seed)
    hits, homes = random.random((20, 10)) < 0.5, random.integers(count, size=(20, 10))
    found = causes(hits, homes, random.random((20, count)) < 0.7, local_k)
    np.testing.assert_array_equal(sum(own.astype(int) for own in found.values()), ~hits)
    assert local_k < 10 or not found["cut_by_local_k"].any()


def test_rows_without_a_date_are_the_oldest(dated):
    layout = make_layout(open_dataset(dated), "date@month")
    assert dict(zip(layout.labels, layout.periods, strict=True)) == {
        "2024-01": 3,
        "2024-02": 2,
        "2024-03": 1,
        "2024-04": 0,
        "(none)": 4,
    }


@pytest.mark.parametrize("words", ["hnswlib", "faiss-ivfpq nprobe=8", "scann leaves=20", "diskann"])
def test_libraries_run_in_shards(words, dated):
    if reason := obstacle(read_algorithm(Catalog(), words.split()[0]), "venv"):
        pytest.skip(reason)
    study = shards(dated, words, by=["date@2024-03-01"], **BRIEF)
    assert not study.failures
    assert recall(study.arms[0]) > 0.9
    assert_causes_add_up(study.arms[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": ["dat"]}, "no column 'dat'; it has date, tenant"),
        ({"by": ["tags"]}, "one value a row"),
        ({"by": ["hash"]}, "as in hash:8"),
        ({"by": ["centroid:0"]}, "from 1 to 256"),
        ({"by": ["hash:99+row:99"]}, "the most is 256"),
        ({"by": ["tenant"], "routes": ["newest:1"]}, "has no newest shard"),
        ({"by": ["hash:2"], "routes": ["nearest"]}, "nearest:N"),
        ({"by": ["hash:2"], "local_ks": [0]}, "local k must be"),
        ({"by": ["hash:2"], "replay_depth": 3}, "replay depth"),
    ],
)
def test_bad_input(dated, options, message):
    with pytest.raises(InputError, match=message):
        shards(dated, "exact", **options, **BRIEF)


def test_the_command(cli, dated, tmp_path):
    asked = ["shards", "--dataset", dated, "--isolation", "venv", "--by", "date:3", "--algorithm"]
    done = cli(*asked, "exact", "--route", "newest:1", "--json", "-o", "shards.html")
    (arm,) = json.loads(done.stdout)["arms"]
    assert arm["metrics"]["recall@10"]["value"] + arm["losses"]["not_probed"][
        "value"
    ] == pytest.approx(1)
    assert "missed inside its shard" in (tmp_path / "shards.html").read_text()
    assert "shard '1: (none) to" in cli(*asked, "faiss-ivf nlist=500", code=1).stdout


def test_reuters_routed_to_its_newest_shards(real_data, tmp_path):
    folder, path = real_data / "reuters", tmp_path / "reuters.hdf5"
    attributes = folder / "attributes.parquet"
    import_dataset(folder / "vectors.npy", path, "cosine", attributes=attributes, hold_out=600)
    by_date, by_centroid = shards(
        path,
        "faiss-ivf nlist=8 nprobe=4",
        by=["date:8", "centroid:8"],
        routes=["newest:2", "nearest:2"],
        slices=["query:age@90"],
        strata="age@90=0.7,0.3",
        k=1,
        **BRIEF,
    ).arms[::2]
    slices = {name: part.estimate for name, part in by_date.recall.named().items()}
    assert slices["top:age@90: < 90 days"].value > 0.9
    assert slices["top:age@90: >= 90 days"].value < 0.25
    assert slices["query:age@90: < 90 days"].low > slices["query:age@90: >= 90 days"].high
    assert recall(by_date) < 0.76 < recall(by_centroid)
    assert by_date.shards_probed == by_centroid.shards_probed == pytest.approx(2)
    for arm in (by_date, by_centroid):
        assert_causes_add_up(arm)
