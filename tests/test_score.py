import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from making import clustered, small_dataset

from annmark import InputError, import_dataset
from annmark.studies.score import score

BASE, QUERIES = clustered(600), clustered(120, seed=1)
ORDER = np.square(QUERIES[:, None] - BASE.astype(float)).sum(axis=2).argsort(axis=1)
TRUTH = ORDER[:, :10]
ANSWERS = np.where(TRUTH < 150, ORDER[:, -10:], TRUTH)  # the old documents are never found
RECALL = pytest.approx((TRUTH >= 150).mean())
NAMES = np.array([f"d{row}" for row in range(600)])


def imported(folder, ids):
    era = np.where(np.arange(600) < 150, "<b>old</b>", "new")
    pq.write_table(pa.table({"id": ids, "era": era, "vector": list(BASE)}), folder / "b.parquet")
    asked = pa.table({"id": [f"q{n}" for n in range(120)], "vector": list(QUERIES)})
    pq.write_table(asked, folder / "q.parquet")
    import_dataset(folder / "b.parquet", folder / "d.hdf5", "l2", queries=folder / "q.parquet")
    return folder / "d.hdf5"


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return imported(tmp_path_factory.mktemp("score"), NAMES)


def lines(values):
    return "".join(f"{json.dumps(value)}\n" for value in values)


def recall(*arguments, **options):
    return score(*arguments, **options).metrics["recall@10"].value


BACKWARDS = list(enumerate(NAMES[ANSWERS].tolist()))[::-1]
TEXTS = {
    "lists.jsonl": lines(ANSWERS.tolist()),
    "names.jsonl": lines({"query": f"q{n}", "ids": ids, "scores": [0.5]} for n, ids in BACKWARDS),
    "hits.jsonl": lines({"qid": n, "hits": [{"id": d} for d in ids]} for n, ids in BACKWARDS),
    "pairs.csv": "query_id,doc_id,rank\n"
    + "".join(f"q{n},{d},{r}\n" for n, ids in BACKWARDS for r, d in [(99, "x"), *enumerate(ids)]),
    "grid.csv": "".join(",".join(map(str, row)) + "\r\n" for row in ANSWERS),
}


@pytest.mark.parametrize("name", [*TEXTS, "a.npy", "a.ivecs", "a.ibin", "a.parquet"])
def test_every_format_gives_the_same_recall(dataset, tmp_path, name):
    np.save(tmp_path / "a.npy", ANSWERS.astype(">u4"))
    np.insert(ANSWERS, 0, 10, axis=1).astype("<i4").tofile(tmp_path / "a.ivecs")
    np.append(ANSWERS.shape, ANSWERS).astype("<i4").tofile(tmp_path / "a.ibin")
    pq.write_table(pa.table({"ids": NAMES[ANSWERS].tolist()}), tmp_path / "a.parquet")
    if name in TEXTS:
        (tmp_path / name).write_text(TEXTS[name])
    assert recall(tmp_path / name, dataset) == RECALL


def test_numbers_are_read_as_rows_or_as_own_ids(tmp_path):
    own = np.random.default_rng(0).permutation(600)
    shuffled = imported(tmp_path, own)
    assert recall(ANSWERS, shuffled) == recall(own[ANSWERS], shuffled) == RECALL
    assert recall(ANSWERS, shuffled, ids="own") < 0.1
    with pytest.raises(InputError, match="--ids rows or --ids own"):
        score(ANSWERS, imported(tmp_path, np.append(np.arange(300), np.arange(301, 601))))


def test_faults_are_misses_and_are_counted(dataset, tmp_path):
    ragged = [[row[0], row[0], "gone", None, row[4]] for row in NAMES[TRUTH].tolist()]
    (tmp_path / "a.jsonl").write_text(lines(ragged))
    found = score(tmp_path / "a.jsonl", dataset)
    assert found.metrics["recall@10"].value == pytest.approx(0.2)
    assert (found.faults.repeated, found.faults.invalid, found.faults.missing) == (120, 120, 720)


def test_only_the_first_k_count(dataset):
    assert recall(np.roll(ORDER[:, :20], 10, axis=1), dataset) == 0


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        (ANSWERS[:-1], "119 rows"),
        (ANSWERS * 0.5, "whole numbers or text"),
        (TRUTH + 1, "count from 1"),
        (lines([{"query": "q0", "ids": [1]}]), "no answer to 119 queries"),
        (lines([{"query": "who", "ids": [1]}]), "no query who"),
        (lines([{"query": "q0", "ids": [1]}] * 2), "more than one row"),
        (lines([{"a": [1], "b": [2]}]), "which of a, b"),
    ],
    ids=range(7),
)
def test_bad_answers_are_refused(dataset, tmp_path, answers, message):
    if isinstance(answers, str):
        (tmp_path / "a.jsonl").write_text(answers)
        answers = tmp_path / "a.jsonl"
    with pytest.raises(InputError, match=message):
        score(answers, dataset)


