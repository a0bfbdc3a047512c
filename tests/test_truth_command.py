import json

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import annmark
from annmark.data.binary import read_binary

PAIR = ("base.npy", "queries.npy")


@pytest.fixture(autouse=True)
def vectors(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ANNMARK_CACHE", str(tmp_path / "cache"))
    base, queries = np.split(np.random.default_rng(0).normal(size=(207, 8)).astype("f4"), [200])
    base[100:] = base[:100]  # ties
    np.save("base.npy", base)
    np.save("queries.npy", queries)
    return base.astype(float), queries.astype(float)


@pytest.mark.parametrize("output", ["t.npy", "t.ivecs", "T.IBIN"])
def test_the_command_writes_the_neighbours(cli, tmp_path, vectors, output):
    done = cli("truth", *PAIR, "--metric", "l2", "-k", 5, "-o", output, "--threads", 1, "--json")
    assert json.loads(done.stdout) == {"output": output, "queries": 7, "k": 5}
    expected = cdist(*vectors).T.argsort(axis=1, kind="stable")[:, :5]
    np.testing.assert_array_equal(read_binary(tmp_path / output), expected)


@pytest.mark.parametrize("metric", ["euclidean", "ip", "cosine", "hamming"])
def test_ibin_holds_the_distances_of_big_ann(vectors, metric):
    base, queries = vectors
    np.save("bits.npy", base > 0)
    np.save("asked.npy", queries > 0)
    annmark.truth(
        *(("bits.npy", "asked.npy") if metric == "hamming" else PAIR), metric, 4, "t.ibin"
    )
    expected = {
        "euclidean": np.sort(cdist(queries, base, "sqeuclidean")),
        "ip": -np.sort(-queries @ base.T),
        "cosine": 1 - np.sort(cdist(queries, base, "cosine")),
        "hamming": np.sort(cdist(queries > 0, base > 0, "cityblock")),
    }[metric][:, :4]
    stored = np.fromfile("t.ibin", "<f4", offset=8 + 4 * expected.size)
    np.testing.assert_allclose(stored, expected.ravel(), rtol=1e-6)


def test_the_cache_follows_content_and_not_names(tmp_path, vectors):
    first = annmark.truth(*PAIR, "l2", 1).ids
    (tmp_path / "base.npy").rename("other.npy")
    annmark.truth("other.npy", "queries.npy", "l2", 1)
    assert len(list(tmp_path.glob("cache/truth/*"))) == 1
    np.save("base.npy", vectors[0][::-1].astype("f4"))
    np.testing.assert_array_equal(annmark.truth(*PAIR, "l2", 1).ids, 99 - first)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"output": "base.npy"}, "also an input"),
        ({"output": "link.npy"}, "also an input"),
        ({"output": "t.csv"}, "must end in .npy"),
        ({"k": 201}, "only 200 rows"),
        ({"k": 0}, "at least 1"),
        ({"threads": 0}, "at least 1"),
        ({"metric": "jaccard"}, "not supported"),
        ({"queries": "narrow.npy"}, "8 dimensions and the queries 3"),
        ({"queries": "nan.npy"}, "nan.npy.*row 1 "),
        ({"base": "absent.npy"}, "absent.npy"),
    ],
)
def test_bad_input_changes_no_file(tmp_path, change, words):
    (tmp_path / "link.npy").symlink_to("queries.npy")
    np.save("narrow.npy", np.ones((2, 3)))
    np.save("nan.npy", [[0.0] * 8, [np.nan] * 8])
    np.save("t.npy", [1])
    before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    arguments = {"base": PAIR[0], "queries": PAIR[1], "metric": "ip", "output": "t.npy"}
    with pytest.raises(annmark.InputError, match=words):
        annmark.truth(**arguments | change)
    assert {path: path.read_bytes() for path in tmp_path.glob("*.*")} == before
