"""Kill the host or a worker at random moments, and check that a rerun leaves no trace of it.

Usage: python benchmarks/kills.py [--kills 100] [--seed 0] [--isolation venv|docker]

Each kill meets one command with an empty cache and no output yet. Every other one waits for a
draft file after its moment, since writes are too brief to be hit by chance. A command that ends
before its kill is started again. Commands are forked from this process, to spare their imports.
"""

import argparse
import importlib
import json
import multiprocessing
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import psutil

from annmark import cli
from annmark.digest import digest
from annmark.files import DRAFT, cache_folder
from annmark.isolation.containers import engine

COMMANDS = {
    "import": "import ../base.npy --queries ../queries.npy --metric l2 --output set.hdf5 --json",
    "truth": "truth ../base.npy ../queries.npy --metric l2 --output truth.npy",
    "run": "run ../sweep.yml --json",
    "audit": "audit ../base.npy ../log.jsonl --metric l2 --json",
}
TURNS = [("run", "host"), ("run", "worker"), ("import", "host"), ("audit", "host")]
TURNS += [("truth", "host")]
PRELOADED = [f"annmark.studies.{name}" for name in ("importing", "truth", "sweep", "audit")]
PRELOADED += ["annmark.report.outputs", "annmark.report.drawing"]
PATIENCE_SECONDS = 300


def write_inputs(folder, isolation):
    generator = np.random.default_rng(0)
    base, queries = (generator.normal(size=(n, 16)).astype(np.float32) for n in (2000, 50))
    np.save(folder / "base.npy", base)
    np.save(folder / "queries.npy", queries)
    with h5py.File(folder / "tiny.hdf5", "w") as file:
        file["train"], file["test"], file.attrs["distance"] = base, queries, "euclidean"
    with (folder / "log.jsonl").open("w") as log:
        for query in queries:
            ids = np.square(base - query)[:, :14].sum(axis=1).argsort()[:10]
            print(json.dumps({"vector": query.tolist(), "ids": ids.tolist()}), file=log)
    ivf = {"build": {"nlist": 16}, "search": {"nprobe": [1, 4]}}
    sweep = {"datasets": ["tiny.hdf5"], "algorithms": {"faiss-ivf": ivf, "exact": None}}
    brief = {"modes": ["serial"], "rounds": 3, "round_seconds": 0.002, "isolation": isolation}
    (folder / "sweep.yml").write_text(json.dumps(sweep | brief))


class Scene:
    """A command in a folder of its own, which also holds its cache."""

    def __init__(self, folder, name, isolation):
        self.folder, self.name, self.isolation = folder / "scene", name, isolation
        self.jobs = self.folder / "cache" / "jobs"
        shutil.rmtree(self.folder, ignore_errors=True)
        self.jobs.mkdir(parents=True)
        (self.jobs.parent / "environments").symlink_to(cache_folder("environments"))

    def start(self):
        host = multiprocessing.get_context("fork").Process(target=self._be_the_host)
        host.start()
        return host

    def _be_the_host(self):
        os.chdir(self.folder)
        os.environ["ANNMARK_CACHE"] = str(self.jobs.parent)
        for descriptor, name in ((1, "output"), (2, "errors")):
            os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), descriptor)
        sys.argv = ["annmark", *COMMANDS[self.name].split()]
        cli.main()

    def finish(self, host, *codes):
        host.join(PATIENCE_SECONDS)
        code, errors = host.exitcode, (self.folder / "errors").read_text()
        host.kill()
        return [] if code in codes else [f"exit code {code}: {errors[-600:]}"]

    def kill(self, host, victim, wait, at_a_draft):
        """Whether there was still something to kill."""
        host.join(wait)
        while host.is_alive():
            if victim == "host" and (not at_a_draft or self.drafts()):
                host.kill()
                host.join()
                return host.exitcode == -signal.SIGKILL
            if victim == "worker" and (workers := self.workers()):
                with suppress(psutil.Error, OSError):
                    random.choice(workers).kill()
                    return True
            time.sleep(0.0005)
        return False

    def workers(self):
        if self.isolation == "docker":
            every = engine.__wrapped__().containers.list(all=True, ignore_removed=True)
            return [each for each in every if str(self.jobs) in str(each.attrs["Mounts"])]
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("PYTHONPATH", "").startswith(f"{self.jobs}/"):
                    found.append(process)
        return found

    def files(self):
        return [Path(place, name) for place, _, names in os.walk(self.folder) for name in names]

    def drafts(self):
        return [path for path in self.files() if path.name.startswith(DRAFT)]

    def torn(self):
        finished = (path for path in self.files() if not path.name.startswith(DRAFT))
        kept = (path for path in finished if not path.is_relative_to(self.jobs))
        return [f"torn: {path}" for path in kept if not is_whole(path)]

    def leftovers(self):
        return [f"left: {it}" for it in [*self.drafts(), *self.jobs.iterdir(), *self.workers()]]

    def answer(self):
        """What must not depend on a kill."""
        if self.name == "truth":
            return digest(np.load(self.folder / "truth.npy"))
        if self.name == "import":
            with h5py.File(self.folder / "set.hdf5") as file:
                return digest(*(file[name][:] for name in ("train", "test", "neighbors")))
        if self.name == "audit":
            printed = json.loads((self.folder / "output").read_text())
            return printed["metrics"], len(printed["history"])
        from annmark import read_results

        (found,) = read_results(self.folder / "results")
        points = [(p.algorithm, str(p.answers.setting), p.recall.value) for p in found.points]
        return sorted(points), found.failures


