import csv
import io
import json
import math
import textwrap
import uuid

import numpy as np
import pytest
from making import brief_sweep, small_dataset, write_hdf5

import annmark
from annmark.catalog.algorithms import read_algorithm
from annmark.catalog.definitions import read_definitions
from annmark.catalog.folders import Catalog
from annmark.isolation.images import Image
from annmark.model import Build
from annmark.store.records import Store
from annmark.studies.definitions import with_definitions

CONFIG = """
float:
  any:
  - name: prefix
    module: ann_benchmarks.algorithms.prefix
    constructor: Prefix
    docker_tag: unused
    base_args: ['@metric', '@dimension']
    run_groups:
      all: {args: {}, arg_groups: [{k: '@count', cut: .nan}], query_args: [[500, 1000]]}
"""
PREFIX = """
import math
import numpy as np
from ..base.module import BaseANN

class Prefix(BaseANN):
    def __init__(self, metric, dimension, options):
        assert math.isnan(options["cut"]) and options["k"] == 10
        self.metric, self.dimension = metric, dimension

    def fit(self, X):
        assert X.shape[1] == self.dimension and (X.dtype == bool) == (self.metric == "hamming")
        if self.metric == "angular":
            X /= np.linalg.norm(X, axis=1)[:, None]
        self.X = X.astype(float)

    def set_query_arguments(self, rows):
        self.rows = rows

    def query(self, v, n):
        return np.argsort(((self.X[: self.rows] - v) ** 2).sum(axis=1))[:n].tolist()
"""
PREPARED = """
from ...constants import ROWS
from ..prefix.module import Prefix

class Prepared(Prefix):
    rows, query = ROWS, None

    def prepare_query(self, v, n): self.asked = v, n
    def run_prepared_query(self): self.found = Prefix.query(self, *self.asked)
    def get_prepared_query_results(self): return self.found
    def batch_query(self, X, n): self.res = [Prefix.query(self, v, n)[:5] for v in X]
"""
CONNECTED = """
import multiprocessing, threading
from ..prefix.module import Prefix

class Connected(Prefix):
    rows = 1000

    def fit(self, X):
        super().fit(X)
        (self.line, far), self.lock = multiprocessing.Pipe(), threading.Lock()
        def serve():
            while True:
                far.send(Prefix.query(self, *far.recv()))
        threading.Thread(target=serve, daemon=True).start()

    def query(self, v, n):
        with self.lock:
            self.line.send((v, n))
            return self.line.recv()
"""


def write_wrapper(folder, name, module=PREFIX, config=CONFIG):
    (folder / "algorithms" / name).mkdir(parents=True)
    (folder / "algorithms" / name / "module.py").write_text(module)
    (folder / "algorithms" / name / "config.yml").write_text(textwrap.dedent(config))
    return folder / "algorithms"


def points(tmp_path, dataset, folder, names=(), **changes):
    sweep, catalog = with_definitions(brief_sweep(dataset, None, **changes), folder, names)
    outcome = annmark.run(sweep, tmp_path / "results", catalogs=[catalog])
    assert not outcome.failures
    return outcome.experiments[0].points


def test_a_wrapper_runs_and_exports_in_ann_benchmarks_columns(cli, tmp_path):
    folder, dataset = write_wrapper(tmp_path, "prefix"), small_dataset(tmp_path, metric="angular")
    cli("run", "--dataset", dataset, "--definitions", folder, "--local", "--runs", 2)
    cli("export", "--columns", "ann-benchmarks", "--output", "out.csv")
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines[0] == (
        "algorithm,parameters,count,k-nn,epsilon,largeepsilon,rel,qps,p50,p95,p99,p999,"
        "distcomps,build,candidates,indexsize,queriessize,dataset"
    )
    recalls = {
        (row["algorithm"], row["parameters"].rpartition("=")[2]): float(row["k-nn"])
        for row in csv.DictReader(lines)
    }
    assert recalls["annb-prefix", "[1000]"] == recalls["annb-prefix-batch", "[1000]"] == 1
    assert recalls["annb-prefix", "[500]"] == pytest.approx(0.5, abs=0.15)


def test_prepared_queries_own_batches_and_imports_of_neighbours(tmp_path):
    config = CONFIG.replace("prefix", "prepared").replace("Prefix", "Prepared")
    write_wrapper(tmp_path, "prepared", PREPARED, config.replace(", query_args: [[500, 1000]]", ""))
    (tmp_path / "constants.py").write_text("ROWS = 1000")
    folder = write_wrapper(tmp_path, "prefix") / "prepared"
    found = points(tmp_path, small_dataset(tmp_path), folder, modes=["serial", "batch"])
    assert {point.mode: point.recall.value for point in found} == {"serial": 1, "batch": 0.5}


def test_searchers_do_not_read_each_others_answers_from_a_connection(tmp_path):
    config = CONFIG.replace("prefix", "connected").replace("Prefix", "Connected")
    write_wrapper(tmp_path, "connected", CONNECTED, config.replace("500, ", ""))
    folder = write_wrapper(tmp_path, "prefix") / "connected"
    [point] = points(tmp_path, small_dataset(tmp_path), folder, modes=["batch"], timeout=10)
    assert point.recall.value == 1


