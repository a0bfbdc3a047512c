"""The commands, as people type them."""

import csv
import json
import subprocess
import sys
import zipfile

import pyarrow.parquet
import pytest
from conftest import ROOT
from making import brief_sweep, small_dataset, write_algorithm
from typer.testing import CliRunner
from uv import find_uv_bin

import annmark
from annmark.cli import app

GRID = {"faiss-ivf": {"build": {"nlist": 16}, "search": {"nprobe": [1, 4, 16]}}}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("swept")
    write_algorithm(folder, "=broken", "def build(self, vectors): raise ValueError('no')")
    sweep = brief_sweep(small_dataset(folder), GRID | {"=broken": None}, modes=["serial", "batch"])
    annmark.run(sweep, folder / "results", catalogs=[folder])
    return folder / "results"


def test_the_demo_takes_every_library_past_recall_095(cli, tmp_path):
    (experiment,) = json.loads(cli("run", "--local", "--json").stdout)["experiments"]
    for mode in ("serial", "batch"):
        fastest = experiment["fastest"][mode]
        for name in ("hnswlib", "faiss-hnsw", "faiss-ivf", "faiss-ivfpq", "scann", "diskann"):
            assert fastest[name]["0.95"]["recall"] >= 0.95 - 1e-9
    assert (tmp_path / "results" / "demo.png").stat().st_size


def test_export_writes_every_point_and_failure_in_each_format(cli, results, tmp_path):
    for suffix in ("json", "csv", "parquet"):
        cli("export", "--results", results, "--output", f"all.{suffix}")
    rows = json.loads((tmp_path / "all.json").read_text())
    assert sorted((row["mode"], row["search"]["nprobe"]) for row in rows if row["qps"]) == [
        (mode, nprobe) for mode in ("batch", "serial") for nprobe in (1, 4, 16)
    ]
    assert [row["status"] for row in rows] == ["ok"] * 6 + ["error"]
    assert all(r["recall_low"] <= r["recall"] <= r["recall_high"] for r in rows[:6])
    table = pyarrow.parquet.read_table(tmp_path / "all.parquet")
    assert table["recall"].to_pylist() == [row["recall"] for row in rows]
    with (tmp_path / "all.csv").open() as file:
        assert list(csv.DictReader(file))[-1]["algorithm"] == "'=broken"


@pytest.mark.parametrize(
    ("name", "start", "flags"),
    [
        ("a.png", b"\x89PNG", ("--count", 10, "-X", "logit", "--raw", "--recompute")),
        ("a.svg", b"<?xml", ("-x", "k-nn", "-y", "p99", "-X", "a2")),
        ("a.pdf", b"%PDF", ("--batch", "--dataset", "small", "-y", "indexsize")),
    ],
)
def test_plot_takes_ann_benchmarks_flags_and_leaves_results_alone(
    results, tmp_path, name, start, flags
):
    before = sorted(results.rglob("*"))
    arguments = ["--results", results, "-o", tmp_path / name, *map(str, flags)]
    subprocess.run([sys.executable, ROOT / "plot.py", *arguments], check=True)
    assert (tmp_path / name).read_bytes().startswith(start)
    assert sorted(results.rglob("*")) == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("run", "--algorithm", "hnswlb"), "Did you mean hnswlib"),
        (("run", "--dataset", "absent.hdf5"), "no such file"),
        (("run", "--dataset", "demo", "-k", 0), "k"),
        (("run", "--threads", 10_000), "CPUs may be used"),
        (("plot",), "holds no results"),
        (("compare", "exact", "exact", "--level", 95), "such as 0.95 or 95%"),
    ],
)
def test_bad_input_exits_2_and_names_the_cause(cli, arguments, cause):
    message = cli(*arguments, code=2).stderr
    assert cause in message and "Isolation" not in message


CLAIM = """
statement: It works.
source: {by: Us, where: Here}
metric: euclidean
k: 10
recall_definition: annmark
assertions: [{of: broken, recall: 0.9}]
"""


@pytest.mark.parametrize(
    "words",
    [
        "run --algorithm broken",
        "tune --algorithm broken --recall 0.9",
        "verify claim.yml",
        "compare broken broken --builds 2",
        "shards --algorithm broken --by hash:2",
        "churn --algorithm broken",
    ],
)
def test_every_command_gives_failures_in_one_shape(tmp_path, monkeypatch, words):
    methods = """
    def build(self, vectors): print("last words"); raise ValueError("no")
    def add(self, ids, vectors): ...
    def remove(self, ids): ...
    """
    write_algorithm(tmp_path, "broken", methods)
    (tmp_path / "claim.yml").write_text(CLAIM)
    monkeypatch.chdir(tmp_path)
    shared = ["--dataset", small_dataset(tmp_path), "--catalog", ".", "--isolation", "venv"]
    done = CliRunner().invoke(app, [*words.split(), *shared, "--json"], catch_exceptions=False)
    failure = json.loads(done.stdout)["failures"][0]
    assert done.exit_code == 1
    assert "last words" in failure.pop("log")
    assert failure.pop("dataset").startswith("small")
    assert failure.pop("algorithm").startswith("broken")  # shards add their layout
    assert failure.pop("message").startswith("build raised")
    assert failure == {"build": {}, "search": {}, "mode": None, "strategy": None, "status": "error"}


def test_list_names_the_algorithms_and_the_demo(cli):
    found = json.loads(cli("list", "--json").stdout)
    assert {"exact", "scann", "diskann-disk"} <= {entry["name"] for entry in found["algorithms"]}
    assert "demo" in cli("list").stdout


def test_a_wheel_carries_the_catalog(cli, tmp_path, monkeypatch):
    build = [find_uv_bin(), "build", "--no-build-isolation", "--python", sys.executable]
    subprocess.run([*build, "--out-dir", tmp_path, ROOT], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)  # the commands run here, so this copy is the one imported
    (tmp_path / "annmark/_catalog/configs/only-here.yml").write_text("algorithms: [exact]")
    assert "1.000" in cli("run", "only-here", "--local", "--runs", 1).stdout
