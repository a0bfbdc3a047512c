import json
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import small_dataset, write_algorithm

from annmark import InputError
from annmark.catalog.folders import Catalog
from annmark.metrics.ratios import cost_at, geometric, over_builds, steady_cost
from annmark.metrics.slices import Groups
from annmark.metrics.slicing import Slicing
from annmark.model import Build, Heat
from annmark.report.slices import direction
from annmark.store.records import Store
from annmark.studies.compare import compare
from annmark.studies.comparison import slice_changes
from annmark.studies.contenders import read_contender
from annmark.studies.matched import Standing

BRIEF = {"builds": 2, "rounds": 3, "round_seconds": 0.001, "isolation": "venv", "threads": 1}
KNOB = "metrics: [euclidean]\nsearch: {found: {default: 5, low: 1, high: %d}}"
PARTIAL = """
def search(self, query, k):
    return super().search(query, k)[: self.params["found"]]
"""


@pytest.fixture
def catalog(tmp_path):
    """Adapters whose recall is a tenth of their knob."""
    write_algorithm(tmp_path / "catalog", "whole", PARTIAL, KNOB % 10)
    write_algorithm(tmp_path / "catalog", "capped", PARTIAL, KNOB % 7)
    return tmp_path / "catalog"


@pytest.fixture
def dataset(tmp_path):
    return small_dataset(tmp_path, rows=300, queries=100)


def test_a_level_between_two_settings_is_a_mixture_of_them():
    settings = [(0.8, 1.0), (1.0, 3.0), (0.95, 9.0)]
    assert cost_at(0.9, settings) == pytest.approx(2)
    assert cost_at(0.5, settings) == 1
    assert cost_at(0.96, [(0.8, 1.0), (0.95, 2.0)]) is None


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0.1, 10)), min_size=1), st.floats(0, 1))
def test_more_recall_is_never_cheaper(settings, share):
    top = max(recall for recall, _ in settings)
    assert cost_at(share * top, settings) <= cost_at(top, settings) + 1e-9


def test_intervals_over_builds_cover_the_truth_under_unequal_spreads():
    draw = np.random.default_rng(0).normal
    found = [geometric(np.exp(draw(0.1, 0.05, 4)), np.exp(draw(0, 0.01, 4))) for _ in range(2000)]
    assert 0.93 < np.mean([each.low <= np.exp(0.1) <= each.high for each in found]) < 0.98


def test_interval_is_welchs():
    from scipy.stats import ttest_ind

    a, b = [1, 2, 4, 8], [3, 3.5, 9]
    found = over_builds(a, b)
    expected = ttest_ind(a, b, equal_var=False).confidence_interval()
    assert (found.low, found.high) == pytest.approx(expected)


def test_a_neighbours_stalls_are_left_out_but_a_librarys_own_count():
    latencies = np.full((5, 100), 2e-5)
    latencies[:, 7] = 0.004
    assert steady_cost(1 / latencies.mean(axis=1), latencies.ravel()) == pytest.approx(2e-5)

    def standing(wall):
        return Standing(None, 0.9, wall=wall, steady=[100, 101, 99])

    assert standing([50, 90, 70]).over(standing([95, 60, 80])).value == pytest.approx(1)
    assert standing([50, 51, 49]).over(standing([100, 102, 98])).value == pytest.approx(0.5)
    doubtful = standing([40, 60, 50]).over(standing([100, 90, 95]))
    assert doubtful.value == pytest.approx(1) and doubtful.low < 0.5


def test_sides_share_one_heat_and_no_build_and_a_rerun_builds_nothing(dataset, tmp_path):
    def run():
        results = tmp_path / "results"
        found = compare("hnswlib M=4", "hnswlib M=4", dataset, results=results, **BRIEF)
        return found, Store(results / "compare")

    found, store = run()
    (heat,) = store.all(Heat)
    timed = {timing.answers for timing in heat.timings}
    assert heat.purpose == "comparison"
    assert len({answers.build for answers in store.valid_answers() if answers.id in timed}) == 4
    row = found.rows[0]
    assert row.qps_ratio.low < row.qps_ratio.value < row.qps_ratio.high
    assert (row.recall, row.recall_difference.value) == ("no difference", 0)
    assert row.a.hits.shape == (2, 100, 10)
    assert row.b.hits.mean() == pytest.approx(row.b.recall)
    assert len(run()[1].all(Build)) == 4


