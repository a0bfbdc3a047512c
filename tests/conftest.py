import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

import annmark
from annmark.catalog.algorithms import read_algorithm
from annmark.catalog.folders import Catalog
from annmark.files import cache_folder
from annmark.isolation.choice import obstacle
from annmark.isolation.containers import engine

ROOT = Path(__file__).parents[1]
TEST_BASE_IMAGE = "annmark-base"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """An empty cache, but for the user's installed environments, which take long to make."""
    folder = tmp_path_factory.mktemp("cache")
    (folder / "environments").symlink_to(cache_folder("environments"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANNMARK_CACHE", str(folder))
        yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(autouse=True)
def turn(request, tmp_path_factory):
    """Tests run two at a time, but for those marked `alone`."""
    alone = request.node.get_closest_marker("alone")
    folder = tmp_path_factory.getbasetemp().parent
    with (folder / "turn.lock").open("w") as lock:
        with FileLock(folder / "queue.lock"):  # or a test that waits to be alone would starve
            fcntl.flock(lock, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("ANNMARK_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("ANNMARK_TEST_DATA names no folder of real data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def docker_engine(tmp_path_factory):
    """An engine that holds every library's image."""
    with FileLock(tmp_path_factory.getbasetemp().parent / "images.lock"):
        return engine_with_images()


def engine_with_images():
    try:
        client = engine()
    except annmark.InputError as error:
        pytest.skip(str(error))
    missing = [
        found["name"]
        for found in annmark.inventory()["algorithms"]
        if "docker" not in found["installed"]
        and not obstacle(read_algorithm(Catalog(), found["name"]), "docker")
    ]
    if missing:
        if not client.images.list(TEST_BASE_IMAGE):
            pytest.skip("no images: run `annmark install --isolation docker`")
        assert not any(annmark.install(missing, "docker", base_image=TEST_BASE_IMAGE).values())
    return client


@pytest.fixture(scope="session", params=["venv", pytest.param("docker", marks=pytest.mark.docker)])
def isolation(request):
    if request.param == "docker":
        request.getfixturevalue("docker_engine")
    return request.param


@pytest.fixture
def cli(tmp_path):
    """Run the real command in the test's folder, and check its exit code."""

    def call(*arguments, code=0):
        command = [sys.executable, "-m", "annmark", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert done.returncode == code, done.stderr
        assert code != 2 or "Traceback" not in done.stderr
        return done

    return call