def test_hamming_vectors_arrive_as_booleans(tmp_path):
    config = CONFIG.replace("float", "bit").replace("any", "hamming")
    bits = np.random.default_rng(0).random((320, 64)) < 0.5
    dataset = write_hdf5(tmp_path / "bits.hdf5", bits[:300], bits[300:], "hamming")
    found = points(tmp_path, dataset, write_wrapper(tmp_path, "prefix", config=config))
    assert [point.recall.value for point in found] == [1, 1]


def test_run_groups_expand_as_in_ann_benchmarks(tmp_path):
    config = """
    float:
      any:
      - {name: a/b, module: m, constructor: Any, run_groups: {}}
      angular:
      - name: a/b
        module: m
        constructor: Angular
        base_args: {}
        run_groups:
          lists: {args: [[1, 2], x], query_args: [[[3, 4], [5, 6]]]}
          mapping: {args: {a: [1, 2], b: '@count'}, query_args: {c: ['@count']}}
          empty: {args: {}}
          groups: {arg_groups: [{a: [1, 2]}, 7], query_arg_groups: [{e: .inf}]}
    """
    found = read_definitions(write_wrapper(tmp_path, "w", config=config))["annb-a-b"]
    assert [found[m].entry.constructor for m in ("euclidean", "cosine")] == ["Any", "Angular"]
    runs = [[[*map(json.loads, side)] for side in r] for r in found["cosine"].runs({"@count": 9})]
    assert runs == [
        [[[1, "x"], [2, "x"]], [[[3, 4]], [[5, 6]]]],
        [[[{"a": 1, "b": 9}], [{"a": 2, "b": 9}]], [[{"c": "@count"}]]],
        [[[{}]], [[]]],
        [[[{"a": 1}, 7], [{"a": 2}, 7]], [[{"e": math.inf}]]],
    ]


@pytest.mark.parametrize(
    ("names", "chosen"),
    [
        (["hnswlib", "exact"], {"annb-hnswlib", "exact"}),
        (["annb-hnswlib", "hnswlib"], {"annb-hnswlib", "hnswlib"}),
    ],
)
def test_names_choose_between_a_wrapper_and_its_namesake(names, chosen, tmp_path):
    config = CONFIG.replace("name: prefix", "name: hnswlib\n    disabled: true")
    folder, sweep = write_wrapper(tmp_path, "w", config=config), annmark.Sweep()
    assert set(with_definitions(sweep, folder, names)[0].sources[0].algorithms) == chosen
    with pytest.raises(annmark.InputError, match="disabled"):
        with_definitions(sweep, folder)


def test_requirements_are_read_as_people_save_them(tmp_path):
    folder, file, made = write_wrapper(tmp_path, "prefix"), tmp_path / "needs.txt", set()
    for encoding, newline in [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]:
        file.write_text("annoy==1.17.3\n", encoding, newline=newline)
        made.add(with_definitions(annmark.Sweep(), folder, requirements=file)[1])
    [catalog] = made
    assert next(catalog.glob("install/*")).read_text() == "annoy==1.17.3\nnumpy\n"
    file.write_text("-r other.txt")
    with pytest.raises(annmark.InputError, match="list packages only"):
        with_definitions(annmark.Sweep(), folder, requirements=file)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        (CONFIG.replace("constructor:", "maker:"), "config.yml.*constructor"),
        (CONFIG.replace("[[500, 1000]]", str([[*range(30)]] * 3)), "run group all: 27,000"),
        (CONFIG.replace("any", "jaccard"), "nothing to run"),
    ],
)
def test_bad_definitions_are_refused(config, words, tmp_path):
    with pytest.raises(annmark.InputError, match=words):
        with_definitions(annmark.Sweep(), write_wrapper(tmp_path, "w", config=config))


@pytest.fixture
def own_image(docker_engine):
    """Like one of ann-benchmarks': `python3` has numpy, and the entry point is of no use to us."""
    base = Image(read_algorithm(Catalog(), "exact")).tag
    recipe = f'FROM {base}\nENV PATH=/opt/annmark/bin:$PATH\nENTRYPOINT ["false"]'
    tag = f"annmark-test-{uuid.uuid4().hex}:1.0"
    docker_engine.images.build(fileobj=io.BytesIO(recipe.encode()), tag=tag, rm=True)
    yield tag
    docker_engine.images.remove(tag)


@pytest.mark.docker
def test_wrappers_run_in_a_named_image(cli, tmp_path, own_image):
    folder, dataset = write_wrapper(tmp_path, "prefix"), small_dataset(tmp_path)
    run = "run", "--dataset", dataset, "--definitions", folder, "--runs", 2, "--image"
    assert "has no image" in cli(*run, own_image.removesuffix(":1.0"), code=1).stdout
    assert "No module named 'numpy'" in cli(*run, "annmark-numpy", code=1).stdout
    cli(*run, own_image)
    cli("export", "--output", "out.json")
    found = json.loads((tmp_path / "out.json").read_text())
    assert max(row["recall"] for row in found if row["status"] == "ok") == 1
    builds = Store(tmp_path / "results").all(Build)
    assert {build.provenance.image.partition("@")[0] for build in builds} == {own_image}
