"""Adaptive sweeps, on an adapter whose recall and cost are known functions of its knobs."""

import time

import pytest
from making import run_in, small_dataset, write_algorithm

import annmark
from annmark.model import Build
from annmark.store.records import Store

pytestmark = pytest.mark.alone

# It finds `effort` tenths of the neighbours, at a cost that is lowest for the width `best`.
KNOWN_COSTS = """
def build(self, vectors, width, best, build_seconds):
    super().build(vectors)
    time.sleep(build_seconds)
    self.cost = 1 + abs(np.log2(width / best))

def search(self, query, k):
    time.sleep(0.0002 * self.cost * self.params["effort"])
    return super().search(query, k)[: self.params["effort"]]
"""
MANIFEST = """
metrics: [euclidean]
build:
  width: {default: 16, low: 1, high: 256}
  best: 4
  build_seconds: 0
search:
  effort: {default: 5, low: 1, high: 10}
"""


def sweep_known(folder, algorithms, **changes):
    for name in algorithms:
        write_algorithm(folder / "catalog", name, KNOWN_COSTS, MANIFEST)
    return run_in(folder, small_dataset(folder, 100, 12), algorithms, levels=[0.7], **changes)


def widths_built(folder):
    return [build.recipe.params["width"] for build in Store(folder / "results").all(Build)]


def test_the_climb_finds_the_best_build_and_least_effort_and_a_rerun_adds_nothing(tmp_path):
    (experiment,) = sweep_known(tmp_path, ["known"]).experiments
    winner = annmark.summarise(experiment).winner("serial", 0.7)
    assert winner.build.recipe.params["width"] == 4
    assert winner.answers.setting.search == {"effort": 7}
    assert widths_built(tmp_path) == [16, 8, 4, 2]
    assert max(point.recall.value for point in experiment.points) == 1
    assert not sweep_known(tmp_path, ["known"]).changed


def test_a_dearer_build_is_tried_when_the_cheaper_one_loses(tmp_path):
    sweep_known(tmp_path, {"known": {"build": {"best": 32}}})
    assert widths_built(tmp_path) == [16, 8, 32, 64]


def test_an_explicit_grid_runs_as_written_whatever_the_budget(tmp_path):
    grid = {"build": {"width": [2, 64]}, "search": {"effort": [3, 9]}}
    (experiment,) = sweep_known(tmp_path, {"known": grid}, budget="0.001s").experiments
    assert sorted(
        (point.build.recipe.params["width"], point.answers.setting.search["effort"])
        for point in experiment.points
    ) == [(2, 3), (2, 9), (64, 3), (64, 9)]


def test_a_build_that_overruns_its_share_is_untried_and_the_next_algorithm_runs(tmp_path):
    algorithms = {"slow": {"build": {"build_seconds": 500}}, "quick": {"build": {"width": 4}}}
    began = time.monotonic()
    outcome = sweep_known(tmp_path, algorithms, budget="12s")
    assert time.monotonic() - began < 250  # the sleeping build was cut short
    (experiment,) = outcome.experiments
    assert not outcome.failures
    assert {point.algorithm for point in experiment.points} == {"quick"}
    assert any(
        "untried" in n and "slow width=16 best=4 build_seconds=500" in n
        for n in annmark.summarise(experiment).notes
    )


def test_on_a_budget_every_algorithm_gets_a_curve_before_any_gets_a_second_build(tmp_path):
    outcome = sweep_known(tmp_path, ["first", "second"], budget="10m")
    builds = Store(tmp_path / "results").all(Build)
    assert [build.recipe.algorithm for build in builds[:3]] == ["first", "second", "first"]
    assert not outcome.experiments[0].run.untried
