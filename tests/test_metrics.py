import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from annmark.data.checks import checked_dataset
from annmark.exact import distances
from annmark.measure.workloads import Scored, make_workload
from annmark.metrics.fronts import pareto, projected_gain
from annmark.metrics.intervals import mean_of_shares, median_and_range


def naive_hits(answer, measured, k):
    limit = np.sort(measured)[k - 1]
    near = [measured[row] for row in set(answer) if 0 <= row < len(measured)]
    closer, tied = (np.array(near) < limit - 1e-12).sum(), np.isclose(near, limit, 0, 1e-12).sum()
    return closer + min(tied, k - (measured < limit - 1e-12).sum())


@given(
    metric=st.sampled_from(["euclidean", "cosine", "ip", "hamming"]),
    rows=st.integers(1, 40),
    k=st.integers(1, 15),
    seed=st.integers(0, 1000),
)
def test_the_hit_matrix_agrees_with_a_naive_scorer(metric, rows, k, seed):
    generator, k = np.random.default_rng(seed), min(k, rows)
    # So few distinct values give many ties, duplicates and zero vectors.
    vectors = generator.integers(0, 3, (rows + 8, 3), np.uint8)
    dataset = checked_dataset("ties", "ties", metric, vectors[8:], vectors[:8])
    measured = distances(dataset.base, dataset.queries, np.tile(np.arange(rows), (8, 1)), metric)
    ids = generator.integers(-2, rows + 2, (8, k))
    ids[0] = np.lexsort((generator.random(rows), measured[0]))[:k]
    workload = make_workload(dataset, k)
    scored = Scored.of(workload, ids)
    hits = scored.hit_matrix()
    assert hits[0].all()
    assert hits.sum(axis=1).tolist() == list(map(naive_hits, ids, measured, [k] * 8))
    assert scored.first_hits().tolist() == list(map(naive_hits, ids[:, :1], measured, [1] * 8))
    assert hits[np.array(list(map(np.isin, workload.truth.ids[:, :k], ids)))].all()


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6))))
def test_the_front_is_what_nothing_dominates(points):
    best = {p for p in points if not any(q != p and q[0] >= p[0] and q[1] >= p[1] for q in points)}
    assert pareto(points, lambda point: point) == sorted(best)


@pytest.mark.parametrize("queries", [20, 200])
@pytest.mark.parametrize(
    "chances",
    [{0: 0.5, 1: 0.5}, {0: 0.01, 1: 0.99}, {0: 0.02, 0.9: 0.3, 1: 0.68}, {0.4: 0.5, 0.6: 0.5}],
)
def test_intervals_cover_the_true_mean(queries, chances):
    values, weights = list(chances), list(chances.values())
    samples = np.random.default_rng(0).choice(values, (1000, queries), p=weights)
    found, truth = list(map(mean_of_shares, samples)), np.dot(values, weights)
    assert all(0 <= one.low <= one.value <= one.high <= 1 for one in found)
    assert np.mean([one.low <= truth <= one.high for one in found]) >= 0.94
    assert np.mean([one.high - one.low for one in found]) < 2.2 / np.sqrt(queries)


@given(st.integers(0, 50), st.integers(1, 50))
def test_intervals_of_hits_and_misses_are_clopper_pearson(hits, misses):
    found = mean_of_shares(np.repeat([1.0, 0.0], [hits, misses]))
    expected = binomtest(hits, hits + misses).proportion_ci()
    assert (found.low, found.high) == pytest.approx(expected, abs=1e-8)


def test_speed_is_the_median_round_not_the_best():
    found = median_and_range([10.0, 1000.0, 20.0])
    assert (found.value, found.low, found.high) == (20, 10, 1000)


@given(st.floats(0, 1), st.integers(2, 31))
def test_the_projection_follows_amdahls_law(serial_share, cores):
    def speedup(count):
        return 1 / (serial_share + (1 - serial_share) / count)

    expected = speedup(32) / speedup(cores), 32 / cores
    assert projected_gain(cores, speedup(cores), 32) == pytest.approx(expected)
