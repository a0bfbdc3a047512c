"""Ways in which a harness comes to report a wrong recall, each through the real worker."""

import numpy as np
import pytest
from making import clustered, run_in, small_dataset, write_algorithm, write_hdf5

import annmark
from annmark.data.opening import open_dataset
from annmark.measure.workloads import make_workload
from annmark.model import Faults

BASE, QUERIES = clustered(1000), clustered(50, seed=1)
RANDOM = """
def search(self, query, k):
    return np.arange(k)
"""
MISHAPS = """
def search(self, query, k):
    ranked = super().search(query, len(self.vectors))
    return eval(self.params["answer"], {"np": np, "ranked": ranked})
"""
ANSWERS = {
    "ranked[[0] * 10]": (0.1, 1, Faults(repeated=450)),
    "np.r_[ranked[:7], -1, -1, -1]": (0.7, 1, Faults(missing=150)),
    "np.r_[1000, -2, 2**40, ranked[:7]]": (0.7, 0, Faults(invalid=150)),
    "np.r_[ranked[-10:], ranked[:10]]": (0, 0, Faults(surplus=500)),
    "ranked[:4].tolist()": (0.4, 1, Faults(missing=300)),
    "[]": (0, 0, Faults(missing=500)),
    "ranked[9::-1].astype('uint32')": (1, 0, Faults()),
}


def true_order(base, queries):
    gaps = base.astype(np.float64) - queries[:, None].astype(np.float64)
    return np.argsort((gaps**2).sum(axis=2), axis=1, kind="stable")


def chance_recall():
    return (true_order(BASE, QUERIES)[:, :10] < 10).mean()


def measure(folder, base, queries, methods=None, metric="euclidean", arrays=(), **changes):
    """The one point of an adapter, or else of `exact`."""
    dataset = write_hdf5(folder / "data.hdf5", base, queries, metric, **dict(arrays))
    if methods:
        write_algorithm(folder / "catalog", "own", methods)
    outcome = run_in(folder, dataset, ["own" if methods else "exact"], **changes)
    assert not outcome.failures
    (point,) = outcome.experiments[0].points
    return point


@pytest.fixture(scope="module")
def mishaps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mishaps")
    write_algorithm(folder / "catalog", "own", MISHAPS)
    grid = {"own": {"search": {"answer": [*ANSWERS, "ranked[:10] * 1.0", "ranked[:2, None]"]}}}
    return run_in(folder, small_dataset(folder), grid, modes=["serial", "batch"], rounds=1)


@pytest.mark.parametrize("answer", ANSWERS)
def test_bad_ids_are_counted_misses(mishaps, answer):
    recall, first, faults = ANSWERS[answer]
    points = mishaps.experiments[0].points
    points = [point for point in points if point.answers.setting.search["answer"] == answer]
    assert sorted(point.mode for point in points) == ["batch", "serial"]
    for point in points:
        assert point.recall.value == pytest.approx(recall)
        assert point.answers.metrics["1-recall@1"].value == first
        assert point.answers.faults == faults


def test_answers_that_are_not_ids_fail(mishaps):
    assert [failure.status for failure in mishaps.failures] == ["error"] * 4
    assert all("one row of integer ids" in failure.log for failure in mishaps.failures)


@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_scale_does_not_matter(tmp_path, scale):
    point = measure(tmp_path, BASE * scale, QUERIES * scale, RANDOM)
    assert point.recall.value == pytest.approx(chance_recall())


def test_the_ann_benchmarks_convention_is_reproduced_and_labelled(tmp_path):
    base, queries = BASE * 2e-4, QUERIES * 2e-4
    point = measure(tmp_path, base, queries, RANDOM, convention="ann-benchmarks")
    distances = np.linalg.norm(base.astype(float) - queries[:, None], axis=2)
    theirs = (distances[:, :10] <= np.sort(distances)[:, 9:10] + 1e-3).mean()
    assert 0.2 < theirs < 1
    assert point.recall.value == pytest.approx(theirs)
    assert point.answers.metrics["recall@10"].value == pytest.approx(chance_recall())
    summary = annmark.summarise(*annmark.read_results(tmp_path / "results"))
    assert "ann-benchmarks" in summary.to_json()["recall_definition"]


