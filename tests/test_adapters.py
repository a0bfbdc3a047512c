"""Figures that the bundled adapters and the worker could get wrong within the contract."""

import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from making import clustered, write_algorithm

from annmark.catalog.algorithms import read_algorithm
from annmark.catalog.folders import Catalog
from annmark.catalog.parameters import facts_of, resolve
from annmark.data.checks import checked_dataset
from annmark.data.predicates import from_where
from annmark.isolation import choice
from annmark.isolation.machine import this_machine, usable_cpus
from annmark.measure.bench import Bench
from annmark.measure.workloads import make_workload
from annmark.model import Conditions, Setting
from annmark.store.records import Store

QUERIES, MB = 50, 1 << 20


def dataset_of(vectors, metric="euclidean"):
    return checked_dataset("own", "own", metric, vectors[QUERIES:], vectors[:QUERIES])


def answers(index, workload, **search):
    return index.search(workload, Setting(search, "serial"), np.arange(QUERIES)).ids


@pytest.fixture
def built(tmp_path):
    """Gives a build and its index."""
    (tmp_path / "algorithms").mkdir()

    def build(name, dataset, threads=1, **params):
        algorithm = read_algorithm(Catalog([tmp_path]), name)
        if reason := choice.obstacle(algorithm, "venv"):
            pytest.skip(reason)
        conditions = Conditions(this_machine(), "venv", min(threads, len(usable_cpus())), None)
        sandboxes = choice.prepare([algorithm], "venv", Path())
        bench = Bench(make_workload(dataset, 10), conditions, sandboxes, Store(tmp_path / "r"))
        params = resolve(algorithm.build, params, facts_of(dataset.corpus)).values
        made = stack.enter_context(bench).build(algorithm, params)
        assert made, bench.failures[0].message
        return made, bench.open(algorithm, made)

    with ExitStack() as stack:
        yield build


@pytest.mark.parametrize("filtered", [False, True])
def test_a_large_k_leaves_faiss_ef_as_it_was(filtered, built):
    table = pa.table({"odd": np.arange(2000) % 2})
    dataset = dataset_of(clustered(2000 + QUERIES, 64))
    dataset = replace(dataset, tables={"attributes": lambda: table})
    filters = from_where(dataset, "odd = 1") if filtered else None
    _, index = built("faiss-hnsw", dataset, M=4)
    before, _, after = (
        answers(index, make_workload(dataset, k, filters), ef=10) for k in (10, 300, 10)
    )
    np.testing.assert_equal(after, before)


def test_scanns_threshold_means_the_same_for_vectors_of_any_length(built):
    def found(scale):
        dataset = dataset_of(clustered(1000, 32) * scale, "ip")
        _, index = built("scann", dataset, num_leaves=2, anisotropic_threshold=0.7)
        return answers(index, make_workload(dataset, 10), leaves=2, reorder=10)

    assert (found(1 / 8) == found(16)).mean() > 0.9


def test_pgvector_sorts_a_relaxed_scan(built):
    dataset = dataset_of(clustered(500))
    _, index = built("pgvector-ivfflat", dataset, lists=8)
    ids = answers(index, make_workload(dataset, 200), probes=1, iterative_scan="relaxed_order")
    distances = np.linalg.norm(dataset.base[ids] - dataset.queries[:, None], axis=2)
    assert np.diff(distances).min() > -1e-4


def test_pgvectors_memory_holds_its_shared_buffers(built):
    dataset = dataset_of(clustered(6000, 900))
    build, _ = built("pgvector-hnsw", dataset, threads=2, m=2, ef_construction=4)
    assert build.memory.retained == pytest.approx(build.index_bytes + 20 * MB, abs=20 * MB)
    assert build.memory.peak >= build.memory.retained


def test_the_copy_that_checks_diskanns_answers_is_not_its_memory(built):
    dataset = dataset_of(clustered(2000, 2000))
    build, _ = built("diskann-dynamic", dataset, graph_degree=4, complexity=4)
    assert build.memory.retained + build.memory.mapped < 1.7 * dataset.base.nbytes


@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
def test_pages_that_children_share_count_once(built, tmp_path):
    methods = """
    def build(self, vectors):
        import mmap, multiprocessing
        def hold():
            np.frombuffer(shared, np.uint8)[::4096] = 1
            own = np.ones(20 << 20, np.uint8)
            all_there.wait()
            time.sleep(0.5)
        self.inherited, shared = np.ones(30 << 20, np.uint8), mmap.mmap(-1, 50 << 20)
        fork = multiprocessing.get_context("fork")
        all_there = fork.Barrier(3)
        children = [fork.Process(target=hold) for _ in range(3)]
        for child in children: child.start()
        for child in children: child.join()
    """
    write_algorithm(tmp_path, "server", methods)
    build, _ = built("server", dataset_of(clustered(100)))
    assert build.memory.peak == pytest.approx((30 + 50 + 3 * 20) * MB, abs=15 * MB)
    assert build.memory.retained == pytest.approx(30 * MB, abs=5 * MB)


def test_dasks_malloc_settings_do_not_reach_a_worker(built, tmp_path, monkeypatch):
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")
    methods = "def search(self, query, k): return [int('MALLOC_TRIM_THRESHOLD_' in os.environ)]"
    write_algorithm(tmp_path, "telling", methods)
    _, index = built("telling", dataset := dataset_of(clustered(100)))
    assert not answers(index, make_workload(dataset, 1)).any()
