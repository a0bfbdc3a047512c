"""What the timed loop costs: annmark's serial QPS beside a bare loop over the same adapter.

Both run in the same worker on the same index, in alternating rounds.
Usage: python benchmarks/overhead.py [DATASET]
"""

import dataclasses
import sys
import tempfile

import numpy as np

from annmark.catalog.algorithms import read_algorithm
from annmark.catalog.folders import Catalog
from annmark.catalog.parameters import facts_of, resolve
from annmark.data.opening import open_dataset
from annmark.isolation import choice
from annmark.isolation.machine import this_machine
from annmark.measure.bench import Bench
from annmark.measure.workloads import make_workload
from annmark.model import Conditions, Setting
from annmark.store.records import Store
from annmark.studies.inventory import dockerfile

ROUNDS = 60
CHEAP_SETTINGS = {
    "hnswlib": {"ef": 10},
    "faiss-ivf": {"nprobe": 1},
    "scann": {"leaves": 2, "reorder": 20},
    "diskann": {"complexity": 10},
}
DO_NOTHING = b"""
class Adapter:
    def __init__(self, metric, threads, workdir): self.ids = np.arange(10)
    def build(self, vectors): ...
    def configure(self): ...
    def search(self, query, k): return self.ids
"""
# The bare loop reports its nanoseconds through the one untimed call that returns integers.
BARE_LOOP = b"""
import time
import numpy as np

def bare_loop(self, queries, k):
    search, queries = self.search, list(np.array(queries))
    for query in queries:
        search(query, k)
    began = time.perf_counter_ns()
    for query in queries:
        search(query, k)
    return np.array([[time.perf_counter_ns() - began]])

Adapter.shortlist = bare_loop
"""


def microseconds(algorithm, search, workload, catalog):
    """Per round: a query through annmark, and a query in the bare loop."""
    sources = algorithm.sources | {"adapter.py": algorithm.sources["adapter.py"] + BARE_LOOP}
    algorithm = dataclasses.replace(algorithm, sources=sources)
    sandboxes = choice.prepare([algorithm], "venv", dockerfile(catalog))
    conditions = Conditions(this_machine(), "venv", 1, None)
    params = resolve(algorithm.build, {}, facts_of(workload.dataset.corpus)).values
    rows, setting = np.arange(workload.task.queries), Setting(search, "serial")
    with (
        tempfile.TemporaryDirectory() as results,
        Bench(workload, conditions, sandboxes, Store(results)) as bench,
    ):
        index = bench.open(algorithm, bench.build(algorithm, params))
        seconds = [
            (
                index.search(workload, setting, rows).seconds,
                index.shortlist(workload, search, rows).item() / 1e9,
            )
            for _ in range(ROUNDS)
        ]
    return np.transpose(seconds) * 1e6 / len(rows)


def main(source="demo"):
    catalog, workload = Catalog(), make_workload(open_dataset(source), 10)
    nothing = dataclasses.replace(
        read_algorithm(catalog, "exact"), name="do-nothing", sources={"adapter.py": DO_NOTHING}
    )
    cases = [(read_algorithm(catalog, name), search) for name, search in CHEAP_SETTINGS.items()]
    for algorithm, search in [*cases, (nothing, {})]:
        ours, bare = microseconds(algorithm, search, workload, catalog)
        print(
            f"{algorithm.name:12} bare {np.median(bare):6.2f} µs, annmark {np.median(ours):6.2f} "
            f"µs: {np.median(ours - bare):+.3f} µs, {np.median(ours / bare) - 1:+.1%}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
