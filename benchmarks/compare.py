"""How often `compare` errs beside a busy process: on a self-comparison, and on a planted slowdown.

Every try makes its own builds. The busy process streams through memory in bursts, on any
core. The two kinds of try run at once, a core each, so they disturb each other too. The planted
slowdown makes each query take a tenth longer.
Usage: python benchmarks/compare.py [TRIES]
"""

import multiprocessing
import os
import random
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from annmark.catalog.folders import BUNDLED
from annmark.data.opening import open_dataset
from annmark.isolation.machine import usable_cpus
from annmark.studies.compare import compare

ROWS, QUERIES = 2000, 200
SETTINGS = {"levels": [0.95], "threads": 1, "isolation": "venv", "round_seconds": 0.005}
# Both sides carry the wrapper, so that its own cost is no part of the planted change.
WRAPPER = """
import time

def slowed(self, query, k, search=Adapter.search, clock=time.perf_counter):
    began = clock()
    ids = search(self, query, k)
    until = began + (clock() - began) * {factor}
    while clock() < until:
        pass
    return ids

Adapter.search = slowed
"""


def keep_busy():
    block = np.ones(4_000_000)
    while True:
        until = time.monotonic() + random.uniform(0.05, 1)
        while time.monotonic() < until:
            block *= 1
        time.sleep(random.uniform(0, 0.3))


def prepare(folder):
    for name, factor in {"plain": 1, "slowed": 1.1}.items():
        copy = shutil.copytree(BUNDLED / "algorithms" / "hnswlib", folder / "algorithms" / name)
        with (copy / "adapter.py").open("a") as adapter:
            adapter.write(WRAPPER.format(factor=factor))
    demo = open_dataset("demo")
    with h5py.File(folder / "glove.hdf5", "w") as file:
        file.attrs["distance"] = "angular"
        file["train"], file["test"] = demo.base[:ROWS], demo.queries[:QUERIES]
    return folder / "glove.hdf5"


def tries_of(name, core, dataset, count):
    """For each try: the verdict, whether it would fail a gate, and the ratio."""
    os.sched_setaffinity(0, [core])
    found = []
    for _ in range(count):
        done = compare("plain", name, dataset, catalogs=[dataset.parent], **SETTINGS)
        found.append((done.verdict, done.regression, done.rows[0].qps_ratio))
        print(name, *found[-1], flush=True)
    return found


def main(tries="20"):
    began, cores = time.monotonic(), usable_cpus()
    processes = multiprocessing.get_context("spawn")
    busy = processes.Process(target=keep_busy, daemon=True)
    busy.start()
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(2, processes) as pool:
        work = partial(tries_of, dataset=prepare(Path(folder)), count=int(tries))
        same, slowed = pool.map(work, ["plain", "slowed"], [cores[0], cores[-1]])
    busy.terminate()

    alarms = sum(verdict != "no difference" or regression for verdict, regression, _ in same)
    caught = sum(verdict == "slower" for verdict, _, _ in slowed)
    ratio = np.median([ratio.value for _, _, ratio in slowed])
    print(f"against itself: a difference in {alarms} of {tries} (target: at most 2 of 20)")
    print(f"10% slower: found in {caught} of {tries} (at least 17 of 20), median ratio {ratio:.3f}")
    print(f"{time.monotonic() - began:.0f} s")
    return alarms > 0.1 * int(tries) or caught < 0.85 * int(tries)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
