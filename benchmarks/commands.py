"""Every command's time and peak memory, on a small and a ten times larger input.

Usage:
  python benchmarks/commands.py VECTORS.npy [--only NAME...] [--rows 200000]
  python benchmarks/commands.py VECTORS.npy --million [--only truth|rerun]   (bytes, such as SIFT)

Each figure is from a new process, with bytecode cached and the libraries installed. CLI and peer
are the whole process; API is the function's first call, once it is imported. Memory is the peak
resident size of the largest process, workers and mapped files included. Distances are Euclidean.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from evaluate import PYTREC_EVAL, write_files
from page import multiply
from truth import FAISS_BLOCKS

import annmark
from annmark.files import cache_folder

QUERIES, INDEX_QUERIES, TREC_DEPTH = 2000, 500, 1000
TREC_FILES = ("labels.trec", "run.trec")
GRID = "algorithms: {faiss-ivf: {build: {nlist: %d}, search: {nprobe: %s}}}\n"
CLAIM = """
statement: IVF finds half the neighbours.
source: {by: this benchmark, where: commands.py}
dataset: index.hdf5
metric: euclidean
k: 10
recall_definition: annmark
builds: 1
assertions: [{of: faiss-ivf nlist=64 nprobe=16, recall: 0.5}]
"""
# A child's peak memory starts at its parent's, so the parent must be a small process.
LAUNCHER = """
import os, sys, time
start, command = time.perf_counter(), [sys.executable, *sys.argv[1:]]
_, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(os.waitstatus_to_exitcode(status))
"""
API = """
import time
from annmark import {names}
start = time.perf_counter()
found = {call}
print(time.perf_counter() - start)
assert not getattr(found, "failures", None), found.failures
"""
FAISS = """
import sys, faiss, numpy
faiss.cvar.distance_compute_blas_threshold = 0
faiss.cvar.distance_compute_blas_query_bs = %d
faiss.cvar.distance_compute_blas_database_bs = %d
base, queries = (numpy.load(p, mmap_mode="r").astype("f4", copy=False) for p in sys.argv[1:])
numpy.save("peer.npy", faiss.knn(queries, base, 100)[1])
"""
# Caches the bytecode of annmark and of the libraries that it loads on use, as pip would.
WARM_UP = """
import importlib, pkgutil, annmark, annmark.cli, annmark.report.drawing, annmark.data.sql
import faiss, jinja2, onnxruntime, pytrec_eval, scipy.special
for module in pkgutil.walk_packages(annmark.__path__, "annmark."):
    if not module.name.endswith(("__main__", "cluster")):
        importlib.import_module(module.name)
