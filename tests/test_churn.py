import json
import textwrap

import numpy as np
import pytest
import yaml
from making import clustered, small_dataset, write_algorithm, write_hdf5

from annmark import InputError
from annmark.catalog.algorithms import read_algorithm
from annmark.catalog.folders import Catalog
from annmark.data.opening import open_dataset
from annmark.data.runbooks import read_runbook
from annmark.data.schedules import scenario
from annmark.isolation.choice import obstacle
from annmark.model import Corpus
from annmark.report.churn import churn_json
from annmark.studies.churn import churn
from annmark.studies.importing import import_dataset

BRIEF = {"isolation": "venv", "threads": 1}
SEARCH = {"operation": "search"}
UPDATING = """
def build(self, vectors):
    self.vectors, self.live = np.zeros((5000, vectors.shape[1])), np.zeros(5000, bool)
    self.size = self.removed = self.adds = 0
    self.add(vectors, np.arange(len(vectors)))

def add(self, vectors, ids):
    assert not self.live[ids].any()
    self.vectors[ids], self.live[ids] = vectors, True
    self.size, self.adds = max(self.size, ids.max() + 1), self.adds + 1

def remove(self, ids):
    assert self.live[ids].all()
    self.live[ids], self.removed = False, self.removed + len(ids)

def exact(self, query, k):
    (rows,) = self.live[: self.size].nonzero()
    return rows[np.argsort(((self.vectors[rows] - query) ** 2).sum(axis=1))[:k]]

search = exact
"""


def insert(start, end):
    return {"operation": "insert", "start": start, "end": end}


def delete(start, end):
    return {"operation": "delete", "start": start, "end": end}


def replace(start, end, source):
    ranges = {"tags_start": start, "tags_end": end, "ids_start": source}
    return {"operation": "replace", **ranges, "ids_end": source + end - start}


def write_runbook(folder, *operations):
    (folder / "book.yaml").write_text(yaml.safe_dump({"set": dict(enumerate(operations, 1))}))
    return folder / "book.yaml"


def planted(folder, dataset, methods="", **options):
    """Churn on an exact index, but for the methods given."""
    write_algorithm(folder, "planted", UPDATING + textwrap.dedent(methods))
    return churn(dataset, "planted", catalogs=[folder], **BRIEF | options)


def recalls(study, side="aged"):
    return [getattr(reading, side).recall.overall.estimate.value for reading in study.readings]


def recall_decays(study):
    return [decay for decay in study.decays if decay.signal == "recall"]


def corpus(rows):
    return Corpus("own", "", "euclidean", rows, 2, "float32", 0)


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    """The later half of the rows is of a new kind, which varies along other axes."""
    folder, random = tmp_path_factory.mktemp("kinds"), np.random.default_rng(0)
    new = np.arange(2200) >= 1100
    vectors = random.normal(size=(2200, 16)) * np.where(
        new[:, None] == (np.arange(16) < 8), 1, 0.01
    )
    np.save(
        folder / "vectors.npy", (vectors + 10 * new[:, None] * (np.arange(16) == 0)).astype("f4")
    )
    (folder / "kinds.csv").write_text("kind\n" + "".join(f"{'ab'[n]}\n" for n in new.tolist()))
    options = {"attributes": folder / "kinds.csv", "hold_out": 200}
    import_dataset(folder / "vectors.npy", folder / "kinds.hdf5", "euclidean", **options)
    return folder / "kinds.hdf5"


@pytest.fixture
def book(tmp_path):
    """Ids come back, rows stand under two ids at once, and at last fewer than k are live."""
    return write_runbook(
        tmp_path,
        *(insert(200, 500), insert(600, 800), SEARCH),
        *(delete(200, 450), insert(0, 100), SEARCH),
        *(insert(300, 400), replace(600, 700, 900), replace(700, 800, 0), SEARCH),
        *(delete(4, 1000), SEARCH),
    )


def test_each_step_is_scored_against_its_own_truth(book, tmp_path, isolation):
    study = planted(tmp_path, small_dataset(tmp_path), runbook=book, isolation=isolation)
    assert [(r.step, r.live) for r in study.readings] == [(3, 500), (6, 350), (10, 450), (12, 4)]
    assert recalls(study) == recalls(study, "fresh") == [1, 1, 1, 1]
    assert not study.deleted_returned
    assert not study.readings[-1].aged.faults.missing


