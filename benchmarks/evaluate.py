"""From TREC files to figures, beside pytrec_eval and ranx.

Usage: python benchmarks/evaluate.py [--peers PYTHON] [--queries 7000] [--depth 1000] [--ties]

PYTHON is an interpreter that has ranx and pytrec-eval-terrier. Each tool runs as a new process,
in turns, after one untimed run on small files that caches bytecode and ranx's compiled code.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

NAMES = ["recall@10", "precision@10", "ndcg@10", "hit_rate@10", "mrr"]
DOCUMENTS = 8_841_823  # as many as MS MARCO has passages
PYTREC_EVAL = """
import json, sys, pytrec_eval
names = ["recall_10", "P_10", "ndcg_cut_10", "success_10", "recip_rank"]
labels, run = pytrec_eval.parse_qrel(open(sys.argv[1])), pytrec_eval.parse_run(open(sys.argv[2]))
found = pytrec_eval.RelevanceEvaluator(labels, names).evaluate(run).values()
print(json.dumps([sum(own[name] for own in found) / len(found) for name in names]))
"""
RANX = f"""
import json, sys, ranx
labels, run = ranx.Qrels.from_file(sys.argv[1]), ranx.Run.from_file(sys.argv[2])
print(json.dumps(list(ranx.evaluate(labels, run, {NAMES}).values())))
"""


def write_files(folder, queries, depth, ties):
    generator = np.random.default_rng(0)
    paths = folder / f"labels-{queries}.trec", folder / f"run-{queries}.trec"
    with paths[0].open("w") as labels, paths[1].open("w") as run:
        for query in range(queries):
            ids = generator.choice(DOCUMENTS, depth + 5, replace=False).tolist()
            scores = np.sort(generator.random(depth) * 30)[::-1].round(0 if ties else 6).tolist()
            run.writelines(
                f"{query} Q0 {id} {rank} {score} run\n"
                for rank, (id, score) in enumerate(zip(ids, scores, strict=False), 1)
            )
            places = np.unique(((depth + 5) ** generator.random(10)).astype(int) - 1)
            labels.writelines(f"{query} 0 {ids[p]} {generator.integers(1, 4)}\n" for p in places)
    return paths


def timed(command, paths):
    start = time.perf_counter()
    done = subprocess.run([*command, *paths], capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(done.stderr or f"a tool ended with code {done.returncode}")
    found = json.loads(done.stdout)
    if isinstance(found, dict):
        found = [found["metrics"][name]["value"] for name in NAMES]
    return seconds, np.array(found)


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--peers", default=sys.executable)
    parser.add_argument("--only", choices=["pytrec_eval", "ranx"])
    parser.add_argument("--queries", type=int, default=7000)
    parser.add_argument("--depth", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--ties", action="store_true", help="round the scores to whole numbers")
    options = parser.parse_args()
    tools = {"annmark": [sys.executable, "-m", "annmark", "evaluate", "--json"]} | {
        name: [options.peers, "-c", script]
        for name, script in (("pytrec_eval", PYTREC_EVAL), ("ranx", RANX))
        if options.only in (None, name)
    }
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=folder)
        small = write_files(Path(folder), 20, 100, options.ties)
        for command in tools.values():
            timed(command, small)
        paths = write_files(Path(folder), options.queries, options.depth, options.ties)
        rounds = [
            {name: timed(command, paths) for name, command in tools.items()}
            for _ in range(options.repeats)
        ]
    print(f"{options.queries:,} queries x {options.depth:,} results")
    for name in tools:
        ratios = [turn[name][0] / turn["annmark"][0] for turn in rounds]
        gap = np.abs(rounds[0][name][1] - rounds[0]["annmark"][1]).max()
        print(
            f"{name}: {statistics.median(turn[name][0] for turn in rounds):.2f} s, "
            f"{statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f}); "
            f"means differ by at most {gap:.1e}"
        )


if __name__ == "__main__":
    main()
