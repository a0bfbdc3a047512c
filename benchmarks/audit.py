"""The cost of an audit and of scoring, and how often their statistics err.

Usage:
  python benchmarks/audit.py speed BASE.npy QUERIES.npy   (Euclidean; such as 1M x 128)
  python benchmarks/audit.py alarms
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from annmark.data.checks import checked_dataset
from annmark.data.slicing import make_slicing
from annmark.exact import nearest
from annmark.measure.workloads import Scored, make_workload
from annmark.metrics.costs import break_down_cost
from annmark.metrics.decay import diagnose, diagnose_ageing
from annmark.metrics.objective import alpha_for, judge
from annmark.metrics.slices import Groups, break_down, break_down_change
from annmark.studies.score import summarise

K, SAMPLE, LOGGED, NIGHTS, QUERIES = 10, 500, 10_000, 30, 1000
TENANTS = (0.5, 0.28, 0.2, 0.02)
TODAY, DAY = np.datetime64("2025-01-01", "s"), 86_400
# A process that loads the libraries and makes the pass. Less a warm pass, that is the start-up.
COLD_PASS = f"""
import sys, numpy, scipy.special, annmark.cli, annmark.studies.audit, annmark.exact
base, queries = (numpy.load(path, mmap_mode="r") for path in sys.argv[1:])
annmark.exact.nearest(base, queries[:{SAMPLE}], "euclidean", {K})
"""


def seconds(action, repeats):
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def command(*words):
    arguments = [sys.executable, *map(str, words)]
    return partial(subprocess.run, arguments, check=True, capture_output=True)


def speed(options):
    base, rng = np.load(options.base, mmap_mode="r"), np.random.default_rng(0)
    queries = np.load(options.queries)[:LOGGED]
    documents = pa.table(
        {
            "id": rng.permutation(len(base)) + 10**9,
            "added": TODAY - rng.integers(365 * DAY, size=len(base)),
        }
    )
    dataset = checked_dataset("base", "base", "euclidean", base, queries)
    workload = make_workload(replace(dataset, tables={"attributes": lambda: documents}), K)
    answers = workload.truth.ids[:, 1 : K + 1]
    for words in ([], ["age"]):
        took = seconds(
            lambda words=words: summarise(
                Scored.of(workload, answers), make_slicing(workload, words)
            ),
            options.repeats,
        )
        print(f"scoring {len(answers):,} x {K} with intervals, slices {words}: {took:.3f} s")

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        log = {
            "vector": list(queries),
            "ids": list(documents["id"].to_numpy()[answers]),
            "time": TODAY - rng.integers(DAY, size=len(queries)),
            "tenant": rng.integers(5, size=len(queries)),
        }
        pq.write_table(pa.table(log), folder / "log.parquet")
        pq.write_table(documents, folder / "documents.parquet")
        audit = command(
            *("-m", "annmark", "audit", options.base, folder / "log.parquet", "--metric", "l2"),
            *("--attributes", folder / "documents.parquet", "--history", folder / "audits"),
            *("--slice", "age", "--slice", "tenant", "--sample", SAMPLE),
        )
        exact = seconds(partial(nearest, base, queries[:SAMPLE], "euclidean", K), options.repeats)
        cold = command("-c", COLD_PASS, options.base, options.queries)
        start = seconds(cold, options.repeats) - exact
        whole = seconds(audit, options.repeats)
    print(
        f"audit of {SAMPLE} queries over {base.shape} {base.dtype}: {whole:.2f} s; exact pass "
        f"{exact:.2f} s, start-up {start:.2f} s; {whole / (exact + start):.2f}x their sum, and "
        f"{(whole - start) / exact:.2f}x the pass once started"
    )


def night(rng, number, recall):
    """Each query has its own difficulty; one tenant and one age are rare."""
    tenant = rng.choice(4, SAMPLE, p=TENANTS)
    age = rng.binomial(2, rng.beta(0.3, 2, (SAMPLE, 1)), (SAMPLE, K))
    mean = np.broadcast_to(recall(number, tenant), SAMPLE)
    hits = rng.random((SAMPLE, K)) < rng.beta(3 * mean, 3 * (1 - mean))[:, None]
    groups = [Groups.of("tenant", "abcd", tenant), Groups.of("age", "xyz", age)]
    return break_down(hits, groups, alpha=alpha_for(number + 1))


def latencies(rng):
    """Widely spread, with one in a hundred stalled."""
    costs = rng.lognormal(0, 0.8, SAMPLE) * np.where(rng.random(SAMPLE) < 0.01, 30, 1)
    return break_down_cost(costs, [Groups.of("tenant", "abcd", rng.choice(4, SAMPLE, p=TENANTS))])


def churn_alarms(rng, steps, luck):
    """On an index as good as a fresh one. A build's `luck` in recall falls on all queries alike."""
    ease = rng.beta(6, 1.5, (QUERIES, 1))
    groups = [Groups.of("tenant", "abcd", rng.choice(4, QUERIES, p=TENANTS))]
    aged, *fresh = (rng.random((QUERIES, K)) < ease + own for own in rng.normal(0, luck, steps + 1))
    recalls = [break_down_change(aged, rebuilt, groups) for rebuilt in [aged, *fresh]]
    ratios = (rng.lognormal(rng.normal(0, 0.1), 0.2, QUERIES) for _ in recalls)
    return bool(diagnose_ageing(recalls, [break_down_cost(own, groups) for own in ratios]))


def alarms(options):
    rng = np.random.default_rng(0)

    def history(recall):
        return [night(rng, number, recall) for number in range(NIGHTS)]

    for level in (0.88, 0.9, 0.999):
        counts = Counter()
        for _ in range(options.runs):
            nights = history(lambda *_, level=level: level)
            missed = [bool(judge(one, 0.9).below) for one in nights]
            counts["decay on any night"] += any(diagnose(nights[: n + 1]) for n in range(NIGHTS))
            counts["objective missed on the last"] += missed[-1]
            counts["on any"] += any(missed)
        print(f"steady at {level}, objective 0.9, of {options.runs} histories: {dict(counts)}")
    steady = ([latencies(rng) for _ in range(NIGHTS)] for _ in range(options.runs))
    count = sum(any(diagnose([], own[: n + 1]) for n in range(NIGHTS)) for own in steady)
    print(f"steady latencies: decay on any night in {count}")
    for steps, luck in product((2, 10), (0.005, 0.01)):
        count = sum(churn_alarms(rng, steps, luck) for _ in range(options.runs))
        print(f"churn without decay, {steps} steps, builds varying by {luck}: decay in {count}")
    planted = {
        "gradual, 0.95 to 0.88": lambda number, _: 0.95 - 0.07 * number / (NIGHTS - 1),
        "step of 0.2 in tenant c": lambda number, t: 0.95 - 0.2 * (number >= 18) * (t == 2),
    }
    for name, recall in planted.items():
        found = (diagnose(history(recall)) for _ in range(options.runs))
        print(name, dict(Counter((d[0].shape, d[0].slices) if d else None for d in found)))


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    modes = parser.add_subparsers(required=True)
    timed, simulated = modes.add_parser("speed"), modes.add_parser("alarms")
    timed.add_argument("base")
    timed.add_argument("queries")
    timed.add_argument("--repeats", type=int, default=5)
    timed.set_defaults(action=speed)
    simulated.add_argument("--runs", type=int, default=200)
    simulated.set_defaults(action=alarms)
    options = parser.parse_args()
    options.action(options)


if __name__ == "__main__":
    main()
