import csv
import json
from types import SimpleNamespace

import pytest
import yaml
from making import small_dataset, write_algorithm

from annmark import InputError
from annmark.catalog.folders import Catalog
from annmark.model import Answers, Build, Estimate, Goals, Heat
from annmark.report.operating_point import operating_point
from annmark.store.records import Store
from annmark.studies.claims import Claim
from annmark.studies.contenders import read_contender
from annmark.studies.verify import verify

BRIEF = {"rounds": 3, "round_seconds": 0.001, "isolation": "venv", "threads": 1}
KNOB = "metrics: [euclidean]\nsearch: {found: {default: 5, low: 1, high: %d}}"
PARTIAL = """
def search(self, query, k):
    return super().search(query, k)[: self.params["found"]]

def save(self, folder):
    np.save(folder / "vectors", self.vectors)

def load(self, folder, dimension):
    self.vectors = np.load(folder / "vectors.npy")
"""


@pytest.fixture
def claim(tmp_path):
    """Writes a claim about adapters whose recall is a tenth of their knob."""
    small_dataset(tmp_path, rows=300)
    for name, most in {"whole": 10, "rival": 10, "capped": 7}.items():
        write_algorithm(tmp_path / "catalog", name, PARTIAL, KNOB % most)

    def write(*assertions, **changes):
        said = {
            "statement": "It is so.",
            "source": {"by": "a test", "where": "here"},
            "dataset": "small.hdf5",
            "k": 10,
            "recall_definition": "annmark",
            "builds": 2,
            "assertions": list(assertions),
        }
        (tmp_path / "claim.yml").write_text(yaml.safe_dump(said | changes))
        return tmp_path / "claim.yml"

    return write


def verified(path, dataset=None, **settings):
    folder = path.parent
    return verify(path, dataset, folder / "out", catalogs=[folder / "catalog"], **BRIEF | settings)


def test_a_recall_is_reproduced_and_a_raised_one_is_not(claim, cli, tmp_path):
    options = ["--catalog", "catalog", "--isolation", "venv"]
    done = cli("verify", claim({"of": "whole found=8", "recall": 0.8}), *options)
    assert "Verdict: reproduced" in done.stdout
    assert (tmp_path / "results" / "claims" / "claim.png").stat().st_size

    done = cli("verify", claim({"of": "whole found=8", "recall": 0.82}), *options, "--json", code=1)
    found, store = json.loads(done.stdout), Store(tmp_path / "results" / "claims")
    assert found["verdict"] == "not reproduced"
    assert found["checks"][0]["measured"]["value"] == pytest.approx(0.8)
    assert [len(store.all(kind)) for kind in (Build, Answers, Heat)] == [2, 2, 0]


@pytest.mark.parametrize(("recall", "verdict"), [(0.5, "holds"), (0.99, "does not hold")])
def test_other_data_says_nothing_of_the_original(recall, verdict, claim, tmp_path):
    path = claim({"of": "whole found=8", "recall": recall}, dataset="private.hdf5", builds=1)
    found = verified(path, tmp_path / "small.hdf5")
    assert (found.verdict, found.original) == (f"{verdict} on this data", "not testable here")


@pytest.mark.parametrize("change", [{"rows": 10_000}, {"stand_ins": ["another index"]}])
def test_a_smaller_scale_or_a_stand_in_leaves_the_claim_untested(change, claim):
    found = verified(claim({"of": "whole found=8", "recall": 0.5}, builds=1, **change))
    assert (found.outcome, found.verdict, found.passed) == ("holds", "not testable here", False)


def test_projected_hardware_leaves_the_claim_untested(claim):
    reachable, absurd = ({"of": "capped", "recall": 0.6, "at_qps": qps} for qps in (0.01, 1e11))
    found = verified(claim(reachable, absurd, mode="batch", hardware={"vcpus": 32}))
    assert [check.outcome for check in found.checks] == ["holds", "fails"]
    assert found.checks[0].measured.value == pytest.approx(0.7)
    assert found.verdict == "not testable here"
    assert any("projected from 1 vCPUs to 32" in each.text for each in found.differences)


def test_a_verdict_on_other_data_owns_up_to_a_projection(claim, tmp_path):
    said = {"of": "capped", "recall": 0.6, "at_qps": 0.01}
    path = claim(said, dataset="private.hdf5", mode="batch", hardware={"vcpus": 32})
    assert verified(path, tmp_path / "small.hdf5").verdict == "holds on this data, by projection"
    with pytest.raises(InputError, match="for another k"):
        verify(path, tmp_path / "small.hdf5", k=3)


