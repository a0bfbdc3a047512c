"""Ways in which a harness comes to report a wrong speed or size.

Adapters sleep. A sleep is never shorter than asked, so only the other side needs a wide margin.
"""

import sys

import numpy as np
import pytest
from making import clustered, run_in, small_dataset, write_algorithm, write_hdf5

import annmark
from annmark.isolation.machine import usable_cpus

pytestmark = pytest.mark.alone

CORES = min(8, len(usable_cpus()))
MB = 1 << 20
SLEEPER = """
def search(self, query, k):
    time.sleep(self.params["ms"] / 1000)
    return super().search(query, self.params["right"])
"""


def points_of(folder, methods, dataset=None, search=None, **changes):
    write_algorithm(folder / "catalog", "own", methods)
    dataset = dataset or small_dataset(folder, 100, 20)
    outcome = run_in(folder, dataset, {"own": {"search": search}}, **changes)
    assert not outcome.failures
    return outcome.experiments[0].points


def test_throughput_is_not_the_inverse_of_latency(tmp_path):
    search, dataset = {"ms": 10, "right": 10}, small_dataset(tmp_path, 100, 24 * CORES)
    (point,) = points_of(tmp_path, SLEEPER, dataset, search, modes=["batch"], threads=CORES)
    median = point.timing.latency.p50
    assert 10 <= median < 19
    assert point.qps <= 100 * CORES
    assert 0.6 * CORES < point.timing.qps.high * median / 1000 < 1.4 * CORES


def test_percentiles_are_pooled_over_workers(tmp_path):
    methods = """
    def search(self, query, k):
        time.sleep(0.1 if query[0] > 50 else 0.001)
        return np.arange(k)
    """
    queries = clustered(100, seed=1)
    queries[[40, 70], 0] = 100
    dataset = write_hdf5(tmp_path / "data.hdf5", clustered(100), queries)
    (point,) = points_of(tmp_path, methods, dataset, modes=["batch"], threads=CORES)
    latency = point.timing.latency
    assert 1 <= latency.p50 <= latency.p95 < 50
    assert 100 <= latency.p99 < 300


@pytest.mark.parametrize("mode", ["serial", "batch"])
def test_cached_answers_are_flagged_and_not_timed(tmp_path, mode):
    methods = """
    cache = {}
    def search(self, query, k):
        if query.tobytes() not in self.cache:
            time.sleep(0.004)
            self.cache[query.tobytes()] = super().search(query, k)
        return self.cache[query.tobytes()]
    """
    (point,) = points_of(tmp_path, methods, modes=[mode], threads=CORES, rounds=2)
    assert "caches-answers" in point.timing.flags
    assert point.timing.qps.high <= 250 * (CORES if mode == "batch" else 1)
    assert point.recall.value == 1


def test_worse_answers_in_the_timed_passes_void_the_result(tmp_path):
    methods = """
    def search(self, query, k):
        scored = list(RESULTS.glob("records/answers/*.json"))
        return np.arange(k) if scored else super().search(query, k)
    """.replace("RESULTS", f"type(self.workdir)({str(tmp_path / 'results')!r})")
    write_algorithm(tmp_path / "catalog", "own", methods)
    outcome = run_in(tmp_path, small_dataset(tmp_path), ["own"])
    assert [failure.status for failure in outcome.failures] == ["inconsistent"]
    assert not outcome.experiments[0].points


@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
def test_peak_retained_and_mapped_memory_stand_apart(tmp_path):
    methods = """
    def build(self, vectors):
        super().build(vectors)
        self.kept, scratch = np.ones(50 << 20, np.uint8), np.ones(350 << 20, np.uint8)
        time.sleep(0.3)
        del scratch
        self.file = np.memmap(self.workdir / "file", np.uint8, "w+", shape=100 << 20)
        self.file[::4096] = 1
    """
    (point,) = points_of(tmp_path, methods)
    memory = point.build.memory
    assert memory.peak == pytest.approx(400 * MB, abs=10 * MB)
    assert memory.retained == pytest.approx(50 * MB, abs=10 * MB)
    assert memory.mapped == pytest.approx(100 * MB, abs=MB)
    assert point.build.seconds >= 0.3


