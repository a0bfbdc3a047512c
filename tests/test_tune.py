"""Tuning: its margin, its choices on adapters of known cost, and what it hands to the user."""

import json
import subprocess

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from making import brief_sweep, clustered, small_dataset, write_algorithm, write_hdf5

from annmark.catalog.algorithms import read_algorithm
from annmark.catalog.folders import Catalog
from annmark.catalog.parameters import Range, Space
from annmark.catalog.snippets import snippet
from annmark.data.opening import open_dataset
from annmark.isolation.choice import obstacle
from annmark.isolation.venvs import Venv
from annmark.measure.trial import Trial
from annmark.measure.workloads import Scored, make_workload
from annmark.model import Build, InputError, Setting
from annmark.store.records import Store
from annmark.studies.assignments import assign, open_bench
from annmark.studies.importing import import_dataset
from annmark.studies.margin import chain, first_that, passes, split
from annmark.studies.tune import tune

# It finds `effort` tenths of the neighbours, at a cost that is lowest for the width 4.
KNOWN = """
def build(self, vectors, width, cost, megabytes):
    super().build(vectors)
    self.cost = cost * (1 + 2 * abs(np.log2(width / 4)))
    self.ballast = np.ones(megabytes << 20, np.uint8)

def search(self, query, k):
    time.sleep(0.0001 * self.cost * self.params["effort"])
    return super().search(query, k)[: self.params["effort"]]
"""
MANIFEST = """
metrics: [euclidean]
build:
  width: {{default: {width}, low: 4, high: {width}}}
  cost: {cost}
  megabytes: {megabytes}
search:
  effort: {{default: 5, low: 1, high: {most}}}
"""
EFFORTS = Space({}, {"ef": Range(10, 200, 2)})
BRIEF = {"isolation": "venv", "rounds": 5, "round_seconds": 0.002}


def known(folder, name, width=4, cost=1, most=10, megabytes=0):
    manifest = MANIFEST.format(width=width, cost=cost, most=most, megabytes=megabytes)
    write_algorithm(folder / "catalog", name, KNOWN, manifest)
    return name


def tune_in(folder, dataset, algorithms, **goal):
    given = {"results": folder / "results", "catalogs": [folder / "catalog"]}
    return tune(dataset, algorithms=algorithms, **given | BRIEF | goal)


def built(folder):
    recipes = [build.recipe for build in Store(folder / "results" / "tune").all(Build)]
    return [(recipe.algorithm, recipe.corpus.rows, recipe.params["width"]) for recipe in recipes]


def bench_for(folder, dataset, algorithm, **changes):
    sweep = brief_sweep(dataset, [algorithm], **changes)
    (assignment,) = assign(sweep, Catalog())
    return assignment.cells[0], open_bench(assignment, sweep, Store(folder / "results"), Catalog())


@given(st.integers(4, 20_000), st.integers(0, 99))
def test_no_query_is_in_two_parts_and_no_part_is_empty(total, seed):
    parts = vars(split(total, 1000, seed)).values()
    rows = np.concatenate([*parts])
    assert all(map(len, parts))
    assert len(set(rows)) == len(rows) and rows.max() < total


@given(st.integers(1, 200), st.data())
def test_the_search_finds_the_first_place_that_holds(count, data):
    start, first = data.draw(st.integers(0, count - 1)), data.draw(st.integers(0, count))
    assert first_that(lambda place: range(count)[place] >= first, start, count) == first


@given(st.integers(1, 300), st.integers(2, 40))
def test_a_chain_spans_the_space_and_no_knob_falls_along_it(a, b):
    start = {"a": a, "b": b, "fixed": "x"}
    links = chain(start, Space(start, {"a": Range(1, 300, 2), "b": Range(2, 40, 2)}))
    assert start in links
    assert (links[0], links[-1]) == (start | {"a": 1, "b": 2}, start | {"a": 300, "b": 40})
    assert (np.diff([[link["a"], link["b"]] for link in links], axis=0) >= 0).all()


