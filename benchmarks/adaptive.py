"""An adaptive sweep beside ann-benchmarks' default grids for hnswlib and faiss-ivf.

Usage: python benchmarks/adaptive.py DATASET.hdf5 CHECKOUT PYTHON
CHECKOUT is a clone of ann-benchmarks, and PYTHON an interpreter with its requirements, hnswlib and
faiss-cpu. Both tools search in serial mode from an empty folder. annmark also computes its truth.
The grid's best settings are then rebuilt, and timed with annmark's in alternating rounds.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py

import annmark
from annmark.data.opening import open_dataset
from annmark.files import cache_folder
from annmark.measure.workloads import Scored, make_workload
from annmark.metrics.fronts import fastest_at, reaches
from annmark.model import label

LEVELS = (0.9, 0.95, 0.99)
KNOWN_NAME = "sift-128-euclidean"  # it takes only registered names, and uses a file that is there
SETTINGS = {
    "hnswlib": lambda m, efc, ef: ({"M": m, "ef_construction": efc}, {"ef": ef}),
    "faiss-ivf": lambda nlist, nprobe: ({"nlist": nlist}, {"nprobe": nprobe}),
}


def seconds(command, folder):
    began = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - began


def run_grid(dataset, checkout, python, folder):
    shutil.copytree(checkout, folder, ignore=shutil.ignore_patterns(".git", "results", "data"))
    (folder / "data").mkdir()
    shutil.copy(dataset, folder / "data" / f"{KNOWN_NAME}.hdf5")
    # Its faiss wrapper returns padding as ids, which its runner refuses.
    wrapper = folder / "ann_benchmarks/algorithms/faiss/module.py"
    wrapper.write_text(wrapper.read_text().replace("return I[0]", "return I[0][I[0] >= 0]"))
    command = [python, "run.py", "--local", "--dataset", KNOWN_NAME, "--algorithm"]
    return sum(seconds([*command, name], folder) for name in SETTINGS)


def best_of_grid(folder, workload):
    """By its own timings, the two fastest settings of each algorithm at each level."""
    best = {}
    for name, parse in SETTINGS.items():
        found = []
        for path in folder.glob(f"results/*/10/{name}/*.hdf5"):
            with h5py.File(path) as file:
                recall = Scored.of(workload, file["neighbors"][:]).recalls().mean()
                numbers = map(int, re.findall(r"\d+", file.attrs["name"]))
                found.append((file.attrs["best_search_time"], recall, parse(*numbers)))
        print(f"{name}: {len(found)} settings in the grid")
        found.sort(key=lambda setting: setting[0])
        best[name] = [
            setting
            for level in LEVELS
            for setting in [s for _, recall, s in found if reaches(recall, level)][:2]
        ]
    return best


def retime(dataset, theirs, ours, results):
    """Our builds are reused from `results`, and theirs are made."""
    grids = {
        name: [annmark.Grid(*setting) for setting in theirs[name] + ours[name]] for name in SETTINGS
    }
    sweep = annmark.Sweep(
        [dataset], grids, modes=("serial",), isolation="venv", rounds=20, round_seconds=0.05
    )
    return annmark.run(sweep, results).experiments[0].points


def is_among(point, settings):
    return any(
        build.items() <= point.build.recipe.params.items()
        and search == point.answers.setting.search
        for build, search in settings.get(point.algorithm, ())
    )


def main(dataset, checkout, python):
    dataset = str(Path(dataset).resolve())
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        annmark.install(SETTINGS, "venv")
        (folder / "environments").symlink_to(cache_folder("environments"))
        os.environ["ANNMARK_CACHE"] = scratch
        command = [sys.executable, "-m", "annmark", "run", "--local", "--mode", "serial"]
        command += ["--dataset", dataset, *(f"--algorithm={name}" for name in SETTINGS)]
        our_seconds = seconds(command, folder)
        their_seconds = run_grid(dataset, checkout, python, folder / "peer")
        print(
            f"ann-benchmarks {their_seconds:.0f} s, annmark {our_seconds:.1f} s: "
            f"{their_seconds / our_seconds:.1f}x"
        )
        (experiment,) = annmark.read_results(folder / "results")
        ours = {
            name: [(p.build.recipe.params, p.answers.setting.search) for p in at.values() if p]
            for name, at in annmark.summarise(experiment).fastest["serial"].items()
        }
        theirs = best_of_grid(folder / "peer", make_workload(open_dataset(dataset), 10))
        points = retime(dataset, theirs, ours, folder / "results")
    for name in SETTINGS:
        for level in LEVELS:
            grid, adaptive = (
                fastest_at((p for p in points if is_among(p, {name: side[name]})), level)
                for side in (theirs, ours)
            )
            said = [
                f"{p.qps:,.0f} QPS ({label('', p.build.recipe.params, p.answers.setting.search)})"
                for p in (grid, adaptive)
            ]
            apart = "" if grid.heat.id == adaptive.heat.id else " (too far apart to share rounds)"
            print(f"{name} at {level}: {adaptive.qps / grid.qps:.0%}{apart}", *said, sep="\n    ")


if __name__ == "__main__":
    main(*sys.argv[1:])
