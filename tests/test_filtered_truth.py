"""Filtered truth against a mask and a float64 brute force, and big-ann's filter track."""

import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from making import clustered
from scipy import sparse
from scipy.spatial.distance import cdist

from annmark.catalog.folders import Catalog
from annmark.data import tallies
from annmark.data.opening import open_dataset
from annmark.data.predicates import filters_digest, from_dataset, from_file, from_where
from annmark.data.tags import read_tags
from annmark.exact import nearest_among
from annmark.measure import truth
from annmark.model import InputError
from annmark.studies.importing import import_dataset
from annmark.studies.score import score

BASE, QUERIES = clustered(600), clustered(40, seed=1)
BASE_TAGS = np.random.default_rng(0).random((600, 8)) < 0.5 ** np.arange(1, 9)
QUERY_TAGS = np.random.default_rng(1).random((40, 8)) < 0.2
ALLOWED = ~(QUERY_TAGS[:, None] & ~BASE_TAGS).any(axis=2)


def brute_force(base, queries, metric, masks):
    base, queries = base.astype(float), queries.astype(float)
    if metric == "hamming":
        bits = (np.unpackbits(part.astype(np.uint8), axis=1) for part in (queries, base))
        found = cdist(*bits, "cityblock")
    else:
        found = -queries @ base.T if metric == "ip" else cdist(queries, base, metric)
    return np.where(masks, found, np.inf)


def true_ids(depth):
    found = brute_force(BASE, QUERIES, "euclidean", ALLOWED)
    return np.where(np.sort(found) < np.inf, found.argsort(kind="stable"), -1)[:, :depth]


@settings(max_examples=80)
@given(
    seed=st.integers(0, 10**6),
    metric=st.sampled_from(["euclidean", "cosine", "ip", "hamming"]),
    rows=st.sampled_from([1, 30, 1500]),
    predicates=st.sampled_from([1, 3, 40]),
    depth=st.sampled_from([1, 10, 50]),
    threads=st.integers(1, 3),
    tied=st.booleans(),
)
def test_truth_is_exact_among_the_matches(seed, metric, rows, predicates, depth, threads, tied):
    rng = np.random.default_rng(seed)
    vectors = clustered(rows + 30, 8, seed)
    if tied or metric == "hamming":
        vectors = rng.integers(1, 4, vectors.shape).astype(np.uint8)
    base, queries = vectors[:rows], vectors[rows:]
    masks = rng.random((predicates, rows)) < rng.choice([0, 0.003, 0.1, 1], (predicates, 1))
    of_query, steps = rng.integers(predicates, size=30), []
    question = (base, queries, metric, depth, of_query, lambda p: np.flatnonzero(masks[p]))
    found = nearest_among(*question, threads=threads, progress=steps.append)

    every = np.c_[brute_force(base, queries, metric, masks[of_query]), np.full((30, depth), np.inf)]
    np.testing.assert_allclose(found.distances, np.sort(every)[:, :depth], atol=1e-12)
    np.testing.assert_allclose(np.take_along_axis(every, found.ids, 1), found.distances, atol=1e-12)
    assert ((found.ids == -1) == np.isinf(found.distances)).all()
    assert all(len(set(ids[ids >= 0])) == (ids >= 0).sum() for ids in found.ids)
    assert sum(steps) == 30
    if tied and metric != "cosine":
        assert (found.ids == every.argsort(kind="stable")[:, :depth])[found.ids >= 0].all()


def spmat(marks):
    matrix = sparse.csr_matrix(marks)
    head = np.array([*marks.shape, matrix.nnz, *matrix.indptr], "<i8")
    return (
        head.tobytes()
        + matrix.indices.astype("<i4").tobytes()
        + matrix.data.astype("<f4").tobytes()
    )


def binary(array):
    return np.array(array.shape, "<u4").tobytes() + array.tobytes()


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setenv("ANNMARK_CACHE", str(tmp_path / "cache"))
    contents = {"base.fbin": binary(BASE), "queries.fbin": binary(QUERIES)}
    contents |= {"base.spmat": spmat(BASE_TAGS), "queries.spmat": spmat(QUERY_TAGS)}
    for name, content in (contents | {"GT.ibin": binary(true_ids(10).astype("<i4"))}).items():
        (tmp_path / name).write_bytes(content)
    return tmp_path