def test_the_margin_misses_at_most_16_times_in_200_splits(tmp_path):
    """Three real indexes, of which the one that passes with the least effort is picked."""
    demo, efforts = open_dataset("demo"), [link["ef"] for link in chain({"ef": 30}, EFFORTS)]
    dataset = write_hdf5(tmp_path / "cut.hdf5", demo.base[:2000], demo.base[-6000:], "cosine")
    cell, bench = bench_for(tmp_path, dataset, "hnswlib")
    with bench:
        builds = [{"M": 8, "ef_construction": 100, "seed": seed} for seed in range(3)]
        trials = [Trial(bench, cell.algorithm, bench.build(cell.algorithm, b)) for b in builds]
        known = {}

        def recalls(trial, link):
            if (trial, link) not in known:
                entry = trial.entry(bench.workload, Setting({"ef": efforts[link]}, "batch"))
                known[trial, link] = bench.store.arrays(entry.answers)["hits"].mean(axis=1)
            return known[trial, link]

        def misses(seed, enough):
            order = np.random.default_rng(seed).permutation(6000)
            own, fresh = order[:1000][split(1000, 1000, seed).settling], order[1000:]
            links = {
                t: first_that(lambda n, t=t: enough(recalls(t, n)[own]), 25, len(efforts))
                for t in trials
            }
            pick = min(links, key=lambda t: (links[t], -recalls(t, links[t])[own].mean()))
            return recalls(pick, links[pick])[fresh].mean() < 0.93

        def assured(shares):
            return passes(shares, 0.93, np.ones(len(shares)))

        with_margin = sum(misses(seed, assured) for seed in range(200))
        without = sum(misses(seed, lambda shares: shares.mean() >= 0.93) for seed in range(200))
    print(f"misses in 200: {with_margin} with the margin, {without} without")
    assert with_margin <= 16 < without


def test_the_slow_stay_on_the_sample_and_the_winner_gets_its_best_build(tmp_path):
    names = [known(tmp_path, "slow", cost=80), known(tmp_path, "quick", width=8, cost=2)]
    dataset = write_hdf5(tmp_path / "set.hdf5", clustered(16_000, 2), clustered(30, 2, seed=1))
    tuning = tune_in(tmp_path, dataset, names[::-1], recall=0.3)
    assert (tuning.best.algorithm, tuning.best.build["width"]) == ("quick", 4)
    assert [rows for name, rows, _ in built(tmp_path) if name == "slow"] == [2000]
    assert tuning.best.search["effort"] > 3  # the margin
    assert tuning.best.recall.value == pytest.approx(tuning.best.search["effort"] / 10)


def test_a_large_corpus_is_built_once_with_the_knobs_turned_on_a_sample(tmp_path, monkeypatch):
    monkeypatch.setattr("annmark.studies.tune.CHEAP_ROWS", 5000)
    dataset = write_hdf5(tmp_path / "set.hdf5", clustered(16_000, 2), clustered(30, 2, seed=1))
    tune_in(tmp_path, dataset, [known(tmp_path, "a", width=8, cost=2)], recall=0.3)
    assert built(tmp_path) == [("a", 2000, 8), ("a", 2000, 4), ("a", 16_000, 4)]


def test_limits_pass_over_the_fastest(tmp_path):
    names = [known(tmp_path, "fat", megabytes=80), known(tmp_path, "lean", cost=8)]
    dataset = small_dataset(tmp_path, 100, 30)
    free = tune_in(tmp_path, dataset, names, recall=0.3)
    assert free.best.algorithm == "fat"
    limited = tune_in(tmp_path, dataset, names, recall=0.3, max_memory="40MB")
    assert [(p.algorithm, p.misses) for p in limited.picks] == [("lean", []), ("fat", ["memory"])]
    hopeless = tune_in(tmp_path, dataset, ["fat"], recall=0.3, p99=0.01, max_build_time="0.001s")
    assert hopeless.best is None
    assert hopeless.picks[0].misses == ["build time", "p99"]


def test_a_throughput_gets_the_best_recall_that_holds_it(tmp_path):
    dataset, names = small_dataset(tmp_path, 100, 8), [known(tmp_path, "a", cost=50)]
    best = tune_in(tmp_path, dataset, names, qps=42).best
    assert 1 <= best.search["effort"] <= 4  # a fifth would sleep too long
    assert best.qps.value >= 42
    missed = tune_in(tmp_path, dataset, names, qps=500)
    assert (missed.best, missed.picks[0].search) == (None, {"effort": 1})


def test_an_unreachable_target_exits_1_with_the_closest(tmp_path, cli):
    names = [known(tmp_path, "worse", most=4), known(tmp_path, "better", most=6)]
    words = ["--dataset", small_dataset(tmp_path, 100, 30), "--catalog", "catalog"]
    words += ["--isolation", "venv", *(f"--algorithm={name}" for name in names)]
    answer = json.loads(cli("tune", *words, "--recall", 0.9, "--json", code=1).stdout)
    assert answer["best"] is None
    assert answer["closest"]["algorithm"] == "better"
    assert answer["closest"]["recall"] == pytest.approx(0.6)
    assert any("too few queries" in note for note in answer["notes"])


