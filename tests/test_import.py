import json
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from making import clustered, write_hdf5
from scipy.spatial.distance import cdist

from annmark import InputError, import_dataset
from annmark.data.opening import open_dataset
from annmark.measure import truth
from annmark.measure.workloads import make_workload


@pytest.fixture(autouse=True)
def base(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("base.npy", clustered(300))
    np.save("queries.npy", clustered(20, seed=1))
    return np.load("base.npy")


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "ip", "hamming"])
def test_the_output_follows_ann_benchmarks(base, metric):
    queries = np.load("queries.npy")
    if metric == "hamming":
        base, queries = base[:, :13] > 0, queries[:, :13] > 0
        np.save("base.npy", base), np.save("queries.npy", queries)
    import_dataset("base.npy", "out.hdf5", metric, queries="queries.npy")
    every = -queries @ base.T if metric == "ip" else cdist(queries, base, metric)
    with h5py.File("out.hdf5") as file:
        assert file.attrs["distance"] == metric.replace("cosine", "angular")
        assert file.attrs["dimension"] == base.shape[1]
        assert np.array_equal(file["train"], base) and np.array_equal(file["test"], queries)
        named = np.take_along_axis(every, file["neighbors"][:], 1)
        for found in (file["distances"][:], named):
            assert np.allclose(found, np.sort(every)[:, :100], atol=1e-4)


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("metric", ["cosine", "hamming"])
def test_the_next_run_computes_no_truth(base, monkeypatch, in_place, metric):
    np.save("base.npy", base > 0 if metric == "hamming" else base)
    import_dataset("base.npy", "out.hdf5", metric, in_place=in_place)
    monkeypatch.delattr(truth, "nearest")
    for source, k in (("out.hdf5", 10), ("out.hdf5", 100), ("base.npy", 10)):
        assert make_workload(open_dataset(source, metric), k).truth.ids.shape == (30, k + 1)


@pytest.mark.parametrize("in_place", [False, True])
def test_held_out_rows_leave_the_base_with_their_attributes(base, in_place):
    pq.write_table(pa.table({"first": base[:, 0]}), "extra.parquet")
    options = {"attributes": "extra.parquet", "hold_out": 25, "in_place": in_place}
    import_dataset("base.npy", "out.hdf5", "l2", **options)
    dataset = open_dataset("out.hdf5")
    kept, asked = dataset.table("attributes"), dataset.table("query_attributes")
    assert isinstance(dataset.base, np.memmap) and len(asked) == 25
    assert sorted(kept["id"].to_pylist() + asked["id"].to_pylist()) == list(range(300))
    for table, vectors in ((kept, dataset.base), (asked, dataset.queries)):
        assert np.array_equal(base[table["id"]], vectors)
        assert np.array_equal(table["first"], vectors[:, 0])
    assert dataset.table("attributes") is kept and dataset.table("labels") is None
    import_dataset("base.npy", "out.hdf5", "l2", seed=1, **options)
    assert open_dataset("out.hdf5").table("query_attributes") != asked


def test_a_referenced_file_may_move_along_but_not_change(base, tmp_path):
    import_dataset("base.npy", "out.hdf5", "l2", queries="queries.npy", in_place=True)
    (tmp_path / "moved").mkdir()
    (tmp_path / "out.hdf5").rename("moved/out.hdf5")
    with pytest.raises(InputError, match="is gone"):
        open_dataset("moved/out.hdf5")
    (tmp_path / "base.npy").rename("moved/base.npy")
    assert open_dataset("moved/out.hdf5").base.filename.name == "base.npy"
    np.save("moved/base.npy", base[::-1])
    with pytest.raises(InputError, match="has changed"):
        open_dataset("moved/out.hdf5")


def test_the_profile_names_each_attribute_s_type_in_words(tmp_path):
    cells = (f"{n};{n / 2};t{n};2024-01-{n + 1:02};['a'];{n > 3}" for n in range(20))
    (tmp_path / "a.csv").write_text("\n".join(["year;price;name;day;tags;new", *cells]))
    np.save(tmp_path / "v.npy", np.eye(20))
    found = import_dataset("v.npy", "out.hdf5", "l2", attributes="a.csv").attributes
    words = ["integer", "number", "text", "date", "list of text", "boolean"]
    assert [found[name] for name in ("year", "price", "name", "day", "tags", "new")] == words