"""
TRUTH = "truth base.npy queries.npy --metric euclidean -k 100 -o truth.npy"
RUN = "run grid.yml --dataset index.hdf5 --local"
SWEEP = "Sweep.read('grid.yml').changed(datasets=['index.hdf5'], isolation='venv')"
# A command's name: what its size counts, its words, and the same in Python.
CASES = {
    "help": (None, "--help", None),
    "list": (None, "list", "inventory()"),
    "install": (None, "install faiss-ivf --isolation venv", "install(['faiss-ivf'], 'venv')"),
    "check": (None, "check faiss-ivf --isolation venv", "check(['faiss-ivf'], 'venv')"),
    "import": (
        "rows",
        "import base.npy --queries queries.npy --metric euclidean -o new.hdf5",
        "import_dataset('base.npy', 'new.hdf5', 'euclidean', queries='queries.npy')",
    ),
    "truth": ("rows", TRUTH, "truth('base.npy', 'queries.npy', 'euclidean', 100, 'truth.npy')"),
    "score": ("rows", "score answers.npy --dataset data.hdf5", "score('answers.npy', 'data.hdf5')"),
    "audit": (
        "rows",
        "audit base.npy log.parquet --metric euclidean --history audits",
        "audit('base.npy', 'log.parquet', 'audits', 'euclidean')",
    ),
    "evaluate": ("results", "evaluate labels.trec run.trec", "evaluate('labels.trec', 'run.trec')"),
    "run": ("indexed", RUN, f"run({SWEEP})"),
    "rerun": ("indexed", f"{RUN} --results done", f"run({SWEEP}, 'done')"),
    "tune": (
        "indexed",
        "tune --dataset index.hdf5 --recall 0.9 --algorithm faiss-ivf --isolation venv",
        "tune('index.hdf5', recall=0.9, algorithms=['faiss-ivf'], isolation='venv')",
    ),
    "verify": (
        "indexed",
        "verify claim.yml --isolation venv",
        "verify('claim.yml', isolation='venv')",
    ),
    "compare": (
        "indexed",
        "compare 'faiss-ivf nlist=2' 'faiss-ivf nlist=64' --dataset index.hdf5 --level 0.9"
        " --builds 2 --rounds 3 --isolation venv",
        "compare('faiss-ivf nlist=2', 'faiss-ivf nlist=64', 'index.hdf5', levels=[0.9],"
        " builds=2, rounds=3, isolation='venv')",
    ),
    "shards": (
        "indexed",
        "shards --dataset index.hdf5 --by hash:4 --algorithm 'faiss-ivf nlist=8 nprobe=2'"
        " --isolation venv",
        "shards('index.hdf5', 'faiss-ivf nlist=8 nprobe=2', by=['hash:4'], isolation='venv')",
    ),
    "churn": (
        "indexed",
        "churn --dataset index.hdf5 --algorithm 'faiss-ivf nlist=8 nprobe=2' --steps 2"
        " --isolation venv",
        "churn('index.hdf5', 'faiss-ivf nlist=8 nprobe=2', steps=2, isolation='venv')",
    ),
    "plot": ("points", "plot --results many", "plot(read_results('many'), 'plot.png')"),
    "report": ("points", "report --results many", "write_report('many')"),
    "export": ("points", "export --results many -o a.csv", "export(read_results('many'), 'a.csv')"),
}
UNCACHED = ("import", "truth")  # the others find the exact truth in the cache


@dataclass(frozen=True)
class Cost:
    seconds: float
    memory: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.memory / 1e6:,.0f} MB"


def launch(folder, *words, cached=True, timed_inside=False):
    """In a folder of links to the inputs, so that no run finds another's output."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as own:
        for path in folder.iterdir():
            Path(own, path.name).symlink_to(path)
        done = subprocess.run(
            [sys.executable, "-S", "-c", LAUNCHER, *words],
            cwd=own,
            env=os.environ | ({} if cached else {"ANNMARK_CACHE": str(Path(own, "cache"))}),
            capture_output=True,
            text=True,
        )
    if done.returncode:
        sys.exit(f"{shlex.join(words)} ended with {done.returncode}\n{done.stdout}{done.stderr}")
    *inside, seconds, memory = done.stdout.split()
    return Cost(float(inside[-1] if timed_inside else seconds), float(memory))


def cli(folder, words, cached=True):
    return launch(folder, "-m", "annmark", *shlex.split(words), cached=cached)


def api(folder, call, cached=True):
    names = [name for name in annmark.__all__ if re.search(rf"(?<![\w'.]){name}[(.]", call)]
    script = API.format(names=", ".join(names), call=call)
    return launch(folder, "-c", script, cached=cached, timed_inside=True)


def faiss_truth(folder, blocks):
    return launch(folder, "-c", FAISS % blocks, "base.npy", "queries.npy")


def fastest_blocks(vectors, scratch):
    folder = cut(vectors, 30_000, QUERIES, scratch / "blocks")
    return min(FAISS_BLOCKS, key=lambda blocks: faiss_truth(folder, blocks).seconds)


def cut(vectors, rows, queries, folder):
    order = np.random.default_rng(0).permutation(len(vectors))
    folder.mkdir()
    np.save(folder / "queries.npy", vectors[order[:queries]])
    np.save(folder / "base.npy", vectors[np.sort(order[queries:][:rows])])
    return folder


def imported(folder, output):
    annmark.import_dataset(folder / "base.npy", output, "euclidean", queries=folder / "queries.npy")


