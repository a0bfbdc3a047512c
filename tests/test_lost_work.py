"""Ways in which a harness loses work, repeats it, or leaves processes behind."""

import json
import signal
import subprocess
import sys
import time
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from making import brief_sweep, clustered, run_in, small_dataset, write_algorithm, write_hdf5

import annmark
from annmark.files import cache_folder
from annmark.isolation.containers import engine
from annmark.model import Answers, Build
from annmark.store.records import Store

SAVING = """
def save(self, folder):
    np.save(folder / "vectors.npy", self.vectors)
def load(self, folder, dimension):
    self.vectors = np.load(folder / "vectors.npy")
"""
MISHAP = """
def mishap(self, kind):
    print("last words", flush=True)
    if kind == "raise":
        raise ValueError("no such luck")
    if kind == "crash":
        os.kill(os.getpid(), 11)
    if kind in ("hog", "quick hog"):
        self.hoard = np.ones(200 << 20, np.uint8)
    if kind in ("hang", "hog"):
        import subprocess
        subprocess.run("sleep 600 &", shell=True, start_new_session=True)
        (self.workdir / "hanging").touch()
        time.sleep(600)
def build(self, vectors, kind="", **params):
    self.mishap(kind)
    super().build(vectors)
def search(self, query, k):
    if self.params.get("kind"):
        self.mishap(self.params["kind"])
    return super().search(query, k)
"""


@pytest.fixture
def dataset(tmp_path):
    write_algorithm(tmp_path / "catalog", "own", MISHAP)
    write_algorithm(tmp_path / "catalog", "saving", SAVING)
    return small_dataset(tmp_path, 100, 20)


def stored(folder, kind):
    return Store(folder / "results").all(kind)


def survivors(isolation):
    """The processes and containers of this cache's jobs."""
    jobs, found = str(cache_folder("jobs")), []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("PYTHONPATH", "").startswith(jobs):
                found.append(process)
    if isolation == "docker":
        containers = engine().containers.list(all=True, ignore_removed=True)
        found += [container for container in containers if jobs in str(container.attrs["Mounts"])]
    return found


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def assert_nothing_is_left(isolation):
    wait_until(lambda: not survivors(isolation), 10)
    assert not list(cache_folder("jobs").iterdir())


def arguments(folder, dataset, algorithms, isolation="venv"):
    config = {"datasets": [dataset], "algorithms": algorithms, "modes": ["serial"], "rounds": 1}
    (folder / "sweep.yml").write_text(json.dumps(config))
    return ["run", "sweep.yml", "--catalog", "catalog", "--isolation", isolation]