@pytest.fixture
def hosted(files, monkeypatch):
    """A set like `yfcc-10M`, from a server of the test's own on the loopback address."""
    for name in [name for name in os.environ if name.lower().endswith(("_proxy", "_mirror"))]:
        monkeypatch.delenv(name)
    handler = partial(SimpleHTTPRequestHandler, directory=files)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        tags = {"base": "base.spmat", "queries": "queries.spmat", "truth": "GT.ibin"}
        manifest = {"description": "", "terms": "", "metric": "l2", "rows": 600, "dimension": 16}
        manifest |= {"base": url + "base.fbin", "queries": url + "queries.fbin"}
        manifest["tags"] = {role: url + name for role, name in tags.items()}
        (files / "datasets").mkdir()
        (files / "datasets/tagged.yml").write_text(yaml.safe_dump(manifest))
        try:
            yield open_dataset("tagged", None, Catalog([files]))
        finally:
            server.shutdown()


def test_a_hosted_set_brings_its_filters(hosted, files):
    assert not list((files / "cache").rglob("*.spmat"))
    filters = from_dataset(hosted)
    assert {0, 600} < set(filters.counts)
    np.testing.assert_array_equal(truth.exact_truth(hosted, 11, filters=filters).ids, true_ids(11))
    assert score(true_ids(10), "tagged", catalogs=[files]).metrics["recall@10"].value == 1


@pytest.mark.parametrize("masks", [True, np.roll(ALLOWED, 1, axis=0)])
def test_published_truth_for_other_filters_is_refused(hosted, files, masks):
    wrong = brute_force(BASE, QUERIES, "euclidean", masks).argsort()[:, :10]
    (files / "GT.ibin").write_bytes(binary(wrong.astype("<i4")))
    with pytest.raises(InputError, match="published filtered truth does not belong"):
        truth.exact_truth(hosted, 11, filters=from_dataset(hosted))


def test_tags_for_another_base_are_refused(hosted, files):
    (files / "base.spmat").write_bytes(spmat(BASE_TAGS[1:]))
    with pytest.raises(InputError, match="tags for 599 vectors, not 600"):
        from_dataset(hosted)


def test_imported_tags_and_the_cache(files, monkeypatch):
    monkeypatch.setattr(tallies, "BLOCK", 7)
    given = {"queries": files / "queries.fbin", "attributes": files / "base.spmat"}
    import_dataset(files / "base.fbin", output=files / "set.hdf5", metric="euclidean", **given)
    dataset = open_dataset(files / "set.hdf5")
    assert from_dataset(dataset) is None
    filters = from_file(dataset, files / "queries.spmat")
    np.testing.assert_array_equal(truth.exact_truth(dataset, 5, filters=filters).ids, true_ids(5))
    other = truth.exact_truth(dataset, 5, filters=from_where(dataset, "3 IN tags"))
    assert BASE_TAGS[other.ids, 3].all()

    lines = [f"list_sort(tags) @> {np.flatnonzero(own).tolist()}" for own in QUERY_TAGS]
    (files / "lines").write_text("\n".join(lines))
    scanned = from_file(dataset, files / "lines")
    assert filters_digest(scanned) == filters_digest(filters)
    monkeypatch.delattr(truth, "nearest_among")
    np.testing.assert_array_equal(truth.exact_truth(dataset, 3, filters=scanned).ids, true_ids(3))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda raw: b"", "does not fit"),
        (lambda raw: raw[:-4], "does not fit"),
        (lambda raw: raw[:24] + b"\1" + raw[25:], "row pointers"),
        (lambda raw: raw[:8] + b"\2" + raw[9:], "outside its 2 columns"),
    ],
)
def test_damaged_tags_are_refused(tmp_path, damage, cause):
    (tmp_path / "t.spmat").write_bytes(damage(spmat(BASE_TAGS)))
    with pytest.raises(InputError, match=cause):
        read_tags(tmp_path / "t.spmat")