def test_names_need_a_dataset_that_has_them(tmp_path):
    (tmp_path / "a.jsonl").write_text(lines(NAMES[TRUTH[:50]].tolist()))
    with pytest.raises(InputError, match="has no column id"):
        score(tmp_path / "a.jsonl", small_dataset(tmp_path))


def test_filters_count_leaks_and_leave_out_queries_without_a_match(dataset, tmp_path):
    found = score(TRUTH, dataset, where="era = 'new'")
    assert found.metrics["recall@10"].value == RECALL
    assert found.faults.leaked == (TRUTH < 150).sum()
    (tmp_path / "f.txt").write_text("era = 'none'\n" * 20 + "id IN ('d1', 'd200')\n" * 100)
    answers = np.repeat([[5, 6], [1, 200]], [20, 100], axis=0)
    found = score(answers, dataset, filters=tmp_path / "f.txt", slices=["era"])
    assert (found.task.queries, found.task.filters.unmatched_queries) == (100, 20)
    assert [part.estimate.value for part in found.breakdown.named().values()] == [1, 1]


def test_strata_by_weight_and_by_draw(dataset):
    each, old = (TRUTH >= 150).mean(axis=1), TRUTH[:, 0] < 150
    weighted = recall(ANSWERS, dataset, strata="era=new:0.1")
    assert weighted == pytest.approx(0.9 * each[old].mean() + 0.1 * each[~old].mean())
    drawn = score(ANSWERS, dataset, strata="era", draw=20).breakdown.named()
    assert [part.queries for part in drawn.values()] == [10, 10]


def test_a_draw_keeps_the_strata_that_it_was_drawn_from(dataset):
    hardest = score(ANSWERS, dataset, slices=["era"], strata="difficulty=0,0,0,1").breakdown
    drawn = score(ANSWERS, dataset, slices=["era"], strata="difficulty=0,0,0,1", draw=30).breakdown
    assert drawn.overall.queries == hardest.overall.queries == 30
    for name, part in hardest.named().items():
        assert drawn.named()[name].estimate.value == pytest.approx(part.estimate.value)
        assert drawn.named()[name].neighbours == part.neighbours


def test_the_command_leads_with_the_worst_slice(dataset, cli, tmp_path):
    np.save(tmp_path / "a.npy", ANSWERS)
    asked = ("score", "a.npy", "--dataset", dataset, "--slice", "era", "--slice", "difficulty")
    words = cli(*asked, "-o", "p.html").stdout
    assert words.startswith("recall@10 spreads by 1.000 over era: worst is <b>old</b> at 0.000")
    assert "<b>old</b>" not in (tmp_path / "p.html").read_text()
    found = json.loads(cli(*asked, "--json").stdout)
    assert found["metrics"]["recall@10"]["value"] == RECALL
    assert found["worst"]["slice"]["neighbours"] == (TRUTH < 150).sum()


def test_a_data_frames_ids_are_read_and_a_lost_rank_is_refused(dataset, tmp_path):
    path = tmp_path / "pairs.csv"

    def scored(rank, point=""):
        rows = [f"{n},{row}{point},{rank if n == 0 else 1}\n" for n, row in enumerate(TRUTH[:, 0])]
        path.write_text("query_id,doc_id,rank\n" + "".join(rows) + "0,,\n")
        return score(path, dataset, 1, ids="rows").metrics["recall@1"].value

    assert scored(1, ".0") == scored(1) == 1
    with pytest.raises(InputError, match="whole numbers"):
        scored(1, ".5")
    with pytest.raises(InputError, match=r"row 0 .* no rank"):
        scored("")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "".join(f"q{n},7,8\n" for n in range(120)), "or name the queries"),
        ("a.csv", ",0,1\n" + "".join(f"{n},7,8\n" for n in range(120)), "or name the queries"),
        ("a.csv", "qid,docid,score\n0,1,.1\n0,2,.9\n", "'score'.*best first"),
        ("a.csv", "qid,docid,bm25\n0,1,1\n0,2,9\n0,3,5\n", "'bm25'.*best first"),
        (
            "a.jsonl",
            lines({"q": f"q{n}", "ids": ids} for n, ids in BACKWARDS),
            "'q'.*order",
        ),
    ],
    ids=range(5),
)
def test_no_order_is_guessed(dataset, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        score(tmp_path / name, dataset)