@contextmanager
def hanging_command(folder, dataset, builds, isolation="venv"):
    words = arguments(folder, dataset, {"own": {"build": builds}}, isolation)
    with subprocess.Popen(
        [sys.executable, "-m", "annmark", *words],
        cwd=folder,
        # A suite that was started in the background would hand down an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as host:
        try:
            wait_until(lambda: list(cache_folder("jobs").glob("*/work/adapter/hanging")))
            yield host
        finally:
            host.terminate()


@pytest.mark.parametrize("stage", ["build", "search"])
def test_failures_are_recorded_and_the_rest_runs(tmp_path, dataset, isolation, stage):
    grid = {"own": {stage: {"kind": ["raise", "crash", "hang", ""]}}}
    outcome = run_in(tmp_path, dataset, grid, isolation=isolation, timeout=2)
    (found,) = annmark.read_results(tmp_path / "results")
    assert [failure.status for failure in found.failures] == ["error", "crash", "timeout"]
    assert found.failures == outcome.failures
    assert all("last words" in failure.log for failure in found.failures)
    assert "no such luck" in found.failures[0].message
    assert [point.recall.value for point in found.points] == [1]
    assert_nothing_is_left(isolation)


@pytest.mark.parametrize("kind", ["hog", "quick hog"])
def test_out_of_memory_is_named_with_the_cap(tmp_path, dataset, isolation, kind):
    grid = {"own": {"build": {"kind": [kind, ""]}}}
    outcome = run_in(tmp_path, dataset, grid, isolation=isolation, memory="200MiB", timeout=60)
    (failure,) = outcome.failures
    assert failure.status == "out-of-memory"
    assert "200 MiB" in failure.message
    assert len(outcome.experiments[0].points) == 1
    assert_nothing_is_left(isolation)


def test_a_failure_sets_the_exit_code_of_its_own_call_only(tmp_path, dataset, cli):
    cli(*arguments(tmp_path, dataset, {"own": {"build": {"kind": "raise"}}}), code=1)
    outcome = run_in(tmp_path, dataset, ["saving"])
    assert not outcome.failures
    assert len(outcome.experiments[0].failures) == 1


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_nothing_behind(tmp_path, dataset, isolation, ending):
    with hanging_command(tmp_path, dataset, {"kind": ["", "hang"]}, isolation) as host:
        assert len(survivors(isolation)) >= 2
        host.send_signal(ending)
        assert host.wait(60) == 128 + ending
    assert_nothing_is_left(isolation)


def test_after_a_kill_orphans_are_reaped_and_three_of_six_run(tmp_path, dataset, isolation):
    builds = [{"number": [0, 1, 2]}, {"kind": "hang"}]
    with hanging_command(tmp_path, dataset, builds, isolation) as host:
        host.kill()
    states = [
        left.status if isolation == "docker" else left.status() for left in survivors(isolation)
    ]
    assert states.count("paused" if isolation == "docker" else psutil.STATUS_STOPPED) == 3
    grid = {"own": {"build": {"number": list(range(6))}}}
    outcome = run_in(tmp_path, dataset, grid, isolation=isolation)
    assert [build.recipe.params["number"] for build in stored(tmp_path, Build)] == list(range(6))
    assert len(outcome.experiments[0].points) == 6
    assert_nothing_is_left(isolation)


def test_a_rerun_does_only_what_is_missing(tmp_path, dataset):
    def run(*efforts):
        grids = {"saving": {"search": {"effort": list(efforts)}}, "own": None}
        return run_in(tmp_path, dataset, grids, modes=["serial", "batch"])

    first, again = run(1), run(1)
    assert first.changed and not again.changed
    assert again.experiments == first.experiments
    assert len(run(1, 2).experiments[0].points) == len(stored(tmp_path, Answers)) == 6
    assert len(stored(tmp_path, Build)) == 2  # the saved index was loaded
    assert not run(1, 2).changed


def test_a_curve_is_never_pieced_together_from_two_instances(tmp_path, dataset):
    run_in(tmp_path, dataset, {"own": {"search": {"effort": 1}}})
    outcome = run_in(tmp_path, dataset, {"own": {"search": {"effort": [1, 2]}}})
    _, rebuilt = stored(tmp_path, Build)
    assert [point.build for point in outcome.experiments[0].points] == [rebuilt] * 2


@pytest.mark.parametrize("method", ["build", "configure"])
def test_a_stored_failure_is_tried_again(tmp_path, dataset, method):
    methods = f"""
    def {method}(self, *vectors):
        os.stat({str(tmp_path / "mended")!r})
        super().{method}(*vectors)
    """
    write_algorithm(tmp_path / "catalog", "flaky", methods)
    assert len(run_in(tmp_path, dataset, ["flaky"]).failures) == 1
    (tmp_path / "mended").touch()
    (found,) = run_in(tmp_path, dataset, ["flaky"]).experiments
    assert (len(found.points), found.failures) == (1, [])


def test_torn_files_are_redone(tmp_path, dataset, private_cache):
    run_in(tmp_path, dataset, ["saving"])
    torn = [
        *tmp_path.glob("results/records/heats/*.json"),
        *tmp_path.glob("results/records/answers/*.npz"),
        *private_cache.glob("truth/*"),
    ]
    for path in torn:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    outcome = run_in(tmp_path, dataset, ["saving"])
    assert outcome.changed
    assert [point.recall.value for point in outcome.experiments[0].points] == [1]


def test_similar_parameters_have_distinct_keys(tmp_path, dataset):
    values = [1, -1, 1.0, True, "1", "x" * 5000, "x" * 5000 + "y"]
    grids = {"saving": {"search": {"p": values}}, "own": {"build": {"p": [1, -1]}}}
    points = run_in(tmp_path, dataset, grids).experiments[0].points
    found = [(point.answers.setting.search or point.build.recipe.params)["p"] for point in points]
    assert sorted(map(repr, found)) == sorted(map(repr, [*values, 1, -1]))


def test_changed_data_or_code_is_measured_anew(tmp_path, dataset):
    run_in(tmp_path, dataset, ["saving"])
    write_hdf5(tmp_path / "new.hdf5", clustered(100, seed=5), clustered(20, seed=1))
    (tmp_path / "new.hdf5").replace(dataset)
    (found,) = run_in(tmp_path, dataset, ["saving"]).experiments
    assert [point.recall.value for point in found.points] == [1]
    write_algorithm(tmp_path / "catalog", "saving", "def search(self, query, k): return []")
    (found,) = run_in(tmp_path, dataset, ["saving"]).experiments
    assert [point.recall.value for point in found.points] == [0]
    assert len(stored(tmp_path, Build)) == 3


def use_library(folder, version):
    """Pin a library that lends the host's numpy, so that no registry is needed."""
    wheel, about = folder / f"tiny-{version}-py3-none-any.whl", f"tiny-{version}.dist-info"
    with zipfile.ZipFile(wheel, "w") as file:
        file.writestr("tiny.pth", str(Path(np.__file__).parents[1]))
        file.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: tiny\nVersion: {version}")
        file.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        file.writestr(f"{about}/RECORD", "")
    manifest = "{metrics: [euclidean], environment: {library: tiny}}"
    write_algorithm(folder / "catalog", "tiny", manifest=manifest)
    (folder / "catalog" / "install").mkdir(exist_ok=True)
    (folder / "catalog" / "install" / "tiny.txt").write_text(f"--no-index\n{wheel}")
    return wheel


def test_a_changed_library_is_measured_anew(tmp_path, dataset, monkeypatch):
    monkeypatch.setenv("ANNMARK_CACHE", str(tmp_path / "cache"))
    for version in ("1", "2"):
        use_library(tmp_path, version)
        (point,) = run_in(tmp_path, dataset, ["tiny"]).experiments[0].points
        assert point.build.provenance.packages["tiny"] == version


def test_a_library_that_cannot_be_installed_is_named(tmp_path, dataset):
    use_library(tmp_path, "1").unlink()
    try:
        outcome = run_in(tmp_path, dataset, ["tiny", "own"])
    finally:
        for lock in cache_folder("environments").glob("tiny-*.lock"):
            lock.unlink()
    (failure,) = outcome.failures
    assert failure.status == "unavailable"
    assert "tiny could not be installed" in failure.message and "No such file" in failure.message
    assert [point.algorithm for point in outcome.experiments[0].points] == ["own"]
    assert not list(cache_folder("environments").glob("tiny-*"))


def test_each_dataset_has_its_own_grid(tmp_path, dataset):
    other = write_hdf5(tmp_path / "other.hdf5", clustered(200), clustered(20, seed=1))
    own_grid = {"name": other, "algorithms": {"own": {"search": {"p": [2, 3]}}}}
    sweep = brief_sweep(dataset, {"own": {"search": {"p": 1}}}).changed(
        datasets=[dataset, own_grid]
    )
    outcome = annmark.run(sweep, tmp_path / "results", catalogs=[tmp_path / "catalog"])
    assert {
        found.name: [point.answers.setting.search["p"] for point in found.points]
        for found in outcome.experiments
    } == {"small": [1], "other": [2, 3]}


def test_a_damaged_saved_index_is_built_again(tmp_path, dataset):
    run_in(tmp_path, dataset, {"saving": {"search": {"p": 1}}})
    (cache_folder("shelf") / stored(tmp_path, Build)[0].id / "vectors.npy").write_bytes(b"torn")
    outcome = run_in(tmp_path, dataset, {"saving": {"search": {"p": [1, 2]}}})
    assert not outcome.failures
    _, rebuilt = stored(tmp_path, Build)
    assert [point.build for point in outcome.experiments[0].points] == [rebuilt] * 2


def test_cached_files_with_other_values_are_made_again(tmp_path, dataset, monkeypatch):
    (cache := tmp_path / "cache").mkdir()
    (cache / "environments").symlink_to(cache_folder("environments"))
    monkeypatch.setenv("ANNMARK_CACHE", str(cache))
    run_in(tmp_path, dataset, {"saving": {"search": {"p": 1}}})
    kept = [*cache.glob("shelf/*/vectors*"), *cache.glob("truth/*")]
    assert len(kept) == 3  # the converted vectors, the index and the truth
    for path in kept:
        content = path.read_bytes()
        path.write_bytes(content[:256] + bytes(3000) + content[3256:])
    outcome = run_in(tmp_path, dataset, {"saving": {"search": {"p": [1, 2]}}})
    assert not outcome.failures
    assert [point.recall.value for point in outcome.experiments[0].points] == [1, 1]
