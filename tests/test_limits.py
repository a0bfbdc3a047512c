"""Small files that ask for a great deal are refused, in a process with little memory and time."""

import json
import os
import struct
import subprocess
import sys

import h5py
import pytest

CAPPED = """
import json, resource, sys
from pathlib import Path

import psutil, pyarrow

from annmark.catalog.algorithms import read_algorithm
from annmark.catalog.datasets import read_manifests
from annmark.catalog.folders import Catalog
from annmark.data.runbooks import read_runbook
from annmark.data.tags import read_tags
from annmark.data.vectors import read_vectors
from annmark.data import words
from annmark.model import Corpus, InputError
from annmark.studies.claims import Claim
from annmark.studies.config import Sweep
from annmark.studies.contenders import read_contender
from annmark.studies.plan import plan

def config(path):
    sweep = Sweep.read(path)
    plan(Catalog(), sweep.grids(sweep.sources[0]))

def algorithm(path):
    folder = path.parent / "algorithms" / "own"
    folder.mkdir(parents=True, exist_ok=True)
    path.replace(folder / "algorithm.yml")
    read_algorithm(Catalog([path.parent]), "own")

corpus = Corpus(
    name="set", digest="", metric="ip", rows=10**6, dimension=2, dtype="float32", zero_vectors=0
)
readers = {
    "config": config,
    "claim": lambda path: read_contender(Claim.read(path).assertions[0].of, Catalog()),
    "runbook": lambda path: read_runbook(path, corpus),
    "dataset": read_manifests,
    "algorithm": algorithm,
    "vectors": read_vectors,
    "tags": read_tags,
}
memory = psutil.Process().memory_info().vms + (256 << 20)
resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
said = {}
for path in Path(sys.argv[1]).glob("*.*"):
    try:
        readers[path.name.partition("-")[0]](path)
    except InputError as error:
        said[path.name] = str(error)
print(json.dumps(said))
"""


def doubling(form):
    return "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {form % (n, n)}\n" for n in range(60))


BOMBS = {
    "aliases": doubling("[*a%d, *a%d]"),
    "merges": doubling("{<<: [*a%d, *a%d]}"),
    "cycle": "a: &a [*a]",
    "text": f"a: &a {'x' * 10_000}\nb: [{'*a, ' * 1000}]",
    "deep": "- " * 1_000_000,
    "large": "#" * 5_000_000,
}
THOUSAND = ",".join(map(str, range(1, 1001)))
CLAIM = {"statement": "s", "source": {"by": "b", "where": "w"}, "k": 10, "recall_definition": "ids"}
GRID = f"hnswlib M={THOUSAND} ef={THOUSAND}"
STEPS = {
    n + 1: {"operation": ["insert", "delete"][n % 2], "start": 0, "end": 10**6} for n in range(600)
}
NPY = b"{'descr': '<f4', 'fortran_order': False, 'shape': (1000000000000, 128)}\n"
CASES = {
    f"{kind}-{name}.yml": (text, "limit")
    for kind in ("config", "claim", "runbook", "dataset", "algorithm")
    for name, text in BOMBS.items()
} | {
    "config-wide.yml": (f"k: [{'1,' * 2_000_000}]", "limit"),
    "config-brackets.yml": ("[" * 1_000_000, "limit"),
    "config-tag.yml": ("k: !!bool maybe", "line 1"),
    "config-grid.yml": (
        f"algorithms: {{hnswlib: {{build: {{M: [{THOUSAND}]}}, search: {{ef: [{THOUSAND}]}}}}}}",
        "1,000,000 settings",
    ),
    "claim-grid.yml": (
        json.dumps(CLAIM | {"assertions": [{"of": GRID, "recall": 0.9}]}),
        "1,000,000 settings",
    ),
    "runbook-steps.yml": (json.dumps({"set": STEPS}), "600,000,000 rows"),
    "runbook-rows.yml": (f"set: {{1: {{operation: insert, start: 0, end: {10**15}}}}}", "needs"),
    "vectors-a.npy": (b"\x93NUMPY\1\0" + struct.pack("<H", len(NPY)) + NPY + bytes(9), "promises"),
    "vectors-header.npy": (b"\x93NUMPY\2\0\xff\xff\xff\xff" + NPY, "header"),
    "vectors-a.fbin": (struct.pack("<3I", 2**31, 128, 0), "promises"),
    "vectors-a.ibin": (struct.pack("<3Q", 2**31, 2**60, 0), "promises"),
    "vectors-a.fvecs": (struct.pack("<2i", 2**31 - 1, 0), "claims"),
    "vectors-a.vec": ("1000000000000 2\nword 1 2\n", "promises"),
    "tags-a.spmat": (struct.pack("<4q", 2**40, 5, 2**40, 0), "promises"),
}
HOLLOW = {"vectors-chunked.hdf5": (10, 128), "vectors-plain.hdf5": None}


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("only Linux enforces a cap on memory")
    folder = tmp_path_factory.mktemp("greedy")
    for name, (content, _) in CASES.items():
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    for name, chunks in HOLLOW.items():
        with h5py.File(folder / name, "w") as file:
            stored = file.create_dataset("train", (10**9, 128), "f4", chunks=chunks)
            if chunks:
                stored[:10] = 1
    done = subprocess.run([sys.executable, "-c", CAPPED, folder], capture_output=True, text=True)
    assert done.returncode == os.EX_OK, done.stderr
    return {name: words.replace(str(folder), "") for name, words in json.loads(done.stdout).items()}


@pytest.mark.parametrize("name", [*CASES, *HOLLOW])
def test_the_refusal_names_its_cause(refusals, name):
    assert (CASES[name][1] if name in CASES else "promises") in refusals[name]
