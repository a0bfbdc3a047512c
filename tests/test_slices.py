from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import clustered

from annmark.data.buckets import bucket
from annmark.data.checks import checked_dataset
from annmark.data.slicing import groups_for, make_slicing, strata_for
from annmark.measure.workloads import make_workload
from annmark.metrics.slices import Groups, break_down, break_down_change
from annmark.metrics.slicing import Slicing
from annmark.metrics.strata import draw, draw_evenly, reweight
from annmark.model import InputError
from annmark.report.slices import change_headline, headline, skew_notes

ROWS, QUERIES = 1000, 200
DOCUMENTS = pa.table(
    {
        "Date": [date(2024, 12, 31) - timedelta(row // 5) for row in range(ROWS)],
        "lang": [["en", "de", None][row % 3] for row in range(ROWS)],
        "tags": [[["a", "b", "a"], ["b"], [], None][row % 4] for row in range(ROWS)],
        "size": np.arange(ROWS) * 1.5,
    }
)
ASKED = pa.table({"lang": ["en"] * 180 + ["de"] * 20, "tenant": np.arange(QUERIES) % 5})


@pytest.fixture(scope="module")
def workload():
    dataset = checked_dataset("d", "d", "euclidean", clustered(ROWS), clustered(QUERIES, seed=1))
    tables = {"attributes": lambda: DOCUMENTS, "query_attributes": lambda: ASKED}
    return make_workload(replace(dataset, tables=tables), 10)


def slices_of(workload, hits, word):
    (split,) = make_slicing(workload, [word]).break_down(hits).splits
    return {part.label: part for part in split.slices}


def test_a_document_slice_counts_every_neighbour_in_it(workload):
    truth = workload.truth.ids[:, :10]
    hits = truth // 5 < 90
    found = slices_of(workload, hits, "age@90")
    assert [part.estimate.value for part in found.values()] == [1, 0]
    assert found[">= 90 days"].neighbours == (~hits).sum()
    assert found[">= 90 days"].corpus_share == 0.55
    top = slices_of(workload, hits, "top:age@90")[">= 90 days"]
    assert top.queries == (~hits[:, 0]).sum()
    assert top.estimate.value == pytest.approx(hits[~hits[:, 0]].mean())


def test_a_list_puts_a_neighbour_in_several_slices_once_each(workload):
    kind = workload.truth.ids[:, :10] % 4
    found = slices_of(workload, kind == 0, "tags")
    sizes = {label: part.neighbours for label, part in found.items()}
    assert sizes == {"a": (kind == 0).sum(), "b": (kind < 2).sum(), "(none)": (kind > 1).sum()}
    assert [part.corpus_share for part in found.values()] == [0.25, 0.5, 0.5]


@pytest.mark.parametrize(
    ("word", "labels"),
    [
        ("date@quarter", ["2024 Q2", "2024 Q3", "2024 Q4"]),
        ("date", [f"2024-{month:02}" for month in range(6, 13)]),
        ("date@2024-10-01", ["< 2024-10-01", ">= 2024-10-01"]),
        ("size@30,900", ["< 30", "30 to < 900", ">= 900"]),
        ("size", ["< 370", "370 to < 750", "750 to < 1120", ">= 1120"]),
        ("lang", ["de", "en", "(none)"]),
        ("tenant", list("01234")),
        ("difficulty", ["easiest", "easier", "harder", "hardest"]),
    ],
)
def test_buckets_add_up_to_the_mean(workload, word, labels):
    hits = np.random.default_rng(0).random((QUERIES, 10)) < 0.8
    found = slices_of(workload, hits, word)
    assert list(found) == labels
    assert sum(p.share * p.estimate.value for p in found.values()) == pytest.approx(hits.mean())


@pytest.mark.parametrize(
    "word", ["nope", "", "query:size", "query:age", "lang@3", "size@9,1", "size@x", "date@soon"]
)
def test_wrong_words_are_refused(workload, word):
    with pytest.raises(InputError, match=repr(word)):
        groups_for(workload, word)


@given(st.lists(st.none() | st.floats(width=32), min_size=1, max_size=30))
def test_buckets_keep_the_order_of_any_numbers(numbers):
    labels, codes = bucket(pa.array(numbers, pa.float64()))
    assert len(set(labels)) == len(labels) > codes.max() >= codes.min() >= 0
    assert (np.diff(codes[np.argsort(np.array(numbers, float))]) >= 0).all()


def test_the_many_rare_values_are_lumped():
    labels, codes = bucket(pa.array([f"t{n}" for n in range(100)]), met=np.array([99]))
    assert (len(labels), labels[codes[99]], labels[codes[98]]) == (41, "t99", "(other)")


def test_short_lists_of_neighbours_are_not_misses():
    groups = Groups.of("g", ["x"], np.array([[0, 0, -1], [0, 0, 0]]))
    found = break_down(np.array([[1, 1, 0], [0, 0, 0]]), [groups], wanted=np.array([2, 3]))
    assert found.overall.estimate.value == found.named()["g: x"].estimate.value == 0.5


def clustered_slice(rng, queries, recall, kind):
    """Hits and codes for which slice 0 has that recall."""
    inside = rng.random((queries, 10)) < rng.beta(0.5, 1.5, (queries, 1))
    chance = np.full((queries, 1), recall)
    if kind == "together":
        chance = rng.random((queries, 1)) < recall
    if kind == "heavy":  # the rare queries that lie wholly inside hold all of the misses
        whole = rng.random((queries, 1)) < 0.1
        inside, chance = whole | (np.arange(10) == 0), 1 - whole * (1 - recall) * 1.9
    inside[0, 0] = True
    return rng.random((queries, 10)) < chance, np.where(inside, 0, -1)


@pytest.mark.parametrize("kind", ["apart", "together", "heavy"])
@pytest.mark.parametrize("recall", [0.6, 0.95, 0.999])
@pytest.mark.parametrize("queries", [5, 30, 500])
def test_intervals_cover_a_document_slice(kind, recall, queries):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(300):
        hits, codes = clustered_slice(rng, queries, recall, kind)
        found = break_down(hits, [Groups.of("g", ["x"], codes)]).named()["g: x"].estimate
        covered += found.low <= recall <= found.high
    assert covered >= 0.93 * 300


def test_reweighted_intervals_cover():
    rng, covered = np.random.default_rng(0), 0
    groups = Groups.of("g", "ab", (np.arange(200) < 10).astype(int))
    weights = reweight(groups, np.array([0.7, 0.3]))
    for _ in range(300):
        found = break_down(rng.random(200) < 0.99 - 0.1 * groups.codes, weights=weights).overall
        covered += found.estimate.low <= 0.96 <= found.estimate.high
    assert covered >= 0.93 * 300


def test_many_alike_slices_seldom_differ():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(100):
        groups = Groups.of("g", list(map(str, range(30))), rng.integers(30, size=3000))
        alarms += bool(break_down(rng.random(3000) < 0.7, [groups]).widest())
    assert alarms <= 5


def test_the_headline_leads_with_the_credibly_worst_slice():
    codes = np.repeat([0, 1, 2], [840, 159, 1])
    hits = np.random.default_rng(0).random((1000, 10)) < np.array([0.99, 0.62, 0])[codes, None]
    found = break_down(hits, [Groups.of("age", ["new", "old", "lone"], codes)])
    assert headline(found, "recall").startswith("recall spreads by 0.3")
    assert "worst is old at 0.6" in headline(found, "recall")


def test_a_sure_but_tiny_difference_lets_the_mean_stand():
    codes = np.arange(100_000) % 2
    assert not break_down(0.9 + 0.02 * codes, [Groups.of("g", "ab", codes)]).widest()


def test_a_flat_mean_cannot_hide_a_gain_and_a_loss():
    codes = np.arange(400) % 2
    change = break_down_change(0.7 + 0.2 * codes, np.full(400, 0.8), [Groups.of("g", "ab", codes)])
    assert change.overall.estimate.value == pytest.approx(0)
    assert "fell by 0.100 in g: a and rose by 0.100 in g: b" in change_headline(change, "recall")


@pytest.mark.parametrize("shares", ["0.3,0.7,0", "de:30%", "de:0.3, en:0.7"])
def test_strata_by_weight_and_by_draw(workload, shares):
    hits = np.repeat(np.arange(QUERIES)[:, None] < 180, 10, axis=1)
    found = make_slicing(workload, [], f"query:lang={shares}").break_down(hits)
    assert found.overall.estimate.value == pytest.approx(0.7)
    assert hits[draw(*strata_for(workload, f"query:lang={shares}"), 60)].mean() == 0.7


@pytest.mark.parametrize(
    "text",
    [
        "lang=1",
        "lang=.5,.6,0",
        "lang=fr:1",
        "lang=de:-1",
        "lang=de:nan",
        "tags",
        "query:lang=corpus",
    ],
)
def test_impossible_strata_are_refused(workload, text):
    with pytest.raises(InputError):
        make_slicing(workload, [], text)


def test_an_even_draw_is_weighted_back():
    codes = np.repeat([0, 1, 2], [900, 95, 5])
    rows, weights = draw_evenly(Groups.of("g", "abc", codes), 65)
    assert np.bincount(codes[rows]).tolist() == [30, 30, 5]
    assert np.average(codes[rows], weights=weights) == pytest.approx(codes.mean())


def test_a_skewed_sample_is_pointed_out(workload):
    found = make_slicing(workload, ["lang", "query:lang"]).break_down(np.ones((QUERIES, 10)))
    (note,) = skew_notes(found)
    assert "query:lang: en makes up 90% of the mean and 33% of the corpus" in note


def test_stored_arrays_give_the_same_report(workload, tmp_path):
    slicing = make_slicing(workload, ["tags", "tenant"], "age@90=0.7,0.3")
    np.savez(tmp_path / "run.npz", **slicing.arrays())
    stored = Slicing.from_arrays(dict(np.load(tmp_path / "run.npz")))
    hits = np.random.default_rng(0).random((QUERIES, 10)) < 0.8
    assert stored.break_down(hits) == slicing.break_down(hits)
    assert stored.strata == "top:age@90: 70% < 90 days, 30% >= 90 days"
