"""pgvector's private server. test_contract.py checks its answers."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pytest
from making import clustered

import annmark
from annmark.catalog.algorithms import read_algorithm
from annmark.catalog.folders import Catalog
from annmark.data.checks import checked_dataset
from annmark.data.predicates import from_where
from annmark.isolation import choice
from annmark.isolation.machine import this_machine
from annmark.measure.bench import Bench
from annmark.measure.workloads import Scored, make_workload
from annmark.model import Conditions, Setting
from annmark.store.records import Store

NAME = "pgvector-ivfflat"
ROWS, DIMENSION = 2000, 600  # wide enough that PostgreSQL would move a vector out of its row


@pytest.fixture
def algorithm():
    found = read_algorithm(Catalog(), NAME)
    if reason := choice.obstacle(found, "venv"):
        pytest.skip(reason)
    return found


@pytest.fixture
def bench(algorithm, tmp_path):
    vectors = clustered(ROWS + 10, DIMENSION)
    dataset = checked_dataset("wide", "wide", "euclidean", vectors[:ROWS], vectors[ROWS:])
    sandboxes = choice.prepare([algorithm], "venv", Path())
    conditions = Conditions(this_machine(), "venv", 1, None)
    with Bench(make_workload(dataset, 10), conditions, sandboxes, Store(tmp_path)) as bench:
        yield bench


def soon(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("ending", ["closed", "killed", "killed while paused"])
def test_the_server_is_measured_paused_and_ended_with_its_worker(
    ending, bench, algorithm, monkeypatch, tmp_path
):
    monkeypatch.setenv("PGPORT", "1")  # the user's settings lead nowhere
    build = bench.build(algorithm, {"lists": 4})
    assert build.index_bytes > 2 * 4 * ROWS * DIMENSION  # the table and the index
    assert build.index_bytes < build.memory.retained <= build.memory.peak
    assert not build.memory.mapped  # or the same pages would count twice
    index = bench.open(algorithm, build)
    done = index.search(bench.workload, Setting({"probes": 4}, "serial"), np.arange(10))
    assert Scored.of(bench.workload, done.ids).recalls().mean() == 1

    worker = psutil.Process(index.worker.process.popen.pid)
    family = worker.children(recursive=True)
    servers = [process for process in family if process.name() == "postgres"]
    assert len(servers) > 3
    assert all(server.cpu_affinity() == worker.cpu_affinity() for server in servers)
    assert not any(server.net_connections("inet") for server in servers)
    [lock] = index.worker.job.folder.rglob("postmaster.pid")
    segment = lock.read_text().splitlines()[6].split()[1]
    if ending != "killed":
        bench.pool.pause()
        assert soon(lambda: all(s.status() == psutil.STATUS_STOPPED for s in servers))
    index.worker.close() if ending == "closed" else worker.kill()
    assert soon(lambda: all(map(is_gone, family)))
    listed = Path("/proc/sysvipc/shm").read_text
    assert soon(lambda: segment not in [line.split()[1] for line in listed().splitlines()])


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b"{self.operator_class}", b"vector_ip_ops", "would not search the index"),
        (b"copy.write_row(row)", b"row[0] and copy.write_row(row)", "holds 1999 rows of 2000"),
    ],
)
def test_a_wrong_plan_or_a_lost_row_fails_the_build(old, new, words, bench, algorithm):
    source = algorithm.sources["pgvector_index.py"].replace(old, new)
    broken = replace(algorithm, sources=algorithm.sources | {"pgvector_index.py": source})
    assert not bench.build(broken, {"lists": 4})
    assert words in bench.failures[0].message


def test_long_values_and_odd_names_survive_saving(bench, algorithm):
    long = np.random.default_rng(0).bytes(1500).hex()
    table = pa.table({"a'; b": [long if row % 500 == 0 else "short" for row in range(ROWS)]})
    dataset = replace(bench.workload.dataset, tables={"attributes": lambda: table})
    bench.workload = make_workload(dataset, 10, from_where(dataset, f""""a'; b" = '{long}'"""))
    native = replace(algorithm, strategy="native")
    build = bench.build(native, {"lists": 4})
    bench.pool.close()
    setting = Setting({"probes": 4}, "serial", strategy="native")
    done = bench.open(native, build).search(bench.workload, setting, np.arange(10))
    assert set(done.ids.ravel()) == {-1, 0, 500, 1000, 1500}


def test_what_is_missing_is_named(monkeypatch, tmp_path):
    def reason():
        return choice.obstacle(read_algorithm(Catalog(), NAME), "venv")

    if "linux" in (reason() or ""):
        pytest.skip(reason())
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert "postgres and initdb on PATH" in reason()
    assert annmark.install([NAME], "venv")[NAME].message == reason()
    for folder in ("bin", "lib"):
        (tmp_path / folder).mkdir()
    for program in ("postgres", "initdb"):
        (tmp_path / "bin" / program).touch(0o755)
    assert "vector.so" in reason()
    for plugin in ("vector.so", "pg_prewarm.so"):
        (tmp_path / "lib" / plugin).touch()
    assert reason() is None