def test_lost_recall_is_a_regression(cli, catalog, dataset, tmp_path):
    (tmp_path / "a b.yml").write_text("algorithms: {whole: {search: {found: 10}}}")
    options = ["--dataset", dataset, "--catalog", catalog, "--builds", 2, "--rounds", 3]
    done = cli(
        "compare", "a b.yml", "whole found=6", *options, "--isolation=venv", "--json", code=1
    )
    found = json.loads(done.stdout)
    (row,) = found["levels"]
    assert found["regression"] and (row["level"], row["recall"]) == (None, "lower")
    assert row["recall_difference"]["value"] == pytest.approx(-0.4)


def test_a_level_out_of_reach_is_not_extrapolated(catalog, dataset):
    found = compare("whole", "capped", dataset, catalogs=[catalog], levels=[0.55, 0.9], **BRIEF)
    matched, lost = found.rows
    assert matched.qps_ratio and matched.recall == "matched"
    assert (lost.qps_ratio, lost.b.reached, lost.speed) == (None, 0, "slower")
    assert found.verdict == "slower" and not found.passed


def test_a_free_side_meets_a_fixed_one_at_its_recall(catalog, dataset):
    (row,) = compare("capped found=3", "whole", dataset, catalogs=[catalog], **BRIEF).rows
    assert row.level == pytest.approx(0.3) and row.b.searches == [{"found": 3}] * 2


def test_a_failure_does_not_pass(catalog, dataset):
    write_algorithm(catalog, "broken", "def search(self, query, k): raise ValueError('no')")
    found = compare("broken", "whole", dataset, catalogs=[catalog], **BRIEF)
    assert found.verdict == "inconclusive" and not found.passed
    assert "ValueError" in found.failures[0].message


def test_a_pin_makes_another_environment(tmp_path):
    plain, pinned = (
        read_contender(spec, Catalog()).cells[0].algorithm
        for spec in ("faiss-ivf", "faiss-ivf nlist=8 Faiss_CPU==1.9.0")
    )
    assert set(pinned.pins.split()) - set(plain.pins.split()) == {"Faiss_CPU==1.9.0"}
    assert len(pinned.pins.split()) == len(plain.pins.split()) and pinned.name != plain.name

    wheel, pins = tmp_path / "hnswlib-1-py3-none-any.whl", set()
    for content in ("one", "two"):
        with zipfile.ZipFile(wheel, "w") as archive:
            archive.writestr("hnswlib.py", content)
        pins.add(read_contender(f"hnswlib hnswlib=={wheel}", Catalog()).cells[0].algorithm.pins)
    assert len(pins) == 2


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("", "empty"),
        ("hnswlib m=16", "unknown parameter 'm'"),
        ("hnswlib 16", "neither NAME=VALUE"),
        ("hnswlib M=4 M=8", "stands twice"),
        ("hnswlib 'M=4", "quotation"),
        ("diskann complexity=100", "build.complexity=100 or search.complexity=100"),
        ("faiss-ivf faiss==1.9.0", "unknown package 'faiss'"),
        ("faiss-ivf faiss-cpu==new", "neither a version nor a wheel"),
        ("hnswlib strategy=post", "need --where or --filters"),
        ("missing.yml", "missing.yml"),
    ],
)
def test_bad_sides_are_refused(spec, message, dataset):
    with pytest.raises(InputError, match=message):
        compare("exact", spec, dataset, **BRIEF)


def test_configs_must_agree_on_the_conditions(tmp_path, dataset):
    for k in (5, 10):
        (tmp_path / f"{k}.yml").write_text(f"{{k: {k}, algorithms: [exact]}}")
    with pytest.raises(InputError, match="differ in `k`"):
        compare(tmp_path / "5.yml", tmp_path / "10.yml", dataset, **BRIEF)


@pytest.mark.parametrize(("loss", "fewest", "most"), [(0, 0, 4), (0.3, 36, 40)])
def test_a_slice_that_builds_serve_by_luck_has_moved_only_beyond_that_luck(loss, fewest, most):
    generator, codes = np.random.default_rng(0), np.arange(2000) % 2
    slicing = Slicing((Groups.of("topic", "ab", codes),), np.full(2000, 10), np.ones(2000))

    def builds(loss):
        recalls = 0.8 - codes * generator.normal(loss, 0.04, (4, 1))
        return generator.random((4, 2000, 10)) < recalls[:, :, None]

    changes = [slice_changes(slicing, builds(loss), builds(0), paired=False) for _ in range(40)]
    assert fewest <= sum(bool(direction(c.named()["topic: b"])) for c in changes) <= most
