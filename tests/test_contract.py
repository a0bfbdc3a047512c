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


@pytest.mark.parametrize("check", BROKEN)
def test_a_broken_adapter_fails(check, tmp_path):
    write_algorithm(tmp_path, "broken", BROKEN[check])
    verdicts = annmark.check(["broken"], "venv", catalogs=[tmp_path])
    assert check in {verdict.check for verdict in failed(verdicts)}


def test_the_command_names_the_metrics_that_an_adapter_ignores(cli, tmp_path):
    write_algorithm(tmp_path, "l2", manifest="metrics: [euclidean, cosine, ip]")
    done = cli("check", "l2", "--catalog", tmp_path, "--isolation", "venv", "--json", code=1)
    checks = json.loads(done.stdout)["checks"]
    assert {check["metric"] for check in checks if check["problem"]} == {"cosine", "ip"}


def test_the_manuals_example_passes(cli, tmp_path):
    manual = (Path(__file__).parents[1] / "docs" / "adapters.md").read_text()
    for name, text in re.findall(r"```\w+\n# (mine/\S+)\n(.*?)```", manual, re.DOTALL):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    done = cli("check", "projection", "--catalog", "mine", "--isolation", "venv")
    assert "projection: 7 of 7 checks passed" in done.stdout
