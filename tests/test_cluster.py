"""A real scheduler and two worker processes on loopback, each with a cache of its own."""

import json
import os
import subprocess
import sys
import time
from collections import Counter

import numpy as np
import psutil
import pytest
from distributed import Client
from making import brief_sweep, clustered, small_dataset, write_algorithm, write_hdf5

from annmark import InputError, export, read_results, run
from annmark.store.records import Store
from annmark.studies.cluster import waves

GRIDS = {
    "faiss-ivf": {"build": {"nlist": [8, 16]}, "search": {"nprobe": [1, 2, 4]}},
    "exact": None,
}
SAVING = """
def save(self, folder): np.save(folder / "v.npy", self.vectors)
def load(self, folder, dimension): self.vectors = np.load(folder / "v.npy")
"""
STALLS_ONCE = """
def configure(self, n):
    if n == 2 and not os.path.exists({mark!r}):
        open({mark!r}, "w").write(str(os.getpid()))
        time.sleep(60)
"""


@pytest.fixture
def cluster(tmp_path, private_cache):
    address_file, processes = tmp_path / "scheduler.json", []

    def start(kind, *options, **environment):
        command = [sys.executable, "-m", f"distributed.cli.dask_{kind}", *options]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command += ["--scheduler-file", str(address_file)]
        processes.append(subprocess.Popen(command, env=os.environ | environment, cwd="/"))

    start("scheduler", "--port", "0")
    try:
        for name in "ab":
            (tmp_path / name).mkdir()
            (tmp_path / name / "environments").symlink_to(private_cache / "environments")
            options = "--nthreads", "1", "--no-nanny", "--local-directory", str(tmp_path / name)
            start("worker", *options, ANNMARK_CACHE=str(tmp_path / name))
        with Client(scheduler_file=str(address_file), set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield client
    finally:
        for process in processes:
            process.kill()
            process.wait()


def settings(experiments, folder):
    rows = export(experiments, folder / "export.json")
    assert {row["status"] for row in rows} == {"ok"}
    return Counter(json.dumps([r["algorithm"], r["build"], r["search"], r["mode"]]) for r in rows)


def ids_of(outcome, results):
    store = Store(results)
    return {
        str((p.algorithm, p.build.recipe.params, p.answers.setting)): store.arrays(p.answers)["ids"]
        for p in outcome.experiments[0].points
    }


def test_a_cluster_gives_a_local_runs_ids_in_one_heat_and_resumes(cluster, tmp_path):
    sweep, address = brief_sweep(small_dataset(tmp_path), GRIDS), cluster.scheduler.address
    remote = run(sweep, tmp_path / "remote", scheduler=address)
    local = run(sweep, tmp_path / "local")
    np.testing.assert_equal(ids_of(remote, tmp_path / "remote"), ids_of(local, tmp_path / "local"))

    points = remote.experiments[0].points
    shared = [point for point in points if point.heat.purpose == "shared"]
    assert {point.algorithm for point in shared} == set(GRIDS)
    assert len({point.heat.id for point in shared}) == 1

    again = run(sweep, tmp_path / "remote", scheduler=address).experiments[0].points
    assert {(p.answers.id, p.heat.id) for p in again} == {(p.answers.id, p.heat.id) for p in points}


def test_a_worker_killed_mid_trial_loses_and_doubles_nothing(cluster, tmp_path):
    mark = tmp_path / "stalled"
    write_algorithm(tmp_path / "catalog", "stalls", SAVING + STALLS_ONCE.format(mark=str(mark)))
    grids = GRIDS | {"stalls": {"search": {"n": [1, 2, 3]}}}
    config = {"datasets": [small_dataset(tmp_path)], "algorithms": grids, "isolation": "venv"}
    (tmp_path / "sweep.yml").write_text(json.dumps(config | {"modes": ["serial"], "rounds": 3}))
    command = [sys.executable, "-m", "annmark", "run", "sweep.yml", "--catalog", "catalog"]
    host = subprocess.Popen([*command, "--scheduler", cluster.scheduler.address], cwd=tmp_path)
    while host.poll() is None and not (mark.exists() and mark.read_text()):
        time.sleep(0.05)
    searcher, workers = psutil.Process(int(mark.read_text())), cluster.run(os.getpid).values()
    next(parent for parent in searcher.parents() if parent.pid in workers).kill()
    assert host.wait(timeout=300) == 0

    counts = settings(read_results(tmp_path / "results"), tmp_path)
    assert len(counts) == 6 + 1 + 3
    assert set(counts.values()) == {1}


def test_data_that_differs_on_a_worker_is_refused(cluster, tmp_path):
    for seed, (worker, cache) in enumerate(cluster.run(os.getenv, "ANNMARK_CACHE").items()):
        write_hdf5(f"{cache}/own.hdf5", clustered(200, seed=seed), clustered(20))
        cluster.run(os.chdir, cache, workers=[worker])
    with pytest.raises(InputError, match=r"own\.hdf5 differs between the workers"):
        run(brief_sweep("own.hdf5", GRIDS), tmp_path / "r", scheduler=cluster.scheduler.address)


def test_a_budget_is_shared_by_the_tasks_of_the_busiest_worker():
    assert [waves(tasks, workers=4) for tasks in (0, 1, 4, 5, 9)] == [1, 1, 1, 2, 3]
