"""Small datasets and adapters for tests."""

import textwrap

import h5py
import numpy as np

from annmark import Sweep, run


def clustered(rows, dimension=16, seed=0):
    generator = np.random.default_rng(seed)
    centres = np.random.default_rng(99).normal(size=(20, dimension))
    noise = generator.normal(size=(rows, dimension))
    return (centres[generator.integers(20, size=rows)] + 0.7 * noise).astype(np.float32)


def write_hdf5(path, base, queries, metric="euclidean", **arrays):
    with h5py.File(path, "w") as file:
        file.attrs["distance"] = metric
        for name, array in {"train": base, "test": queries, **arrays}.items():
            file[name] = array
    return str(path)


def small_dataset(folder, rows=1000, queries=50, metric="euclidean"):
    return write_hdf5(folder / "small.hdf5", clustered(rows), clustered(queries, seed=1), metric)


BRUTE_FORCE = """
import os, time
import numpy as np

class BruteForce:
    def __init__(self, metric, threads, workdir):
        self.workdir = workdir

    def build(self, vectors, **params):
        self.vectors, self.built = np.array(vectors, np.float64), params

    def configure(self, **params):
        self.params = params

    def search(self, query, k):
        return np.argsort(((self.vectors - query) ** 2).sum(axis=1), kind="stable")[:k]

class Adapter(BruteForce):
"""


def write_algorithm(catalog, name, methods="pass", manifest="metrics: [euclidean]"):
    """An exact Euclidean adapter, but for the methods given."""
    folder = catalog / "algorithms" / name
    folder.mkdir(parents=True, exist_ok=True)
    body = textwrap.indent(textwrap.dedent(methods), "    ")
    (folder / "adapter.py").write_text(BRUTE_FORCE + body)
    (folder / "algorithm.yml").write_text(textwrap.dedent(manifest))


def brief_sweep(dataset, algorithms, **changes):
    brief = {"modes": ["serial"], "rounds": 3, "round_seconds": 0.002, "isolation": "venv"}
    return Sweep().changed(datasets=[str(dataset)], algorithms=algorithms, **brief | changes)


def run_in(folder, dataset, algorithms, **changes):
    """A brief sweep, with the folder's `catalog` and `results`."""
    (folder / "catalog" / "algorithms").mkdir(parents=True, exist_ok=True)
    sweep = brief_sweep(dataset, algorithms, **changes)
    return run(sweep, folder / "results", catalogs=[folder / "catalog"])