@pytest.fixture(scope="module")
def summary_for(tmp_path_factory):
    """`rough` is fast at recall 0.6; `fine` is fast at 0.5, and gives 50 QPS at most at 1."""
    folder = tmp_path_factory.mktemp("levels")
    grids = {
        "rough": {"search": {"ms": 0, "right": 6}},
        "fine": {"search": [{"ms": 0, "right": 5}, {"ms": 20, "right": 10}]},
    }
    for name in grids:
        write_algorithm(folder / "catalog", name, SLEEPER)
    dataset = small_dataset(folder, 100, 10)

    def summary(**goals):
        outcome = run_in(folder, dataset, grids, modes=["batch"], threads=1, **goals)
        return annmark.summarise(*outcome.experiments)

    return summary


def test_a_level_that_is_not_reached_is_not_won(summary_for):
    summary = summary_for()
    assert summary.fastest["batch"]["rough"][0.9] is None
    winner = summary.winner("batch", 0.9)
    assert (winner.algorithm, winner.recall.value) == ("fine", 1)
    assert winner.qps <= 50


@pytest.mark.parametrize(("qps", "recall"), [(5, 1), (60, 0.5), (1e9, None)])
def test_the_operating_point_is_measured_on_enough_cores(summary_for, qps, recall):
    found = summary_for(target_qps=qps, target_vcpus=1).operating["fine"]
    assert (found.measured and found.measured.recall.value) == recall
    assert found.projection is None


def test_the_operating_point_is_projected_on_fewer(summary_for):
    summary = summary_for(target_qps=60, target_vcpus=32)
    found = summary.operating["fine"]
    assert found.measured.recall.value == found.projection.low.recall.value == 0.5
    assert found.projection.high.recall.value == 1
    assert np.allclose(found.projection.gain, (1, 32))
    assert any(note.startswith("Projection, not a measurement") for note in summary.notes)

    hopeless = summary_for(target_qps=1e11, target_vcpus=32).operating["fine"]
    assert hopeless.measured is hopeless.projection.low is hopeless.projection.high is None


@pytest.mark.skipif(CORES < 2, reason="a gain from more cores takes two")
def test_the_projection_rests_on_the_measured_gain(tmp_path):
    methods = """
    def search_batch(self, queries, k, threads):
        time.sleep(0.002 * len(queries))  # on any number of threads
        return [self.search(query, k) for query in queries]
    """
    points_of(tmp_path, methods, modes=["batch"], threads=2, target_qps=50)
    summary = annmark.summarise(*annmark.read_results(tmp_path / "results"))
    projection = summary.operating["own"].projection
    assert 0.5 < projection.speedup < 1.6
    assert projection.gain[0] < 3 < projection.gain[1] == 16


def test_the_command_labels_its_convention_and_an_unreached_target(tmp_path, cli):
    dataset = small_dataset(tmp_path, 100, 20)
    words = "--algorithm exact --isolation venv --batch --rounds 1 --convention ann-benchmarks"
    text = cli("run", "--dataset", dataset, "--target-qps", "1e11", *words.split()).stdout
    assert "ann-benchmarks" in text
    assert "not reached" in " ".join(text.split())


def test_a_timing_from_before_the_machine_slowed_does_not_lead_the_front(tmp_path):
    busy = f"os.path.exists({str(tmp_path / 'busy')!r})"
    write_algorithm(
        tmp_path / "catalog", "early", SLEEPER.replace("/ 1000", f"/ (250 if {busy} else 1000)")
    )
    slowing = f"def configure(self): open({str(tmp_path / 'busy')!r}, 'w')"
    write_algorithm(tmp_path / "catalog", "late", slowing)
    grids = {"early": {"search": {"ms": [2, 4], "right": 10}}, "late": {}}
    (experiment,) = run_in(tmp_path, small_dataset(tmp_path, 100, 10), grids).experiments
    best = annmark.summarise(experiment).fastest["serial"]["early"][0.9]
    assert (best.answers.setting.search["ms"], best.heat.purpose) == (2, "shared")