def prepare(vectors, sizes, units, folder):
    """The inputs of the commands whose sizes count these `units`."""
    cut(vectors, sizes["rows"], QUERIES, folder)
    if "rows" in units:
        imported(folder, folder / "data.hdf5")
        found = annmark.truth(folder / "base.npy", folder / "queries.npy", "euclidean", 11)
        answers, queries = found.ids[:, 1:], np.load(folder / "queries.npy")
        np.save(folder / "answers.npy", answers)
        times = np.datetime64("2025-01-01", "s") + np.arange(QUERIES)
        log = pa.table({"vector": list(queries), "ids": list(answers), "time": times})
        pq.write_table(log, folder / "log.parquet")
    if "results" in units:
        paths = write_files(folder, sizes["results"] // TREC_DEPTH, TREC_DEPTH, ties=False)
        for path, name in zip(paths, TREC_FILES, strict=True):
            path.rename(folder / name)
    if units & {"indexed", "points"}:
        part = cut(vectors, sizes["indexed"], INDEX_QUERIES, folder / "part")
        imported(part, folder / "index.hdf5")
        (folder / "grid.yml").write_text(GRID % (64, [1, 4, 16]))
        (folder / "claim.yml").write_text(CLAIM)
        (folder / "done").mkdir()
        cli(folder, CASES["rerun"][1])
    if "points" in units:
        many = shutil.copytree(folder / "done", folder / "many")
        multiply(many, annmark.read_results(many)[0].points, sizes["points"])
    return folder


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def every_command(vectors, options, scratch):
    names = options.only or list(CASES)
    rows = min(options.rows, len(vectors) - QUERIES) // 100 * 100
    large = {"rows": rows, "indexed": rows // 10, "results": 2_000_000, "points": 2000}
    small = {unit: size // 10 for unit, size in large.items()}
    units = {CASES[name][0] for name in names}
    folders = [prepare(vectors, s, units, scratch / str(s["rows"])) for s in (small, large)]
    peers = {"evaluate": ("pytrec_eval", lambda f: launch(f, "-c", PYTREC_EVAL, *TREC_FILES))}
    if "truth" in names:
        peers["truth"] = "faiss", partial(faiss_truth, blocks=fastest_blocks(vectors, scratch))
    print("| Command | Size | Way | Small | Ten times larger | Growth |\n" + "|---" * 6 + "|")
    for name in names:
        (unit, words, call), cached = CASES[name], name not in UNCACHED
        ways = [("CLI", partial(cli, words=words, cached=cached))]
        ways += [("API", partial(api, call=call, cached=cached))] if call else []
        ways += [peers[name]] if name in peers else []
        for way, measure in ways:
            first = measure(folders[0])
            cells = ["", way, first, "", ""]
            if unit:
                second, size = measure(folders[1]), f"{small[unit]:,} {unit}"
                cells = [size, way, first, second, f"{second.seconds / first.seconds:.1f}x"]
            row(name, *cells)
    print("\nTargets: help within 0.3 s, rerun within 2 s, no growth beyond 10x.")


def million(vectors, options, scratch):
    def median(costs):
        return sorted(costs, key=lambda cost: cost.seconds)[len(costs) // 2]

    names, turns = options.only or ["truth", "rerun"], range(options.repeats)
    blocks = fastest_blocks(vectors, scratch) if "truth" in names else None
    print("| Command | Data | annmark | faiss | Result | Target |\n" + "|---" * 6 + "|")
    for dtype in dict.fromkeys([vectors.dtype.name, "float32"]):
        folder = cut(vectors.astype(dtype, copy=False), 10**6, 10_000, scratch / dtype)
        data = f"{min(10**6, len(vectors) - 10_000):,} x {vectors.shape[1]} {dtype}"
        if "truth" in names:
            pairs = [(cli(folder, TRUTH, cached=False), faiss_truth(folder, blocks)) for _ in turns]
            ours, theirs = map(median, zip(*pairs, strict=True))
            row("truth", data, ours, theirs, f"{theirs.seconds / ours.seconds:.2f}x", "1.5x")
        if "rerun" in names:
            imported(folder, folder / "data.hdf5")
            (folder / "grid.yml").write_text(GRID % (256, [1, 2]))
            for source in ("data.hdf5", "base.npy"):
                (folder / f"of-{source}").mkdir()
                words = f"run grid.yml --dataset {source} --metric euclidean --local"
                _, *reruns = (cli(folder, f"{words} --results of-{source}") for _ in range(4))
                slowest = max(cost.seconds for cost in reruns)
                row(f"rerun, {source}", data, median(reruns), "", f"at most {slowest:.2f} s", "2 s")


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("vectors")
    parser.add_argument("--only", nargs="+", action="extend", choices=CASES, metavar="NAME")
    parser.add_argument("--rows", type=int, default=200_000, help="indexes get a tenth")
    parser.add_argument("--million", action="store_true")
    parser.add_argument("--repeats", type=int, default=1, help="of truth on a million rows")
    options = parser.parse_args()
    vectors = np.load(options.vectors, mmap_mode="r")
    annmark.install(["faiss-ivf"], "venv")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "environments").symlink_to(cache_folder("environments"))
        bytecode = str(scratch / "bytecode")
        os.environ.update(
            ANNMARK_CACHE=name, PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=bytecode
        )
        subprocess.run([sys.executable, "-c", WARM_UP], check=True)
        (million if options.million else every_command)(vectors, options, scratch)


if __name__ == "__main__":
    main()
