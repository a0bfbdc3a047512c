import numpy as np
import pytest
from making import brief_sweep, write_hdf5

import annmark
from annmark.catalog.algorithms import read_algorithm
from annmark.catalog.folders import Catalog
from annmark.isolation.choice import obstacle
from annmark.measure.workloads import Scored

SEARCHES = {
    "hnswlib": {"ef": 100},
    "faiss-hnsw": {"ef": 100},
    "faiss-ivf": {"nprobe": 48},
    "faiss-ivfpq": {"nprobe": 32},
    "scann": {"leaves": 40},
    "diskann": {"complexity": 100},
    "diskann-disk": {"complexity": 100},
}


@pytest.fixture(scope="module")
def siftsmall(real_data, tmp_path_factory):
    def read(name, dtype):
        words = np.fromfile(next(real_data.glob(f"*/siftsmall_{name}")), "<i4")
        return words.reshape(-1, words[0] + 1)[:, 1:].copy().view(dtype)

    base, queries = read("base.fvecs", "<f4"), read("query.fvecs", "<f4")
    truth = read("groundtruth.ivecs", "<i4")
    path = tmp_path_factory.mktemp("sift") / "siftsmall.hdf5"
    return write_hdf5(path, base, queries, neighbors=truth), base, queries, truth


def measure(path, name, search, isolation, results):
    sweep = brief_sweep(path, {name: annmark.Grid(search=search)}, isolation=isolation)
    outcome = annmark.run(sweep, results)
    assert not outcome.failures
    (point,) = outcome.experiments[0].points
    return point


def test_exact_agrees_with_the_authors_truth(siftsmall, isolation, tmp_path, monkeypatch):
    path, base, queries, truth = siftsmall
    answers, score = [], Scored.of
    monkeypatch.setattr(Scored, "of", lambda w, ids: answers.append(ids) or score(w, ids))
    assert measure(path, "exact", {}, isolation, tmp_path).recall.value == 1

    def distances(ids):  # whole numbers, so exact; tied rows may come in either order
        return ((base[ids] - queries[:, None]) ** 2).sum(axis=2)

    np.testing.assert_array_equal(distances(answers[0]), distances(truth[:, :10]))


@pytest.mark.parametrize("name", SEARCHES)
def test_library_reaches_high_recall(name, siftsmall, isolation, tmp_path):
    if reason := obstacle(read_algorithm(Catalog(), name), isolation):
        pytest.skip(reason)
    assert measure(siftsmall[0], name, SEARCHES[name], isolation, tmp_path).recall.value >= 0.95