def test_attributes_are_matched_by_id(tmp_path):
    (tmp_path / "v.csv").write_text("id,d0,d1\na,1,2\nb,3,4\nc,5,7\n")
    (tmp_path / "a.csv").write_text("ID,size\nc,30\nz,0\na,10\nb,\n")
    import_dataset("v.csv", "out.hdf5", "l2", queries="v.csv", attributes="a.csv")
    table = open_dataset("out.hdf5").table("attributes")
    assert table.to_pydict() == {"id": ["a", "b", "c"], "size": [10, None, 30]}
    (tmp_path / "a.csv").write_text("id,size\nc,30\na,10\nd,1\n")
    with pytest.raises(InputError, match="no row for the id 'b'"):
        import_dataset("v.csv", "out.hdf5", "l2", attributes="a.csv")


def test_the_profile_counts_what_distorts_recall(base, cli):
    base[10:14], base[20], base[21] = base[0], 0.0, -0.0
    np.save("base.npy", base)
    np.save("queries.npy", np.vstack([base[[0, 5, 20]], base[30:32].astype(float) + 1e-12]))
    arguments = ("base.npy", "--metric", "l2", "--queries", "queries.npy", "-o", "out.hdf5")
    found = json.loads(cli("import", *arguments, "--json").stdout)
    names = ("rows", "duplicates", "zero_vectors", "zero_queries", "queries_in_base")
    assert [found[name] for name in names] == [300, 5, 2, 1, 3]


def test_intrinsic_dimension_ignores_the_outer_one():
    random = np.random.default_rng(0)
    np.save("flat.npy", random.random((2000, 3)) @ np.linalg.qr(random.random((40, 3)))[0].T)
    np.save("full.npy", random.random((2000, 40)))
    flat, full = (import_dataset(name, "out.hdf5", "l2") for name in ("flat.npy", "full.npy"))
    assert 2.3 < flat.intrinsic_dimension < 3.5 < 12 < full.intrinsic_dimension
    assert flat.relative_contrast > 2 > full.relative_contrast > 1


def test_an_input_is_never_overwritten(base, tmp_path):
    source = Path(write_hdf5(tmp_path / "in.hdf5", base, base[:5]))
    before = source.read_bytes()
    (tmp_path / "link.hdf5").symlink_to(source)
    for output in ("in.hdf5", "link.hdf5"):
        with pytest.raises(InputError, match="also an input"):
            import_dataset("base.npy", output, "l2", queries=source)
    assert source.read_bytes() == before
    assert import_dataset(source, "out.hdf5").queries == 5


@pytest.mark.parametrize(
    ("vectors", "options", "message"),
    [
        ("nan.npy", {}, r"nan\.npy: row 299 .* NaN"),
        ("base.npy", {"queries": "nan.npy"}, r"nan\.npy: row 299"),
        ("base.npy", {"metric": None}, "--metric"),
        ("base.npy", {"hold_out": 300}, "smaller --hold-out"),
        ("base.npy", {"truth": "wrong.npy"}, "--queries"),
        ("base.npy", {"truth": "wrong.npy", "queries": "queries.npy"}, "does not belong"),
        ("base.npy", {"attributes": "short.csv"}, "has 1 rows and base.npy 300"),
        ("base.npy", {"id_column": "key"}, "no column 'key'"),
    ],
)
def test_bad_input_leaves_an_earlier_output_alone(base, tmp_path, vectors, options, message):
    base[299, 1] = np.nan
    np.save("nan.npy", base), np.save("wrong.npy", np.tile(np.arange(10), (20, 1)))
    (tmp_path / "short.csv").write_text("name\nx\n")
    (tmp_path / "out.hdf5").write_text("earlier")
    with pytest.raises(InputError, match=message):
        import_dataset(vectors, "out.hdf5", **{"metric": "l2", **options})
    assert (tmp_path / "out.hdf5").read_text() == "earlier"


@pytest.mark.parametrize(
    ("file", "metric"),
    [
        ("siftsmall/siftsmall_base.fvecs", "euclidean"),
        ("deep10k/deep_10k.fvecs", "euclidean"),
        ("reuters/vectors.npy", "cosine"),
        ("other-formats/glove.6B.100d_100.txt", "cosine"),
        ("other-formats/opensearch-data.hdf5", "euclidean"),
        ("other-formats/siftsmall_learn_256pts.fbin", "euclidean"),
    ],
)
def test_real_files_give_truth_that_scipy_confirms(real_data, file, metric):
    workload = make_workload(open_dataset(real_data / file, metric), 10)
    every = cdist(workload.queries[:20], workload.dataset.base, metric)
    assert np.allclose(workload.truth.distances[:20], np.sort(every)[:, :11])


def test_a_plain_file_gives_a_curve_in_one_command(cli):
    cli("run", "--dataset", "base.npy", "--metric", "cosine", "--algorithm", "exact",
        "--isolation", "venv")  # fmt: skip
    cli("export", "-o", "rows.json")
    rows = json.loads(Path("rows.json").read_text())
    assert {(row["dataset"], row["recall"]) for row in rows} == {("base", 1.0)}
