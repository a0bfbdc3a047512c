"""The exact search against an independent float64 brute force."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_info

from annmark.exact import distances, kernel, nearest, planning, search, shortlist
from annmark.exact.arithmetic import widened
from annmark.exact.pilot import Pilot
from annmark.exact.projected import ProjectedScreen, principal_axes
from annmark.exact.quantised import ByteScreen
from annmark.exact.screens import FloatScreen
from annmark.model import InputError

METRICS = ["euclidean", "cosine", "ip", "hamming"]
SCREENS = {
    "float": lambda pilot, queries: FloatScreen(),
    "bytes": lambda pilot, queries: ByteScreen(),
    "projected float": lambda pilot, queries: projected(pilot, FloatScreen()),
    "projected bytes": lambda pilot, queries: projected(pilot, ByteScreen()),
}
SHAPES = {
    "plain": lambda x, rng: x,
    "ties": lambda x, rng: np.round(x),
    "duplicates": lambda x, rng: x[rng.integers(0, min(len(x), 5), len(x))],
    "near duplicates": lambda x, rng: x[rng.integers(0, 2, len(x))] + x * 1e-6,
    "zeros": lambda x, rng: x * (rng.random((len(x), 1)) < 0.5),
    "offset": lambda x, rng: x + 3000,
    "huge offset": lambda x, rng: x + 1e9,
    "two far clusters": lambda x, rng: x + rng.choice([-1e4, 1e4], (len(x), 1)),
    "tiny": lambda x, rng: x * 1e-30,
    "subnormal": lambda x, rng: x * 1e-42,
    "underflowing": lambda x, rng: x * 1e-161,
    "huge": lambda x, rng: x * 1e100,
    "outliers": lambda x, rng: x * np.where(rng.random(x.shape) < 0.002, 1e25, 1),
    "every scale": lambda x, rng: x * 10.0 ** rng.integers(-30, 30, (len(x), 1)),
    "low rank": lambda x, rng: x[:, :1] * rng.normal(size=x.shape[1]) + x / 100,
    "extremes": lambda x, rng: np.sign(x) * 255,
}
TYPES = [np.float32, np.float64, np.float16, np.uint8, np.int8]


def projected(pilot, inner):
    axes = principal_axes(pilot.points.vectors)
    return ProjectedScreen(axes[:, : len(axes) // 2 + 1], inner)


def stored_as(values, dtype):
    if np.issubdtype(dtype, np.integer):
        return np.clip(values * 20, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
    return np.clip(values, float(np.finfo(dtype).min), float(np.finfo(dtype).max)).astype(dtype)


def brute_force(base, query, metric):
    """Distances from one query, and how far another order of summing may move them."""
    if metric == "hamming":
        return (np.unpackbits(base, axis=1) != np.unpackbits(query)).sum(axis=1), 0
    base, query = base.astype(float), query.astype(float)
    if metric == "euclidean":
        found = np.sqrt(((base - query) ** 2).sum(axis=1))
        return found, found * 1e-13 + 1e-160
    if metric == "ip":
        return -(base * query).sum(axis=1), np.abs(base * query).sum(axis=1) * 1e-13 + 1e-320
    lengths = np.sqrt((base**2).sum(axis=1)) * np.sqrt((query**2).sum())
    found = 1 - (base * query).sum(axis=1) / np.where(lengths > 0, lengths, 1)
    return found, np.where((lengths > 0) & (lengths < 1e-300), 2, 1e-13)


def assert_exact(base, queries, metric, k, rows=None, **options):
    found = nearest(base, queries, metric, k, rows=rows, **options)
    rows = np.arange(len(base)) if rows is None else rows
    everything = distances(base, queries, np.tile(rows, (len(queries), 1)), metric)
    for query, measured in zip(queries, everything, strict=True):
        expected, tolerance = brute_force(base[rows], query, metric)
        assert (np.abs(measured - expected) <= tolerance).all()
    order = np.argsort(everything, axis=1, kind="stable")[:, :k]
    np.testing.assert_array_equal(found.ids, rows[order])
    np.testing.assert_array_equal(found.distances, np.take_along_axis(everything, order, axis=1))


@pytest.mark.parametrize("screen", SCREENS)
@pytest.mark.parametrize("shape", SHAPES)
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 2**32))
def test_every_screen_agrees_with_brute_force(screen, shape, seed):
    rng = np.random.default_rng(seed)
    metric = rng.choice(METRICS, p=[0.35, 0.3, 0.3, 0.05])
    size, dimension = rng.choice([1, 7, 300, 1500, 1500]), rng.choice([1, 2, 9, 40])
    values = SHAPES[shape](rng.normal(size=(size + 6, dimension)), rng)
    types = rng.choice(TYPES, 2, p=[0.35, 0.35, 0.1, 0.1, 0.1])
    if rng.random() < 0.7:
        types[1] = types[0]
    if metric == "hamming":
        types = [np.uint8, np.uint8]
    base, queries = stored_as(values[:size], types[0]), stored_as(values[-7:], types[1])
    rows = np.flatnonzero(rng.random(size) < 0.6) if rng.random() < 0.3 else None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "choose_screen", SCREENS[screen])
        patch.setattr(search, "MANY_QUERIES", rng.choice([1, 256]))
        if rng.random() < 0.5:
            patch.setattr(shortlist, "TABLE_CELLS", 100)
            patch.setattr(search, "CHUNK_VALUES", 300 * dimension)
            patch.setattr(search, "BLOCK_QUERIES", 3)
            patch.setattr(search, "PASS_QUERIES", 5)
            patch.setattr(shortlist, "WAITING_PER_QUERY", 4)
        k, threads = int(rng.choice([1, 10, 10, 100, 2000])), int(rng.integers(1, 3))
        assert_exact(base, queries, str(metric), k, rows, threads=threads)


def clustered(rows, dimension=48):
    spectrum = 0.7 ** np.arange(dimension)
    return (np.random.default_rng(0).normal(size=(rows, dimension)) * spectrum).astype(np.float32)


@pytest.mark.parametrize("metric", METRICS[:3])
def test_the_planned_screen_is_exact(metric, monkeypatch):
    monkeypatch.setattr(planning, "WORTH_PLANNING", 0)
    vectors = clustered(3300, 24)
    assert_exact(vectors[300:], vectors[:300], metric, 10)


def test_a_wrong_kernel_is_not_used(monkeypatch):
    multiply = kernel.multiply
    monkeypatch.setattr(kernel, "multiply", lambda a, b: multiply(a, b).clip(-32768, 32767))
    monkeypatch.setattr(planning, "byte_price", planning.byte_price.__wrapped__)
    monkeypatch.setattr(kernel, "signed_peak", kernel.signed_peak.__wrapped__)
    monkeypatch.setattr(planning, "WORTH_PLANNING", 0)
    assert planning.byte_price() == np.inf
    vectors = np.sign(np.random.default_rng(0).normal(size=(1300, 32)))
    assert_exact(vectors[300:], vectors[:300], "ip", 5)


@pytest.mark.parametrize("shape", [(1, 2, 1), (1, 131, 40), (128, 784, 1), (256, 1001, 33)])
@pytest.mark.parametrize("sign", [-1, 1])
def test_the_kernel_does_not_saturate(shape, sign):
    rows, columns, queries = shape
    signed = np.full((columns, queries), sign * kernel.signed_peak(), np.int8)
    product = kernel.multiply(np.full((rows, columns), 255, np.uint8), signed)
    assert (product == sign * kernel.signed_peak() * 255 * columns).all()


@pytest.mark.parametrize("screen", SCREENS)
def test_a_short_guess_is_noticed(screen, monkeypatch):
    monkeypatch.setattr(search, "choose_screen", SCREENS[screen])
    monkeypatch.setattr(Pilot, "reach", lambda pilot, queries: pilot.distance_at(queries, 1))
    vectors = clustered(2040)
    assert_exact(vectors[40:], vectors[:40], "euclidean", 10)


def test_rounding_that_all_points_one_way(monkeypatch):
    """Each code of row 0 is rounded away from the query, so the 8-bit bound is nearly tight."""
    monkeypatch.setattr(search, "choose_screen", SCREENS["bytes"])
    base = np.full((300, 65), 10.0)
    base[:, 0], base[0, 1:], base[1:, 1:31] = 127, 10.49, 11
    base[150:] *= -1
    query = np.append(0, np.ones(64))[None]
    assert nearest(base, query, "ip", 1).ids.tolist() == [[0]]


@pytest.mark.parametrize("metric", METRICS[:3])
def test_long_vectors_in_column_order(metric):
    vectors = np.asfortranarray(np.random.default_rng(0).normal(size=(40, 9001)))
    assert_exact(vectors[3:], vectors[:3], metric, 5)


def test_bytes_whose_squares_pass_float32():
    base = np.random.default_rng(0).integers(120, 128, (200, 999), np.int8)
    assert_exact(base, np.full((2, 999), -128, np.int8), "euclidean", 5)


def test_a_mapped_file_of_ties_needs_little_memory(tmp_path):
    np.save(tmp_path / "base.npy", np.ones((200_000, 2), np.float32))
    base, steps = np.load(tmp_path / "base.npy", mmap_mode="r"), []
    tracemalloc.start()
    found = nearest(base, np.zeros((32, 2)), "euclidean", 3, threads=1, progress=steps.append)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.ids == [0, 1, 2]).all()
    assert sum(steps) == len(base)
    assert peak < 8 * 32 * len(base)


def test_overlapping_calls_agree_and_restore_the_blas():
    vectors, before = clustered(2000), threadpool_info()
    subsets = [np.arange(start, 2000, 3) for start in range(16)]

    def check(rows):
        assert_exact(vectors, vectors[:5], "cosine", 10, rows, threads=1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, subsets))
    assert threadpool_info() == before


@pytest.mark.parametrize("metric", METRICS[:3])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
@pytest.mark.parametrize("row", [0, 900])
def test_values_without_a_distance_are_refused(metric, value, row):
    vectors = clustered(1000).astype(float)
    vectors[row, 1] = value
    with pytest.raises(InputError, match="NaN or a value beyond"):
        nearest(vectors[2:], vectors[:2], metric, 3)


def test_other_dimensions_are_refused():
    with pytest.raises(InputError, match="4 dimensions and the queries have 3"):
        nearest(np.ones((5, 4)), np.ones((1, 3)), "ip", 1)


def test_every_float16_is_widened_as_numpy_does_it():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16).reshape(-1, 1024)
    finite = halves[np.isfinite(halves).all(axis=1)]
    for values in (halves, finite, finite.T, halves[31:32, :1], halves[63:, :1]):
        wide = widened(values, np.float32)
        assert wide.flags.c_contiguous
        assert wide.tobytes() == values.astype(np.float32).tobytes()