def is_whole(path):
    try:
        if path.suffix == ".json":
            json.loads(path.read_bytes())
        elif path.suffix == ".npz":
            with np.load(path) as arrays:
                dict(arrays)
        elif path.suffix == ".npy":
            np.load(path)
        elif path.suffix == ".hdf5":
            h5py.File(path).close()
    except Exception:
        return False
    ending = {".html": b"</html>", ".png": b"IEND"}.get(path.suffix, b"")
    return ending in path.read_bytes()[-20:]


def undisturbed(folder, name, isolation):
    scene, began = Scene(folder, name, isolation), time.monotonic()
    if faults := scene.finish(scene.start(), 0):
        sys.exit(f"{name} fails with no kill: {faults[0]}")
    return time.monotonic() - began, scene.answer()


def kill_and_rerun(folder, name, victim, isolation, calm, at_a_draft):
    """The faults, and how many drafts the kill left for the rerun to clear."""
    seconds, expected = calm
    while True:
        scene = Scene(folder, name, isolation)
        host = scene.start()
        if scene.kill(host, victim, random.uniform(0, seconds), at_a_draft):
            break
        seconds *= 0.8
    faults = scene.finish(host, *([-signal.SIGKILL] if victim == "host" else [0, 1]))
    if victim == "worker" and "Traceback" in (errors := (scene.folder / "errors").read_text()):
        faults.append(f"the host crashed: {errors[-600:]}")
    faults, drafts = faults + scene.torn(), len(scene.drafts())
    if failed := scene.finish(scene.start(), 0):
        return faults + failed, drafts
    if (found := scene.answer()) != expected:
        faults.append(f"the answer is {found}, not {expected}")
    return faults + scene.torn() + scene.leftovers(), drafts


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--isolation", choices=["venv", "docker"], default="venv")
    options = parser.parse_args()
    random.seed(options.seed)
    for module in PRELOADED:
        importlib.import_module(module)
    calm, tally, began = {}, Counter(), time.monotonic()
    with tempfile.TemporaryDirectory(prefix="annmark-kills-") as scratch:
        folder = Path(scratch).resolve()
        write_inputs(folder, options.isolation)
        for number in range(options.kills):
            name, victim = TURNS[number % len(TURNS)]
            if name not in calm:
                calm[name] = undisturbed(folder, name, options.isolation)
            faults, drafts = kill_and_rerun(
                folder, name, victim, options.isolation, calm[name], number % 2 == 0
            )
            tally.update(faulty=bool(faults), drafts=bool(drafts))
            print(f"{number + 1:3} {victim} of {name}: {'; '.join(faults) or 'ok'}", flush=True)
    print(
        f"{options.kills} kills, {tally['drafts']} of them during a write, {tally['faulty']} with "
        f"a fault, in {time.monotonic() - began:.0f} s"
    )
    return bool(tally["faulty"])


if __name__ == "__main__":
    sys.exit(main())