def test_editing_the_input_harms_neither_scoring_nor_the_next_adapter(tmp_path):
    methods = """
    def build(self, vectors):
        vectors *= 0
    def search(self, query, k):
        query *= 0
        return np.arange(k)
    """
    write_algorithm(tmp_path / "catalog", "vandal", methods)
    (found,) = run_in(tmp_path, small_dataset(tmp_path), ["vandal", "exact"]).experiments
    recalls = {point.algorithm: point.recall.value for point in found.points}
    assert recalls == {"vandal": pytest.approx(chance_recall()), "exact": 1}


def test_a_reused_answer_buffer_is_scored_per_query(tmp_path):
    methods = """
    buffer = np.zeros(10, int)
    def search(self, query, k):
        self.buffer[:] = super().search(query, k)
        return self.buffer[:k]
    """
    assert measure(tmp_path, BASE, QUERIES, methods).recall.value == 1


def test_any_tied_row_is_a_hit(tmp_path):
    methods = """
    def search(self, query, k):
        order = np.argsort(((self.vectors[::-1] - query) ** 2).sum(axis=1), kind="stable")
        return len(order) - 1 - order[:k]
    """
    point = measure(tmp_path, np.tile(BASE[:100], (7, 1)), QUERIES, methods)
    assert point.recall.value == point.answers.metrics["1-recall@1"].value == 1


@pytest.mark.parametrize(
    "convert",
    [
        lambda vectors: (vectors * 40 + 128).clip(0, 255).astype(np.uint8),
        lambda vectors: (vectors * 40).clip(-128, 127).astype(np.int8),
        lambda vectors: vectors + np.float32(3000),
    ],
    ids=["uint8", "int8", "offset"],
)
def test_truth_neither_overflows_nor_cancels(tmp_path, convert):
    base, queries = convert(BASE), convert(QUERIES)
    assert measure(tmp_path, base, queries).recall.value == 1
    truth = make_workload(open_dataset(tmp_path / "data.hdf5"), 10).truth
    assert (truth.ids[:, :10] == true_order(base, queries)[:, :10]).all()


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("part", ["base", "query"])
def test_a_row_that_is_not_finite_is_named(tmp_path, part, value):
    arrays = {"base": BASE.copy(), "query": QUERIES.copy()}
    arrays[part][37, 3] = value
    with pytest.raises(annmark.InputError, match=rf"data\.hdf5: {part} row 37 "):
        measure(tmp_path, *arrays.values())


def test_zero_vectors_under_cosine_are_counted(tmp_path):
    base, queries = BASE.copy(), QUERIES.copy()
    base[::10], queries[:5] = 0, 0
    assert measure(tmp_path, base, queries, metric="angular").recall.value == 1
    notes = annmark.summarise(*annmark.read_results(tmp_path / "results")).notes
    assert any("100 base vectors and 5 queries are zero" in note for note in notes)


@pytest.mark.parametrize("unit", [1, 16], ids=["count", "fraction"])
def test_hamming_as_a_count_or_a_fraction(tmp_path, unit):
    base, queries = BASE > 0, QUERIES > 0
    counts = (base != queries[:, None]).sum(axis=2)
    arrays = {"neighbors": np.argsort(counts)[:, :20], "distances": np.sort(counts)[:, :20] / unit}
    point = measure(tmp_path, base, queries, metric="hamming", arrays=arrays)
    assert point.recall.value == point.answers.ann_benchmarks_recall.value == 1


@pytest.mark.parametrize(
    ("truth", "cause"),
    [
        (true_order(BASE, QUERIES)[:, :10] + 1, "count from 1"),
        (true_order(BASE[::-1], QUERIES)[:, :10], "reordered"),
        (true_order(clustered(3000), QUERIES)[:, :10], "larger base"),
        (np.argsort(-QUERIES @ BASE.T)[:, :10], "metric ip"),
        (true_order(BASE, QUERIES)[:20, :10], "for 50 queries"),
    ],
)
def test_foreign_truth_is_refused_with_the_cause(tmp_path, truth, cause):
    with pytest.raises(annmark.InputError, match=f"does not belong.*{cause}"):
        measure(tmp_path, BASE, QUERIES, arrays={"neighbors": truth})
    assert not list(tmp_path.glob("results/records/builds/*"))


def test_shallow_truth_is_deepened(tmp_path):
    methods = """
    def search(self, query, k):
        return super().search(query, 30)
    """
    arrays = {"neighbors": true_order(BASE, QUERIES)[:, :5]}
    point = measure(tmp_path, BASE, QUERIES, methods, arrays=arrays, k=40)
    assert point.answers.metrics["recall@40"].value == 0.75