def test_an_index_that_ignores_updates_keeps_no_credit_from_the_first_step(book, tmp_path):
    deaf = """
        def remove(self, ids): pass
        def add(self, vectors, ids):
            if not self.size:
                self.vectors[ids], self.live[ids], self.size = vectors, True, len(ids)
    """
    study = planted(tmp_path, small_dataset(tmp_path), deaf, runbook=book)
    base, queries = clustered(1000), clustered(50, seed=1)

    def top(rows):
        return rows[((queries[:, None] - base[rows]) ** 2).sum(axis=2).argsort(axis=1)[:, :10]]

    stale, truth = top(np.r_[200:500, 600:800]), top(np.r_[:100, 450:500, 600:800])
    due = (truth[:, :, None] == stale[:, None]).any(axis=2).mean()
    assert recalls(study)[:2] == pytest.approx([1, due])
    assert recalls(study)[2] < due < 0.6
    assert recalls(study)[3] == 0
    assert study.readings[1].aged.faults.leaked == (stale < 450).sum()
    assert "Deleted ids came back" in churn_json(study)["alerts"][0]


def test_planted_gradual_decay_asks_for_a_rebuild(kinds, tmp_path):
    tombstones = """
        def search(self, query, k):
            return self.exact(query, k)[np.random.random(k) > 0.2 * self.removed / self.size]
    """
    study = planted(tmp_path, kinds, tombstones, steps=6, slices=["query:kind"])
    (decay,) = recall_decays(study)
    assert (decay.shape, decay.confined) == ("gradual", False)
    assert decay.before - decay.after == pytest.approx(0.16, abs=0.03)
    assert "rebuild" in churn_json(study)["alerts"][0]


def test_a_planted_step_asks_for_retraining(kinds, tmp_path):
    stale = """
        def search(self, query, k):
            return self.exact(query, k)[: 6 if self.adds > 3 and query[0] > 5 else k]
    """
    options = {"scenario": "window:kind", "share": 0.3, "steps": 6, "slices": ["query:kind"]}
    study = planted(tmp_path, kinds, stale, **options)
    (decay,) = recall_decays(study)
    assert (decay.shape, decay.confined, decay.onset) == ("step", True, 3)
    assert "query:kind: b" in decay.slices
    assert "query:kind: a" not in decay.slices
    assert "retrain" in churn_json(study)["alerts"][0]


def test_decay_before_a_runbooks_first_search_is_seen(tmp_path):
    worn = "def search(self, query, k): return self.exact(query, k)[: 5 if self.removed else k]"
    runbook = write_runbook(tmp_path, insert(0, 900), delete(0, 300), SEARCH)
    study = planted(tmp_path, small_dataset(tmp_path), worn, runbook=runbook)
    assert [reading.step for reading in study.readings] == [0, 3]
    assert recall_decays(study)


def test_a_corpus_that_gets_harder_is_no_decay(kinds, tmp_path):
    short = "def search(self, query, k): return self.exact(query, k)[: 12 - self.size // 400]"
    study = planted(tmp_path, kinds, short, scenario="drift:row", steps=3)
    assert recalls(study)[-1] < recalls(study)[0] - 0.2
    assert not recall_decays(study)


def test_a_stale_codebook_fails_the_new_kind_alone(kinds):
    words = "faiss-ivfpq nlist=4 nprobe=4 dims_per_block=1 k_factor=2"
    study = churn(kinds, words, scenario="drift:kind", share=0.52, steps=4, **BRIEF)
    change = study.readings[-1].recall_change.named()
    assert change["kind: b"].estimate.high < -0.3 < -0.02 < change["kind: a"].estimate.value
    (decay,) = recall_decays(study)
    assert decay.confined


def test_stale_centroids_keep_recall_and_scan_more(kinds):
    study = churn(kinds, "faiss-ivf nlist=16 nprobe=4", scenario="drift:kind", steps=1, **BRIEF)
    last = study.readings[-1]
    assert recalls(study)[-1] > 0.9
    assert last.aged.scanned > 1.3 * last.fresh.scanned


