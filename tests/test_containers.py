"""The limits that a container promises, seen from inside it."""

import json
import os
import time

import psutil
import pytest
from making import brief_sweep, run_in, small_dataset, write_algorithm

import annmark
from annmark.catalog.algorithms import read_algorithm
from annmark.catalog.folders import Catalog
from annmark.isolation import choice
from annmark.isolation.containers import OWNER_LABEL
from annmark.isolation.images import BASE_LABEL, Image
from annmark.isolation.machine import blas_variables, usable_cpus
from annmark.isolation.worker import Worker
from annmark.owners import this_owner
from annmark.studies.inventory import dockerfile

LOOKS_AROUND = """
def build(self, vectors):
    import json, socket
    os.sched_setaffinity(0, range(os.cpu_count()))
    raise RuntimeError(json.dumps({
        "cpus": sorted(os.sched_getaffinity(0)),
        "user": os.getuid(),
        "interfaces": [name for _, name in socket.if_nameindex()],
        "engine": os.path.exists("/var/run/docker.sock"),
        "writable": [
            str(folder)
            for folder in ("/", "/tmp", "/opt/annmark", os.path.dirname(__file__), self.workdir)
            if os.access(folder, os.W_OK)
        ],
    }))
"""

TICKS = """
def __init__(self, metric, threads, workdir):
    if not os.fork():
        os.setsid()
        while True:
            with open(workdir / "ticks", "a") as file:
                file.write(".")
            time.sleep(0.005)
"""


@pytest.mark.docker
def test_a_container_has_its_cpu_set_no_network_and_one_writable_folder(docker_engine, tmp_path):
    write_algorithm(tmp_path, "looks", LOOKS_AROUND)
    sweep = brief_sweep(small_dataset(tmp_path), ["looks"], isolation="docker", threads=1)
    (failure,) = annmark.run(sweep, tmp_path / "results", catalogs=[tmp_path]).failures
    seen = json.loads(failure.message[failure.message.index("{") :])
    (writable,) = seen.pop("writable")
    assert writable.endswith("/work/adapter")
    assert "lo" in seen["interfaces"]
    assert not any(name.startswith("e") for name in seen.pop("interfaces"))
    assert seen == {"cpus": usable_cpus()[-1:], "user": os.getuid(), "engine": False}
    mine = {"label": f"{OWNER_LABEL}={this_owner()}"}
    assert not docker_engine.containers.list(all=True, filters=mine)


@pytest.mark.docker
def test_a_result_names_its_image_and_limits(docker_engine, tmp_path):
    sweep = brief_sweep(small_dataset(tmp_path), ["exact"], isolation="auto", memory="1GB")
    (experiment,) = annmark.run(sweep, tmp_path / "results").experiments
    provenance = experiment.points[0].build.provenance
    assert provenance.image.startswith("annmark-numpy:")
    assert provenance.limits["memory"] == f"{2**30} bytes"
    assert provenance.limits["network"] == "none"


def test_faiss_gets_the_blas_kernels_of_the_host(isolation, tmp_path):
    if not blas_variables():
        pytest.skip("numpy's BLAS here is no OpenBLAS for AVX2 or later")
    methods = """
    def build(self, vectors):
        import faiss, threadpoolctl
        found = {library.get("architecture") for library in threadpoolctl.threadpool_info()}
        raise RuntimeError(found - {None})
    """
    manifest = "{metrics: [euclidean], environment: {library: faiss}}"
    write_algorithm(tmp_path / "catalog", "tells", methods, manifest)
    (failure,) = run_in(tmp_path, small_dataset(tmp_path), ["tells"], isolation=isolation).failures
    assert failure.message.endswith(str({*blas_variables().values()}))


@pytest.mark.docker
def test_an_image_built_again_from_the_same_pins_keeps_its_identity(docker_engine):
    image = Image(read_algorithm(Catalog(), "exact"))
    first = docker_engine.images.get(image.tag)
    image.tag = f"annmark-test:{os.getpid()}"
    identities = []
    for change in ("LABEL built=today", "LABEL built=later", f"LABEL {BASE_LABEL}=other"):
        container = docker_engine.containers.create(first.id, "true")
        copy = container.commit(*image.tag.split(":"), changes=change)
        container.remove()
        identities.append((copy.id, image.identity))
        docker_engine.images.remove(image.tag)
    ids, (one, again, on_another_base) = zip(*identities, strict=True)
    assert len(set(ids)) == 3
    assert one == again != on_another_base


def test_pausing_and_closing_reach_a_daemon(isolation, tmp_path):
    write_algorithm(tmp_path, "ticks", TICKS)
    catalog = Catalog([tmp_path])
    algorithm = read_algorithm(catalog, "ticks")
    sandbox = choice.prepare([algorithm], isolation, dockerfile(catalog))["ticks"]
    worker = Worker(sandbox, algorithm.sources, (), tuple(usable_cpus()), None)

    def ticks():
        path = worker.job.folder / "work" / "adapter" / "ticks"
        time.sleep(0.2)
        before = path.stat().st_size
        time.sleep(0.4)
        return path.stat().st_size - before

    try:
        worker.ask("start", 60, metric="euclidean", cpus=usable_cpus(), seed=0)
        assert ticks()
        worker.process.pause()
        assert not ticks()
        worker.process.resume()
        assert ticks()
    finally:
        worker.close()
    commands = [" ".join(p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"])]
    assert not any(worker.job.folder.name in command for command in commands)


def test_without_an_engine_auto_takes_environments_and_docker_is_refused(
    cli, tmp_path, monkeypatch
):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    arguments = ("run", "--dataset", small_dataset(tmp_path), "--algorithm", "exact", "--runs", 1)
    assert "annmark install --isolation docker" in cli(*arguments).stderr
    assert "--isolation venv" in cli(*arguments, "--isolation", "docker", code=2).stderr
