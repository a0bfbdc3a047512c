"""`tune` beside an exhaustive grid over the same algorithms, under the same margin.

Usage: python benchmarks/tune.py FILE:METRIC... [--rows N] [--recall R] [--algorithm NAME...]
Each set is cut to a seeded sample. The grid holds every pair of build knobs from a quarter to four
times their defaults, and for each build every line of search settings, from the cheapest until it
passes. Both start from an empty cache that holds the truth. The grid's best is chosen among its
fastest in alternating rounds, and then timed against the pick in fresh ones, on held-out queries.
Exits 1 unless each pick has 95% of that QPS, in a tenth of the grid's time.
"""

import argparse
import itertools
import math
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import h5py
import numpy as np

import annmark
from annmark.catalog.folders import Catalog
from annmark.data.opening import open_dataset
from annmark.files import cache_folder
from annmark.measure.heat import Rounds, run_heat
from annmark.measure.trial import work_on
from annmark.measure.workloads import part
from annmark.model import Setting, label
from annmark.store.records import Store
from annmark.studies.assignments import assign, open_bench
from annmark.studies.target import Target
from annmark.studies.tune import tune

ALGORITHMS = ["hnswlib", "faiss-ivf", "faiss-ivfpq", "scann"]
QUERIES = 2000
EFFORT_STEP = 1.25
OTHER_VALUES = 5  # doublings of a second search knob
SHORTLIST = 12
ROUNDS = Rounds(count=30, seconds=0.03)


def cut(source, rows, folder):
    name, _, metric = source.rpartition(":")
    dataset, generator = open_dataset(name, metric), np.random.default_rng(0)
    with h5py.File(folder / "cut.hdf5", "w") as file:
        file.attrs["distance"] = metric
        for key, vectors, count in (
            ("train", dataset.base, rows),
            ("test", dataset.queries, QUERIES),
        ):
            file[key] = vectors[np.sort(generator.permutation(len(vectors))[:count])]
    return str(folder / "cut.hdf5")


def combinations(axes):
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def steps(span, factor):
    count = math.ceil(math.log(span.high / span.low, factor)) + 1
    return sorted({min(span.high, round(span.low * factor**n)) for n in range(count)})


def builds_of(cell, corpus):
    space = cell.build_space(corpus)
    axes = {
        name: sorted(
            {min(span.high, max(span.low, round(space.values[name] * 2**n))) for n in range(-2, 3)}
        )
        for name, span in space.free.items()
    }
    return [cell.build_space(corpus, turned).values for turned in combinations(axes)]


def passing(cell, queries, target, trial):
    recipe, found = trial.build.recipe, []
    (space,) = cell.search_spaces(recipe.corpus, recipe.params, queries.task.k)
    (effort, span), *others = space.free.items()
    for line in combinations({name: steps(own, 2)[:OTHER_VALUES] for name, own in others}):
        for value in steps(span, EFFORT_STEP):
            entry = trial.entry(queries, Setting(space.values | line | {effort: value}, "serial"))
            if entry and target.is_assured_by(entry):
                found.append(entry)
                break
    return found


def speeds(bench, entries):
    """A row of rounds for each entry, on indexes that were all loaded alike."""
    bench.pool.close()
    heat = run_heat(bench, list({e.answers.id: e for e in entries}.values()), "comparison", ROUNDS)
    rounds = {timing.answers: timing.rounds for timing in heat.timings}
    shared = sorted(set.intersection(*map(set, rounds.values())))
    return np.array([[rounds[entry.answers.id][n] for n in shared] for entry in entries])


def compare(dataset, algorithms, recall, folder):
    sweep, target = annmark.Sweep([dataset], algorithms, isolation="venv"), Target(recall)
    (assignment,) = assign(sweep, Catalog())
    began = time.perf_counter()
    tuning = tune(dataset, recall=recall, algorithms=algorithms, isolation="venv", results=folder)
    our_seconds, pick = time.perf_counter() - began, tuning.best
    workload, ours = assignment.workload, Store(folder / "tune")
    settling, held_out = (part(workload, tuning.queries[name]) for name in ("settling", "held_out"))

    began, found, builds = time.perf_counter(), [], 0
    with open_bench(assignment, sweep, Store(folder / "grid"), Catalog()) as bench:
        for cell in assignment.cells:
            for params in builds_of(cell, workload.dataset.corpus):
                work, builds = partial(passing, cell, settling, target), builds + 1
                found += work_on(bench, cell.algorithm, params, work) or []
        their_seconds, settings = time.perf_counter() - began, len(bench.store.valid_answers())
        fastest = sorted(found, key=lambda entry: -entry.qps)[:SHORTLIST]
        best = fastest[np.median(speeds(bench, fastest), axis=1).argmax()]

        bench.store = ours  # so that the pick is the very index that was tuned
        (algorithm,) = (each for each in assignment.algorithms if each.name == pick.algorithm)
        setting = Setting(pick.search, "serial")
        best = best.trial.entry(held_out, best.answers.setting)
        picked = work_on(bench, algorithm, pick.build, lambda trial: trial.entry(held_out, setting))
        rates = speeds(bench, [picked, best])
    ratio, share = float(np.median(rates[0] / rates[1])), our_seconds / their_seconds
    print(
        f"  {ratio:.1%} of the grid's best QPS in {share:.1%} of its time: {our_seconds:.1f} s, "
        f"against {their_seconds:.0f} s for {builds} builds and {settings:,} settings"
    )
    for name, entry, own in zip(("pick", "grid"), (picked, best), rates, strict=True):
        what = label(entry.trial.algorithm.name, entry.trial.build.recipe.params, entry.search)
        print(f"  {name}: {np.median(own):,.0f} QPS, recall {entry.recall.value:.4f}, {what}")
    return ratio >= 0.95 and share <= 0.1


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--rows", type=int, default=16_000)
    parser.add_argument("--recall", type=float, default=0.95)
    parser.add_argument("--algorithm", nargs="+", default=ALGORITHMS)
    given, environments, met = parser.parse_args(), cache_folder("environments"), []
    annmark.install(given.algorithm, "venv")
    for source in given.sets:
        print(source, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "environments").symlink_to(environments)
            os.environ["ANNMARK_CACHE"] = scratch
            dataset = cut(source, given.rows, folder)
            met.append(compare(dataset, given.algorithm, given.recall, folder))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
