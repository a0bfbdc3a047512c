"""Exact search beside `faiss.knn`, and how it scales.

Usage:
  python benchmarks/truth.py speed METRIC BASE.npy [QUERIES.npy]   (without: held out of the base)
  python benchmarks/truth.py scale SCRATCH_FOLDER                  (writes and removes 3.8 GB)

faiss is given float32 vectors, already normalised for cosine; annmark gets the file as it is,
or with --float32 in that type. faiss's OpenBLAS is old and takes slow kernels on a CPU that it does
not know, which would flatter annmark. On one with AVX-512, set OPENBLAS_CORETYPE=SkylakeX.
"""

import argparse
import statistics
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import faiss
import numpy as np
import psutil
from threadpoolctl import ThreadpoolController

from annmark.exact import distances, nearest, planning

K = 100
# Queries and rows in a BLAS block; faiss's own choice is first.
FAISS_BLOCKS = [(4096, 1024), (512, 1024), (1024, 4096), (256, 16384)]


def seconds(action):
    time.sleep(0.2)  # until the other side's threads have stopped spinning
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def load(options):
    base = np.load(options.paths[0])
    if len(options.paths) > 1:
        return base, np.load(options.paths[1])
    order = np.random.default_rng(0).permutation(len(base))
    return base[np.sort(order[10_000:])], base[order[:10_000]]


def for_faiss(base, queries, metric):
    base, queries = base.astype(np.float32), queries.astype(np.float32)
    if metric == "cosine":
        faiss.normalize_L2(base)
        faiss.normalize_L2(queries)
    return base, queries, faiss.METRIC_L2 if metric == "euclidean" else faiss.METRIC_INNER_PRODUCT


def faiss_knn(base, queries, metric, blocks):
    faiss.cvar.distance_compute_blas_threshold = 0  # by default few queries do without BLAS
    faiss.cvar.distance_compute_blas_query_bs = blocks[0]
    faiss.cvar.distance_compute_blas_database_bs = blocks[1]
    return faiss.knn(queries, base, K, metric)[1]


def compare(label, ours, theirs, repeats):
    times = [(seconds(ours), seconds(theirs)) for _ in range(repeats)]
    ratios = [peer / own for own, peer in times]
    own, peer = map(statistics.median, zip(*times, strict=True))
    print(
        f"{label}: annmark {own:.3f} s, faiss {peer:.3f} s, "
        f"{peer / own:.2f}x ({min(ratios):.2f} to {max(ratios):.2f})",
        flush=True,
    )


def speed(options):
    for blas in ThreadpoolController().select(user_api="blas").info():
        print(f"{Path(blas['filepath']).parent.name}: {blas.get('architecture')} kernels")
    base, queries = load(options)
    if options.float32:
        base, queries = base.astype(np.float32), queries.astype(np.float32)
    peer_base, peer_queries, peer_metric = for_faiss(base, queries, options.metric)
    for count in options.queries:
        trial = partial(faiss_knn, peer_base[:30_000], peer_queries[:count][:2048], peer_metric)
        blocks = min(FAISS_BLOCKS, key=lambda b: min(seconds(partial(trial, b)) for _ in range(2)))
        compare(
            f"{base.shape} {base.dtype}, {count} queries, faiss blocks {blocks}",
            partial(nearest, base, queries[:count], options.metric, K, threads=options.threads),
            partial(faiss_knn, peer_base, peer_queries[:count], peer_metric, blocks),
            options.repeats if count > 1000 else 9,
        )
    ours = nearest(base, queries[:300], options.metric, K).distances
    ids = faiss_knn(peer_base, peer_queries[:300], peer_metric, FAISS_BLOCKS[0])
    theirs = np.sort(distances(base, queries[:300], ids, options.metric))
    print(f"same distances: {(ours == theirs).mean():.4%}; faiss nearer: {(theirs < ours).sum()}")


def scale(options):
    """Time and private memory (resident, less mapped files) over a mapped 10M x 96 file."""
    rng, peak, done = np.random.default_rng(0), [0], threading.Event()
    spectrum = np.arange(1, 97, dtype=np.float32) ** -0.5

    def watch():
        while not done.wait(0.02):
            memory = psutil.Process().memory_info()
            peak[0] = max(peak[0], memory.rss - memory.shared)

    with tempfile.TemporaryDirectory(dir=options.paths[0]) as folder:
        path = Path(folder, "base")
        with path.open("wb") as file:
            for _ in range(100):
                (rng.standard_normal((100_000, 96), np.float32) * spectrum).tofile(file)
        base = np.memmap(path, np.float32, "r").reshape(-1, 96)
        queries = rng.standard_normal((options.queries[0], 96), np.float32) * spectrum
        search = partial(nearest, queries=queries, metric="euclidean", k=K, threads=options.threads)
        planning.byte_price()  # loads onnxruntime, which would flatter the ratio
        planning.byte_price.cache_clear()
        threading.Thread(target=watch, daemon=True).start()
        small, large = (seconds(partial(search, base[:rows])) for rows in (10**6, 10**7))
        done.set()
    print(f"{len(queries)} queries: 1M rows {small:.1f} s, 10M rows {large:.1f} s", end=", ")
    print(f"{large / small:.1f}x; private memory {peak[0] / 1e9:.2f} GB")


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    modes = parser.add_subparsers(required=True)
    for action in (speed, scale):
        mode = modes.add_parser(action.__name__)
        mode.set_defaults(action=action)
        if action is not scale:
            mode.add_argument("metric", choices=["euclidean", "cosine", "ip"])
        mode.add_argument("paths", nargs="+")
        mode.add_argument("--queries", type=int, nargs="+", default=[10_000, 100])
        mode.add_argument("--threads", type=int, default=faiss.omp_get_max_threads())
        mode.add_argument("--repeats", type=int, default=3)
        mode.add_argument("--float32", action="store_true")
        mode.add_argument("--no-int8", action="store_true", help="as on a CPU where it is slow")
    options = parser.parse_args()
    faiss.omp_set_num_threads(options.threads)
    if options.no_int8:
        planning.byte_price = planning.cache(lambda: float("inf"))
    options.action(options)


if __name__ == "__main__":
    main()
