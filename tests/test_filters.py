"""Filters through the real worker: strategies, leaks, short answers and bands."""

import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import brief_sweep, clustered, run_in, write_algorithm

from annmark import (
    InputError,
    compare,
    export,
    import_dataset,
    read_results,
    run,
    summarise,
    write_report,
)
from annmark.metrics.leaks import Gate
from annmark.report.tables import tables
from annmark.worker import filtering
from annmark.worker.matches import Matches

ROWS, QUERIES = 2000, 40
BY_ROWS = "metrics: [euclidean]\nfilters: rows"
LIBRARIES = {
    "hnswlib": {"search": {"ef": 200, "overfetch": 40}},
    "faiss-hnsw": {"search": {"ef": 400, "overfetch": 40}},
    "faiss-ivf": {"build": {"nlist": 8}, "search": {"nprobe": 8, "overfetch": 40}},
    "faiss-ivfpq": {
        "build": {"nlist": 8, "dims_per_block": [2, 3]},
        "search": {"nprobe": 8, "k_factor": 5, "overfetch": 40},
    },
    "scann": {"build": {"num_leaves": 8}, "search": {"leaves": 8, "reorder": 800, "overfetch": 40}},
    "diskann": {"search": {"complexity": 200, "overfetch": 40}},
}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filters")
    for name, count, seed in [("base", ROWS, 0), ("queries", QUERIES, 1)]:
        np.save(folder / f"{name}.npy", clustered(count, seed=seed))
        columns = {"n": np.arange(count), "tenant": [f"t{row % 10}" for row in range(count)]}
        pq.write_table(pa.table(columns), folder / f"{name}.parquet")
    import_dataset(
        folder / "base.npy",
        folder / "set.hdf5",
        "euclidean",
        queries=folder / "queries.npy",
        attributes=folder / "base.parquet",
        query_attributes=folder / "queries.parquet",
    )
    return folder / "set.hdf5"


def points_of(outcome):
    assert not outcome.failures
    return {point.curve: point for point in outcome.experiments[0].points}


def test_every_library_filters_without_leaks(dataset, tmp_path, isolation):
    changes = {"where": "tenant = query.tenant", "modes": ["serial", "batch"]}
    outcome = run(brief_sweep(dataset, LIBRARIES, isolation=isolation, **changes), tmp_path)
    native = {f"{name} (native)" for name in LIBRARIES if name != "scann"}
    assert points_of(outcome).keys() == native | {f"{n} (post)" for n in LIBRARIES} | {
        "exact (scan)"
    }
    (experiment,) = outcome.experiments
    for point in experiment.points:
        assert point.answers.faults.leaked == 0, point.curve
        assert point.recall.value >= (1 if point.algorithm == "exact" else 0.9), point.curve
    rows = export([experiment], tmp_path / "all.json")
    assert [(r["algorithm"], r["strategy"]) for r in rows if r["status"] != "ok"] == [
        ("scann", "native")
    ]


def test_one_predicate_uses_the_batch_call_and_a_range_is_no_label(dataset, tmp_path):
    grids = {name: LIBRARIES[name] for name in ("faiss-ivf", "hnswlib", "diskann")}
    outcome = run_in(
        tmp_path, dataset, grids, where="n < 500", modes=["batch"], strategies=["native"]
    )
    points = points_of(outcome)
    assert points.keys() == {"faiss-ivf (native)", "hnswlib (native)"}
    assert "no-batch-call" not in points["faiss-ivf (native)"].timing.flags
    assert "no-batch-call" in points["hnswlib (native)"].timing.flags
    assert points["faiss-ivf (native)"].recall.value == 1
    assert any(
        "diskann (native) is unsupported" in n for n in summarise(outcome.experiments[0]).notes
    )


def test_ignoring_the_filter_scores_what_it_deserves(dataset, tmp_path):
    methods = """
    def restrict(self, rows): return None
    def search_within(self, query, k, restriction): return self.search(query, k)
    """
    write_algorithm(tmp_path / "catalog", "deaf", methods, BY_ROWS)
    outcome = run_in(tmp_path, dataset, ["deaf"], where="n < 200", strategies=["native"])
    base, queries = clustered(ROWS).astype(float), clustered(QUERIES, seed=1)
    returned = np.argsort(((base - queries[:, None]) ** 2).sum(axis=2), axis=1)[:, :10]
    point = points_of(outcome)["deaf (native)"]
    assert point.answers.faults.leaked == (returned >= 200).sum()
    assert point.recall.value == pytest.approx((returned < 200).mean())
    assert "LEAK: deaf (native)" in summarise(outcome.experiments[0]).alerts[0]


def test_few_matches_are_the_denominator_and_none_is_left_out(dataset, tmp_path):
    (tmp_path / "f.txt").write_text("n < 2\n" * 30 + "n < 0\n" * 10)
    grids = {"hnswlib": {"search": {"ef": 50, "overfetch": 200}}}
    outcome = run_in(tmp_path, dataset, grids, filters=str(tmp_path / "f.txt"))
    for point in points_of(outcome).values():
        assert (point.recall.value, point.answers.faults.missing) == (1, 0)
    task = outcome.experiments[0].run.task
    assert (task.queries, task.filters.unmatched_queries) == (30, 10)
    with pytest.raises(InputError, match="no row"):
        run_in(tmp_path, dataset, grids, where="n < 0")


