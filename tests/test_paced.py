"""Open-loop load, and the operating point under a latency bound."""

import h5py
import pytest
from making import run_in, small_dataset, write_algorithm

import annmark

pytestmark = pytest.mark.alone

STALLS = """
def search(self, query, k):
    if query[0] == 1234 and self.params["stall"]:
        time.sleep(self.params["stall"])
    return super().search(query, k)[: self.params["found"]]
"""


def stalling_dataset(folder, queries):
    path = small_dataset(folder, 100, queries)
    with h5py.File(path, "r+") as file:
        file["test"][queries // 4, 0] = 1234
    write_algorithm(folder / "catalog", "stalls", STALLS)
    return path


def test_a_stall_delays_the_queries_that_queue_behind_it(tmp_path):
    dataset = stalling_dataset(tmp_path, 400)
    grid = {"stalls": {"search": {"stall": 1, "found": 10}}}
    outcome = run_in(tmp_path, dataset, grid, modes=["paced"], rates=[200], threads=1, rounds=1)
    (point,) = outcome.experiments[0].points
    assert 900 < point.timing.latency.p99 < 1900
    assert point.timing.latency.p95 > 700  # though only one query in 400 was itself slow


def test_a_rate_that_the_generator_cannot_offer_is_flagged(tmp_path):
    write_algorithm(tmp_path / "catalog", "instant", "def search(self, query, k): return (0,)")
    dataset = small_dataset(tmp_path)
    outcome = run_in(tmp_path, dataset, ["instant"], modes=["paced"], rates=[1e8], rounds=1)
    assert "generator-behind" in outcome.experiments[0].points[0].timing.flags


def test_the_operating_point_gives_up_recall_to_hold_a_p99(tmp_path):
    dataset = stalling_dataset(tmp_path, 100)
    grid = {"stalls": {"search": [{"stall": 0.25, "found": 10}, {"stall": 0, "found": 8}]}}
    goals = {"modes": ["batch"], "target_qps": 200, "target_vcpus": 1, "rounds": 1}

    def recall(**bound):
        (experiment,) = run_in(tmp_path, dataset, grid, **goals, **bound).experiments
        return round(annmark.summarise(experiment).operating["stalls"].measured.recall.value, 6)

    assert recall() == 1
    assert recall(p99=150) == 0.8