@pytest.mark.parametrize(
    ("words", "metric"),
    [
        ("hnswlib ef=200", "ip"),
        ("faiss-ivf nlist=4 nprobe=4", "cosine"),
        ("faiss-ivf nlist=4 nprobe=4", "hamming"),
        ("faiss-ivfpq nlist=4 nprobe=4 dims_per_block=3 refine=SQfp16", "cosine"),
        ("faiss-ivfpq nlist=4 nprobe=4", "euclidean"),
        ("diskann-dynamic search.complexity=200", "cosine"),
    ],
)
def test_libraries_take_updates(words, metric, tmp_path):
    if reason := obstacle(read_algorithm(Catalog(), words.split()[0]), "venv"):
        pytest.skip(reason)
    vectors = clustered(1040) > 0 if metric == "hamming" else clustered(1040)
    path = write_hdf5(tmp_path / "own.hdf5", vectors[:1000], vectors[1000:], metric)
    changes = (delete(200, 450), insert(0, 100), insert(300, 400), replace(600, 700, 900))
    runbook = write_runbook(tmp_path, insert(200, 800), *changes, delete(50, 70), SEARCH)
    study = churn(path, words, runbook=runbook, isolation="venv")
    assert not study.failures
    assert recalls(study)[-1] > 0.97
    assert not any(churn_json(study)["steps"][-1]["aged"]["faults"].values())


def test_diskanns_unfilled_places_pass_for_nothing(tmp_path):
    if reason := obstacle(read_algorithm(Catalog(), "diskann-dynamic"), "venv"):
        pytest.skip(reason)
    words = "diskann-dynamic consolidate_at=1 search.complexity=10"
    faults = churn(small_dataset(tmp_path), words, steps=1, **BRIEF).readings[-1].aged.faults
    assert faults.missing > 300
    assert faults.leaked == faults.invalid == faults.repeated == 0


def test_a_failure_keeps_the_steps_before_it(book, tmp_path):
    broken = "def remove(self, ids): os._exit(3)"
    study = planted(tmp_path, small_dataset(tmp_path), broken, runbook=book)
    assert (recalls(study), study.failures[0].status) == ([1], "crash")


def test_scenarios(kinds):
    dataset = open_dataset(kinds)
    kind = np.array(dataset.table("attributes")["kind"].to_pylist())
    gone = [change.removed for change in scenario(dataset, "deletion").changes]
    assert [len(ids) for ids in gone] == [160] * 10
    assert len(np.unique(gone)) == 1600
    window = scenario(dataset, "window:kind", 4, 0.4)
    assert set(kind[np.concatenate([change.added for change in window.changes])]) == {"b"}
    assert set(kind[np.concatenate([change.removed for change in window.changes])]) == {"a"}


def test_published_runbooks(real_data):
    for path in (real_data / "runbooks").glob("*.yaml"):
        for entry, own in yaml.safe_load(path.read_text()).items():
            schedule = read_runbook(path, corpus(9973), entry, fit=True)
            assert [s.number for s in schedule.steps] == sorted(n for n in own if own[n] == SEARCH)
    schedule = read_runbook(real_data / "runbooks" / "simple_replace_runbook.yaml", corpus(10_000))
    (change,) = schedule.steps[1].changes
    assert (len(schedule.first), change.added[-1], change.rows[-1]) == (7500, 2499, 9999)


@pytest.mark.parametrize(
    ("operations", "message"),
    [
        ([insert(0, 101), SEARCH], "needs 101 rows, and own has 100; add --fit"),
        ([insert(0, 9), insert(8, 20), SEARCH], "step 2: id 8 is live already"),
        ([insert(0, 9), replace(5, 15, 50), SEARCH], "step 2: id 9 is not live"),
        ([insert(0, 9), replace(0, 5, 50) | {"ids_end": 51}], "equally many"),
        ([insert(9, 0), SEARCH], "must rise"),
        ([insert(0, 9), delete(0, 9), SEARCH], "step 3: no row is live"),
        ([insert(0, 9), {"operation": "compact"}], "step 2: Invalid value 'compact'"),
        ([insert(0, 9)], "search at least once"),
        ([], "has no steps"),
    ],
)
def test_bad_runbooks(operations, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_runbook(write_runbook(tmp_path, *operations), corpus(100))


def test_a_gap_does_not_end_a_runbook_silently(tmp_path):
    (tmp_path / "gap.yaml").write_text(yaml.safe_dump({"set": {1: insert(0, 9), 3: SEARCH}}))
    with pytest.raises(InputError, match="has no step 2"):
        read_runbook(tmp_path / "gap.yaml", corpus(100))


def test_the_command(cli, tmp_path):
    asked = ["churn", "--dataset", small_dataset(tmp_path), "--isolation", "venv"]
    found = json.loads(cli(*asked, "--steps", 1, "--json", "-o", "churn.html").stdout)
    assert [step["live"] for step in found["steps"]] == [1000, 200]
    assert "dashed: freshly rebuilt" in (tmp_path / "churn.html").read_text()
    assert "takes no updates" in cli(*asked, "--algorithm", "exact", code=2).stderr
