"""Filtered truth beside faiss flat search with a selector per predicate, and tags at scale.

Usage:
  python benchmarks/filtered_truth.py speed METRIC BASE.npy [QUERIES.npy]
  python benchmarks/filtered_truth.py tags [--rows 10000000] [--queries 100000]

`speed` has 1,000 predicates that each match a random hundredth of the rows. annmark lists those
while timed; faiss gets ready-made bitmaps, float32 vectors, and the faster way to use threads.
`tags` makes up tags like those of big-ann's filter track and times the predicates alone.
"""

import argparse
import resource
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import faiss
import numpy as np
import pyarrow as pa
from truth import compare, for_faiss, load, seconds

from annmark.data.checks import checked_dataset
from annmark.data.matching import Matcher
from annmark.data.predicates import from_where
from annmark.exact import distances, nearest_among

TAGS = 200_000


def speed(options):
    base, queries = load(options)
    queries, rng = queries[: 10 * options.predicates], np.random.default_rng(0)
    lows = np.linspace(0, 0.99, options.predicates)[np.arange(len(queries)) % options.predicates]
    trees = [("and", (">=", "x", low), ("<", "x", low + 0.01)) for low in lows.tolist()]
    filters = Matcher(pa.table({"x": rng.random(len(base))})).filters("ranges", trees)
    of_query, rows_of = filters.of_query, filters.matches.rows
    peer_base, peer_queries, peer_metric = for_faiss(base, queries, options.metric)
    index = faiss.IndexFlat(base.shape[1], peer_metric)
    index.add(peer_base)
    bitmaps = []
    for predicate in range(len(filters.matches)):
        mask = np.zeros(len(base), bool)
        mask[rows_of(predicate)] = True
        bitmaps.append(np.packbits(mask, bitorder="little"))
    ids = np.empty((len(queries), options.k), np.int64)

    def theirs(pooled, count):
        def search(predicate):
            faiss.omp_set_num_threads(1 if pooled else options.threads)
            own = np.flatnonzero(of_query == predicate)
            selector = faiss.IDSelectorBitmap(bitmaps[predicate])
            parameters = faiss.SearchParameters(sel=selector)
            ids[own] = index.search(peer_queries[own], options.k, params=parameters)[1]

        with ThreadPoolExecutor(options.threads if pooled else 1) as pool:
            list(pool.map(search, range(min(count, len(bitmaps)))))

    question = (base, queries, options.metric, options.k, of_query, rows_of)
    ours = partial(nearest_among, *question, threads=options.threads)
    pooled = min((True, False), key=lambda pooled: seconds(partial(theirs, pooled, 20)))
    label = f"{base.shape} {base.dtype}, {len(queries)} queries, {len(bitmaps)} predicates"
    compare(label, ours, partial(theirs, pooled, len(bitmaps)), options.repeats)
    own, peer = ours().distances, np.sort(distances(base, queries, ids, options.metric))
    print(f"same distances: {(own == peer).mean():.4%}; faiss nearer: {(peer < own).sum()}")


def tags(options):
    rng = np.random.default_rng(0)

    def table(rows, each):
        drawn = np.concatenate(
            [TAGS ** rng.random(rows, np.float32) for _ in range(each)],
            dtype="i4",
            casting="unsafe",
        )
        return pa.table({"tags": pa.ListArray.from_arrays(np.arange(rows + 1) * each, drawn)})

    base, asked = table(options.rows, 10), table(options.queries, 2)
    vectors = np.ones((options.rows, 1), np.uint8)
    dataset = checked_dataset("tags", "tags", "euclidean", vectors, vectors[: len(asked)], None)
    dataset = replace(
        dataset, tables={"attributes": lambda: base, "query_attributes": lambda: asked}
    )
    made = []
    taken = seconds(lambda: made.append(from_where(dataset, "list_has_all(tags, query.tags)")))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{len(made[0].matches):,} distinct predicates over {len(base):,} rows", end=": ")
    print(f"{taken:.1f} s with their counts; peak memory {peak:.1f} GB")


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    modes = parser.add_subparsers(required=True)
    mode = modes.add_parser("speed")
    mode.set_defaults(action=speed)
    mode.add_argument("metric", choices=["euclidean", "cosine", "ip"])
    mode.add_argument("paths", nargs="+")
    mode.add_argument("--predicates", type=int, default=1000, help="with 10 queries each")
    mode.add_argument("-k", type=int, default=100)
    mode.add_argument("--threads", type=int, default=faiss.omp_get_max_threads())
    mode.add_argument("--repeats", type=int, default=3)
    mode = modes.add_parser("tags")
    mode.set_defaults(action=tags)
    mode.add_argument("--rows", type=int, default=10_000_000)
    mode.add_argument("--queries", type=int, default=100_000)
    options = parser.parse_args()
    options.action(options)


if __name__ == "__main__":
    main()
