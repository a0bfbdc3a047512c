import json
import re
from pathlib import Path

import pytest
from making import write_algorithm

import annmark
from annmark.catalog.algorithms import algorithm_names, read_algorithm
from annmark.catalog.folders import Catalog
from annmark.isolation.choice import obstacle

BROKEN = {
    "serial": "def search(self, query, k): return super().search(-query, k)",
    "batch": "def search_batch(self, queries, k, threads): return np.zeros((len(queries), k), int)",
    "k-above-effort": "def search(self, query, k): return super().search(query, min(k, 10))",
    "short-answers": """
        def search(self, query, k):
            return np.pad(super().search(query, min(k, 200)), (0, max(0, k - 200)))
    """,
    "shortlist": "def shortlist(self, queries, k): return [np.arange(4 * k) for _ in queries]",
    "save-and-load": """
        def save(self, folder): np.save(folder / "v.npy", self.vectors[::-1])
        def load(self, folder, dimension): self.vectors = np.load(folder / "v.npy")
    """,
    "build": "def build(self, vectors): raise ValueError('no')",
}


FILTERING = """
    def restrict(self, rows): return rows
    def search_within(self, query, k, rows):
        rows = {rows}
        return rows[np.argsort(((self.vectors[rows] - query) ** 2).sum(axis=1))[:k]]
"""
BROKEN_FILTERS = {
    "native-no-leaks": "np.union1d(rows, np.arange(30))",
    "native-few-matches": "rows if len(rows) >= k else rows[:0]",
    "native-short-answers": "rows if k <= len(rows) or k == 10 else np.arange(k)",
}
UPDATING = """
    def build(self, vectors):
        self.vectors, self.live = np.zeros((600, 25)), np.zeros(600, bool)
        self.put(vectors, np.arange(len(vectors)))
    def put(self, vectors, ids): self.vectors[ids], self.live[ids] = vectors, True
    def add(self, vectors, ids): self.put(vectors, ids)
    def remove(self, ids): self.live[ids] = False
    def search(self, query, k):
        ids = super().search(query, 600)
        return ids[self.live[ids]][:k]
"""
BROKEN_UPDATES = {
    "after adding rows": "def add(self, vectors, ids): self.put(vectors, ids[::-1])",
    "1 of the removed ids": "def remove(self, ids): self.live[ids[1:]] = False",
    "after adding removed ids": """def add(self, vectors, ids):
        new = ~self.vectors[ids].any(axis=1)
        self.vectors[ids[new]], self.live[ids] = vectors[new], True
    """,
}
# Right but for NULL, which it takes for false, so that NOT makes it true.
TWO_VALUED = """
    def describe(self, columns): self.columns = columns
    def restrict(self, tree): return np.flatnonzero(self.holds(*tree))
    def holds(self, test, *parts):
        if test in ("and", "or", "not"):
            masks = np.array([self.holds(*part) for part in parts])
            return masks.all(0) if test == "and" else masks.any(0) ^ (test == "not")
        column = self.columns[parts[0]]
        values, null = column["values"], column["null"]
        if test == "null":
            return null
        given = [v for v in (parts[1] if test == "in" else parts[1:]) if v is not None]
        given = np.array(given, None if values.dtype.kind == "U" else values.dtype)
        if test == "has":
            return np.array([given[0] in own for own in np.split(values, column["starts"][1:-1])])
        order = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
        return order.get(test, np.isin)(values, given) & ~null
"""


def failed(verdicts):
    return [verdict for verdict in verdicts if verdict.problem is not None]


@pytest.mark.parametrize("name", algorithm_names(Catalog()))
def test_bundled_adapter_keeps_the_contract(name, isolation):
    algorithm = read_algorithm(Catalog(), name)
    if reason := obstacle(algorithm, isolation):
        pytest.skip(reason)
    verdicts = annmark.check([name], isolation)
    assert not failed(verdicts)
    assert {v.metric for v in verdicts if v.check == "save-and-load"} == set(algorithm.metrics)
    updated = {v.metric for v in verdicts if v.check == "updates"}
    assert updated == set(
        algorithm.metrics if b"def add(" in algorithm.sources["adapter.py"] else ()
    )
    filtered = {v.check for v in verdicts if v.check.endswith("-few-matches")}
    assert len(filtered) == (2 if algorithm.filters and name != "exact" else 1)


@pytest.mark.parametrize("check", BROKEN)
def test_a_broken_adapter_fails(check, tmp_path):
    write_algorithm(tmp_path, "broken", BROKEN[check])
    verdicts = annmark.check(["broken"], "venv", catalogs=[tmp_path])
    assert check in {verdict.check for verdict in failed(verdicts)}


def test_answers_must_come_best_first(tmp_path):
    write_algorithm(tmp_path, "heap", "def search(self, q, k): return super().search(q, k)[::-1]")
    verdict, *_ = failed(annmark.check(["heap"], "venv", catalogs=[tmp_path]))
    assert "nearest row comes first in only 0%" in verdict.problem


@pytest.mark.parametrize("check", BROKEN_FILTERS)
def test_a_broken_filter_fails(check, tmp_path):
    methods = FILTERING.format(rows=BROKEN_FILTERS[check])
    write_algorithm(tmp_path, "broken", methods, "{metrics: [euclidean], filters: rows}")
    assert check in {
        v.check for v in failed(annmark.check(["broken"], "venv", catalogs=[tmp_path]))
    }


@pytest.mark.parametrize("words", BROKEN_UPDATES)
def test_broken_updates_fail(words, tmp_path):
    write_algorithm(tmp_path, "broken", f"{UPDATING}    {BROKEN_UPDATES[words]}")
    [verdict] = failed(annmark.check(["broken"], "venv", catalogs=[tmp_path]))
    assert verdict.check == "updates"
    assert words in verdict.problem


def test_clauses_must_treat_null_as_sql_does(tmp_path):
    methods = FILTERING.format(rows="rows") + TWO_VALUED
    write_algorithm(tmp_path, "naive", methods, "{metrics: [euclidean], filters: clauses}")
    verdicts = annmark.check(["naive"], "venv", catalogs=[tmp_path])
    assert {verdict.check for verdict in failed(verdicts)} == {"native-null", "native-lists"}


def test_the_command_names_the_metrics_that_an_adapter_ignores(cli, tmp_path):
    write_algorithm(tmp_path, "l2", manifest="metrics: [euclidean, cosine, ip]")
    done = cli("check", "l2", "--catalog", tmp_path, "--isolation", "venv", "--json", code=1)
    checks = json.loads(done.stdout)["checks"]
    assert {check["metric"] for check in checks if check["problem"]} == {"cosine", "ip"}


@pytest.mark.parametrize("page", ["adapters.md", "write-an-adapter.md"])
def test_the_manuals_example_passes(page, cli, tmp_path):
    manual = (Path(__file__).parents[1] / "docs" / page).read_text()
    for name, text in re.findall(r"```\w+\n# (mine/\S+)\n(.*?)```", manual, re.DOTALL):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    command = re.search(r"(?m)^annmark (check .*)", manual)[1].split()
    done = cli(*command, "--isolation", "venv")
    assert re.search(r"(\d+) of \1 checks passed", done.stdout)