def test_too_little_overfetch_gives_short_answers(dataset, tmp_path):
    write_algorithm(tmp_path / "catalog", "plain")
    grids = {"plain": {"search": {"overfetch": 1}}}
    point = points_of(run_in(tmp_path, dataset, grids, where="tenant = 't3'"))["plain (post)"]
    assert point.recall.value == pytest.approx(1 - point.answers.faults.missing / (10 * QUERIES))
    assert point.recall.value < 0.2


def test_bands_each_get_an_adaptive_front_and_a_shared_chart(dataset, tmp_path, cli):
    (tmp_path / "f.txt").write_text("n < 20\nn < 1000\n" * (QUERIES // 2))
    options = "--algorithm", "faiss-ivf", "--mode", "serial", "--rounds", 3, "--local", "--json"
    printed = json.loads(cli("run", "--dataset", dataset, "--filters", "f.txt", *options).stdout)
    bands = {e["filters"]["band"]: e["fastest"]["serial"] for e in printed["experiments"]}
    assert bands.keys() == {None, "0.3% to 3%", "30% or more"}
    for curves in bands.values():
        assert curves["exact (scan)"]["0.99"]["recall"] == 1
        assert curves["faiss-ivf (native)"]["0.95"] and curves["faiss-ivf (post)"]["0.95"]
    assert any(name.endswith("by-selectivity.png") for name in printed["files"])
    assert "rows that match (%)" in (tmp_path / "results" / "report.html").read_text()


def test_a_pass_is_split_where_its_filters_outgrow_memory(tmp_path):
    np.save(tmp_path / "counts.npy", np.full(4, 10))
    (tmp_path / "predicates.json").write_text("[0, 1, 2, 3]")
    strategy = filtering.Native(None, tmp_path, "labels", 80)
    strategy.room = 2 * strategy.sizes[0]
    parts = strategy.parts([0, 1, 0, 2, 3, 2, 0])
    assert list(parts) == [slice(0, 3), slice(3, 6), slice(6, 7)]


@given(st.lists(st.lists(st.sets(st.integers(0, 19)), min_size=1, max_size=3), min_size=1))
def test_the_gate_agrees_with_set_intersection(predicates):
    terms = [list(term) for predicate in predicates for term in predicate]
    edges = np.cumsum([0, *map(len, terms)])
    pool = np.array([row for term in terms for row in term], np.int32)
    matches = Matches(
        pool, np.column_stack([edges[:-1], edges[1:]]), np.cumsum([0, *map(len, predicates)])
    )
    which, rows = np.divmod(np.arange(20 * len(predicates)), 20)
    expected = [row in set.intersection(*predicates[p]) for p, row in zip(which, rows, strict=True)]
    assert Gate(matches).allows(which, rows).tolist() == expected


def test_a_sweep_leads_with_the_slice_that_its_mean_hides(dataset, tmp_path):
    methods = """
    def search(self, query, k):
        found = super().search(query, k)
        return found[found < 1000]
    """
    write_algorithm(tmp_path / "catalog", "unfair", methods)
    run_in(tmp_path, dataset, ["unfair"], slices=["n@1000"], levels=[0.3], modes=["batch"])
    summary = summarise(*read_results(tmp_path / "results"))
    assert "spreads by 1.000 over n" in summary.alerts[0]
    assert re.match(r"0.000 \(n.*\) to 1.000; mean", tables(summary)[0].rows[0][1])
    assert json.dumps(summary.to_json(), allow_nan=False)
    write_report(tmp_path / "results", tmp_path / "page.html")
    assert "spreads by 1.000" in (tmp_path / "page.html").read_text()


def test_a_flat_mean_hides_no_gain_and_loss_from_compare(dataset, tmp_path):
    methods = """
    def search(self, query, k):
        found = super().search(query, k)
        return found[(found < 1000) == self.params["low"]]
    """
    write_algorithm(tmp_path / "catalog", "half", methods)
    options = {"builds": 2, "rounds": 3, "isolation": "venv", "catalogs": [tmp_path / "catalog"]}
    for low in (0, 1):
        (tmp_path / f"{low}.yml").write_text(f"algorithms: {{half: {{search: {{low: {low}}}}}}}")
    found = compare(tmp_path / "0.yml", tmp_path / "1.yml", dataset, slices=["n@1000"], **options)
    (row,) = found.to_json()["levels"]
    assert abs(row["recall_difference"]["value"]) < 0.2
    (changes,) = row["slices"].values()
    assert [change["estimate"]["value"] for change in changes] == pytest.approx([1, -1])


def test_a_later_run_keeps_what_was_said_of_other_algorithms(dataset, tmp_path):
    write_algorithm(tmp_path / "catalog", "first", manifest="metrics: [l2]\ncaveat: it is remote")
    write_algorithm(tmp_path / "catalog", "second")
    for name in ("first", "second"):
        outcome = run_in(tmp_path, dataset, {name: {"search": {"overfetch": 9}}}, where="n < 900")
    run = outcome.experiments[0].run
    assert (run.caveats, set(run.unsupported)) == ({"first": "it is remote"}, {"first", "second"})