def test_no_index_is_needed_where_exact_search_is_fastest(tmp_path, cli):
    words = ["--dataset", small_dataset(tmp_path, 100, 12), "--catalog", "catalog", "--recall=90%"]
    words += ["--algorithm", "exact", "--algorithm", known(tmp_path, "slow", cost=15)]
    said = cli("tune", *words, "--isolation", "venv").stdout
    assert "No index is needed" in said
    assert "too few" not in said


def test_a_budget_cuts_a_build_short_and_says_so(tmp_path):
    write_algorithm(tmp_path / "catalog", "stuck", "def build(self, vectors): time.sleep(500)")
    tuning = tune_in(tmp_path, small_dataset(tmp_path), ["stuck"], recall=0.9, budget="1s")
    assert (tuning.best, tuning.failures) == (None, [])
    assert tuning.notes == ["the budget left untried: 1 build of stuck"]


def test_under_filters_the_config_runs_and_gives_the_same_recall(tmp_path, cli):
    np.save(tmp_path / "base.npy", clustered(16_000, 8))
    np.save(tmp_path / "queries.npy", clustered(300, 8, seed=1))
    (tmp_path / "rows.csv").write_text("side\n" + "0\n1\n" * 8000)
    given = {"queries": tmp_path / "queries.npy", "attributes": tmp_path / "rows.csv"}
    import_dataset(tmp_path / "base.npy", tmp_path / "set.hdf5", "euclidean", **given)
    asked = {"recall": 0.9, "where": "side = 1", "strategies": ["native", "post"]}
    tuning = tune(tmp_path / "set.hdf5", algorithms=["faiss-ivf"], **asked | BRIEF)
    (tmp_path / "best.yml").write_text(tuning.config_text)
    assert yaml.safe_load(tuning.config_text)["strategies"] == [tuning.best.strategy]
    cli("run", "best.yml", "--isolation", "venv", "--rounds", 3)
    store = Store(tmp_path / "results")
    (answers,) = store.valid_answers()
    hits = store.arrays(answers)["hits"]
    assert hits[tuning.queries["held_out"]].mean() == pytest.approx(tuning.best.recall.value)
    assert hits.mean() >= 0.9


def test_ndcg_within_a_share_of_exact_search_needs_less_than_full_recall(tmp_path):
    """Only the third nearest row is relevant, so three neighbours lose nothing and two lose all."""
    plain = small_dataset(tmp_path, 100, 40)
    names = [known(tmp_path, "a")]
    with pytest.raises(InputError, match="no relevance labels"):
        tune_in(tmp_path, plain, names, ndcg_within=0.01)
    dataset = open_dataset(plain)
    np.save(tmp_path / "base.npy", dataset.base)
    np.save(tmp_path / "queries.npy", dataset.queries)
    third = make_workload(dataset, 10).truth.ids[:, 2]
    (tmp_path / "qrels").write_text("".join(f"{q} 0 {row} 1\n" for q, row in enumerate(third)))
    given = {"queries": tmp_path / "queries.npy", "qrels": tmp_path / "qrels"}
    import_dataset(tmp_path / "base.npy", tmp_path / "set.hdf5", "euclidean", **given)
    tuning = tune_in(tmp_path, tmp_path / "set.hdf5", names, ndcg_within=0.01)
    assert tuning.best.search == {"effort": 3}
    assert tuning.best.metrics["ndcg@10"].value == tuning.exact["ndcg@10"].value == 0.5


SNIPPETS = [
    ("exact", "cosine"),
    ("hnswlib", "euclidean"),
    ("faiss-hnsw", "ip"),
    ("faiss-ivf", "hamming"),
    ("faiss-ivfpq", "cosine"),
    ("scann", "ip"),
    ("diskann", "cosine"),
    ("diskann-disk", "euclidean"),
]


