"""The time that `annmark report` takes for many points.

Usage: python benchmarks/page.py [POINTS]

One real sweep of the demo is copied under other settings, with scattered recall and QPS.
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from msgspec.structs import asdict, replace

import annmark
from annmark.model import Answers, Estimate, Heat
from annmark.store.records import Store


def multiply(results, points, wanted):
    store, chance, timings = Store(results), random.Random(0), []
    for number in range(wanted - len(points)):
        point = chance.choice(points)
        recall, qps = chance.uniform(0.3, 0.99), point.qps * chance.uniform(0.1, 1)
        fields = asdict(point.answers) | {
            "setting": replace(point.answers.setting, search={"nprobe": 1000 + number}),
            "metrics": point.answers.metrics
            | {"recall@10": Estimate(recall, recall - 0.01, recall + 0.01)},
        }
        del fields["id"], fields["created"]
        answers = store.add(Answers, **fields)
        timings.append(
            replace(point.timing, answers=answers.id, qps=Estimate(qps, 0.9 * qps, 1.1 * qps))
        )
    store.add(Heat, purpose="shared", timings=tuple(timings))


if __name__ == "__main__":
    wanted = int(sys.argv[1]) if sys.argv[1:] else 10_000
    with tempfile.TemporaryDirectory() as folder:
        results, page = Path(folder, "results"), Path(folder, "page.html")
        sweep = annmark.Sweep().changed(
            algorithms={"faiss-ivf": {"build": {"nlist": 64}, "search": {"nprobe": [1, 4]}}},
            isolation="venv",
        )
        (experiment,) = annmark.run(sweep, results).experiments
        multiply(results, experiment.points, wanted)
        shown = len(annmark.read_results(results)[0].points)
        command = [sys.executable, "-m", "annmark", "report", "--results", results, "-o", page]
        for _ in range(3):
            start = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            seconds = time.perf_counter() - start
            print(f"{shown:,} points: {seconds:.2f} s, {page.stat().st_size / 1e6:.1f} MB")