def test_a_ratio_comes_from_one_heat_of_fresh_builds(claim, tmp_path):
    said = {"of": "whole", "ratio": 1e9, "at_recall": 0.9, "over": ["rival", "capped"]}
    verified(claim({"of": "whole found=9", "recall": 0.9}, builds=1))
    found = verified(claim(said, builds=3))
    (check,), store = found.checks, Store(tmp_path / "out" / "claims")
    assert found.verdict == "not reproduced" and len(check.qps) == 2
    assert any("capped" in note and "0 of 3 builds" in note for note in check.notes)
    (heat,) = store.all(Heat)
    timed = {a.build for a in store.valid_answers() if a.id in {t.answers for t in heat.timings}}
    assert len(timed) == 6 and store.all(Build)[0].id not in timed
    assert len(found.charts()) == 2


def test_a_recall_out_of_reach_sinks_a_throughput(claim):
    reached, missed = ({"of": "capped", "qps": 1e-9, "at_recall": n} for n in (0.5, 0.9))
    found = verified(claim(reached, missed, builds=3))
    assert [check.outcome for check in found.checks] == ["holds", "fails"]


def test_data_that_cannot_be_had_is_not_testable_here(claim, tmp_path):
    (tmp_path / "catalog" / "datasets").mkdir()
    for name, rows in {"vast": 10**15, "absent": 10}.items():
        manifest = {"description": "", "terms": "", "metric": "euclidean", "dimension": 8}
        manifest |= {"rows": rows, "file": "nowhere.hdf5"}
        (tmp_path / "catalog" / "datasets" / f"{name}.yml").write_text(yaml.safe_dump(manifest))
    for dataset, reason in {"vast": "of memory", "absent": "nowhere", None: "public"}.items():
        found = verified(claim({"of": "whole found=8", "recall": 0.5}, dataset=dataset))
        assert found.verdict == "not testable here" and reason in found.differences[0].text


@pytest.mark.parametrize(
    ("assertion", "changes", "message"),
    [
        ({"qps": 1000}, {}, "throughput without recall, so add `at_recall`"),
        ({"ratio": 2, "over": ["rival"]}, {}, "throughput without recall"),
        ({"ratio": 2, "at_recall": 0.9}, {}, "without rivals"),
        ({"recall": 0.9}, {"recall_definition": None}, "no definition"),
        ({"recall": 0.9}, {"k": None}, "no cutoff"),
        ({"recall": 95}, {}, "<= 1"),
        ({"recall": 0.9}, {}, "name its search settings"),
        ({"recall": 0.9}, {"filtered": True}, "add --filters"),
    ],
)
def test_an_untestable_claim_is_refused(assertion, changes, message, claim):
    with pytest.raises(InputError, match=message):
        verified(claim({"of": "whole"} | assertion, **changes))


def test_the_bundled_claims_name_real_contenders():
    claims = [Claim.read(path.stem) for path in Catalog().glob("configs/claims/*.yml")]
    names = {name for claim in claims for a in claim.assertions for name in (a.of, *a.over)}
    assert len(claims) == 7 and all(read_contender(name, Catalog()).cells for name in names)


def published(real_data, name):
    with (real_data / "published" / name).open() as file:
        return list(csv.DictReader(file))


def neurips_figure(real_data, algorithm, dataset):
    points = [
        SimpleNamespace(
            mode="batch", qps=float(row["qps"]), recall=Estimate(*[float(row["recall/ap"])] * 3)
        )
        for row in published(real_data, "neurips21-t1.csv")
        if (row["algorithm"], row["dataset"]) == (algorithm, dataset)
    ]
    run = SimpleNamespace(goals=Goals(), conditions=SimpleNamespace(threads=32))
    return pytest.approx(operating_point(points, run).measured.recall.value, abs=1e-9)


def test_the_operating_point_gives_the_neurips_figures(real_data):
    assert neurips_figure(real_data, "faiss-t1", "bigann-1B") == 0.63451
    assert neurips_figure(real_data, "puck-t1", "bigann-1B") == 0.71468
    assert neurips_figure(real_data, "kst_ann_t1", "deep-1B") == 0.75189
    assert neurips_figure(real_data, "puck-t1", "msturing-1B") == 0.793812


def test_the_bundled_figures_are_the_published_ones(real_data):
    for name in ("bigann", "deep", "msturing"):
        claim = Claim.read(f"neurips21-{name}")
        (said,) = claim.assertions
        for entry, figure in (said.marks | {"faiss-t1": said.recall}).items():
            assert neurips_figure(real_data, entry.split()[0], claim.dataset) == figure
    ours = {
        "FaissIVF({})".format(
            a.of.removeprefix("faiss-ivf ").replace("n", "n_").replace(" ", ", ")
        ): a.recall
        for a in Claim.read("fashion-mnist-ivf").assertions
    }
    theirs = published(real_data, "fashion-mnist-faiss-ivf.csv")
    assert ours == {row["parameters"]: float(row["recall_at_10"]) for row in theirs}