@pytest.mark.parametrize(("name", "metric"), SNIPPETS)
def test_a_snippet_gets_the_same_recall_in_the_library_alone(tmp_path, name, metric):
    if reason := obstacle(read_algorithm(Catalog(), name), "venv"):
        pytest.skip(reason)
    vectors = np.random.default_rng(0).normal(size=(1100, 63 + (metric == "hamming")))
    vectors = vectors > 0 if metric == "hamming" else vectors.astype(np.float32)
    dataset = write_hdf5(tmp_path / "set.hdf5", vectors[:800], vectors[800:], metric)
    cell, bench = bench_for(tmp_path, dataset, name)
    workload, corpus = bench.workload, bench.workload.dataset.corpus
    params = cell.build_space(corpus).values
    (space,) = cell.search_spaces(corpus, params, 10)
    search = space.values | {knob: span.up(span.low) for knob, span in space.free.items()}
    builds = 14 if name == "scann" else 1  # it has no seed, and one build's recall is off by 0.015
    with bench:
        trials = (
            Trial(bench, cell.algorithm, bench.build(cell.algorithm, params)) for _ in range(builds)
        )
        entries = [trial.entry(workload, Setting(search, "serial")) for trial in trials]
    measured = np.mean([entry.recall.value for entry in entries])
    recall = np.mean([run_snippet(tmp_path, entry).recalls().mean() for entry in entries])
    assert name == "exact" or recall < 0.995  # or any effort would pass
    varies = "hnsw" in name or "ann" in name  # these build differently each time
    assert recall == pytest.approx(measured, abs=0.02 if varies else 0.001)


@pytest.mark.parametrize(
    ("name", "strategy"),
    [(name, "native") for name in ("hnswlib", "faiss-hnsw", "faiss-ivf", "faiss-ivfpq")]
    + [("faiss-ivf", "post"), ("exact", "scan")],
)
def test_a_snippet_applies_the_filters(tmp_path, name, strategy):
    vectors = np.random.default_rng(0).normal(size=(1100, 63)).astype(np.float32)
    np.save(tmp_path / "vectors.npy", vectors)
    (tmp_path / "groups.csv").write_text("g\n" + "".join(f"{n % 4}\n" for n in range(1100)))
    dataset, attributes = tmp_path / "set.hdf5", tmp_path / "groups.csv"
    import_dataset(tmp_path / "vectors.npy", dataset, "cosine", attributes=attributes)
    cell, bench = bench_for(
        tmp_path, str(dataset), name, where="g = query.g", strategies=[strategy]
    )
    workload = bench.workload
    params = cell.build_space(workload.dataset.corpus).values
    (space,) = cell.search_spaces(workload.dataset.corpus, params, 10)
    search = space.values | {knob: span.up(span.low) for knob, span in space.free.items()}
    with bench:
        trial = Trial(bench, cell.algorithm, bench.build(cell.algorithm, params))
        entry = trial.entry(workload, Setting(search, "serial"))
    groups = np.asarray(workload.dataset.table("attributes")["g"])
    allowed = [groups == own for own in workload.dataset.table("query_attributes")["g"].to_pylist()]
    found = run_snippet(tmp_path, entry, allowed=allowed)
    assert not found.faults.leaked
    assert found.recalls().mean() == pytest.approx(
        entry.recall.value, abs=0.03 * ("hnsw" in name) + 1e-9
    )


def run_snippet(folder, entry, **arrays):
    workload, trial = entry.workload, entry.trial
    np.savez(folder / "in.npz", base=workload.dataset.base, queries=workload.queries, **arrays)
    script = "import numpy\nglobals().update(numpy.load('in.npz'))\n"
    script += snippet(Catalog(), trial.build.recipe, entry.answers)
    script += "numpy.save('ids', [[*map(int, row), *[-1] * (10 - len(row))] for row in ids])"
    subprocess.run([Venv(trial.algorithm).python, "-c", script], cwd=folder, check=True)
    return Scored.of(workload, np.load(folder / "ids.npy"))


def test_a_snippet_is_no_part_of_the_adapter():
    assert [*read_algorithm(Catalog(), "hnswlib").sources] == ["adapter.py"]


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ({}, "exactly one"),
        ({"recall": 0.9, "qps": 5}, "exactly one"),
        ({"recall": 95}, "such as 0.95"),
        ({"qps": float("nan")}, "above 0"),
        ({"ndcg_within": 1}, "0.01 or 1%"),
        ({"recall": 0.9, "max_memory": "lots"}, "8GB"),
        ({"recall": 0.9, "max_build_time": "soon"}, "10m"),
        ({"recall": 0.9, "p99": 1, "mode": "batch"}, "serial"),
        ({"recall": 0.9, "queries": 3}, "too few queries"),
        ({"recall": 0.9, "algorithms": ["hnswlb"]}, "Did you mean hnswlib"),
    ],
)
def test_bad_input_is_named(goal, message):
    with pytest.raises(InputError, match=message):
        tune("demo", isolation="venv", **goal)
