"""Relevance labels in a dataset."""

import numpy as np
import pytest
import pytrec_eval
from making import clustered, run_in

from annmark.data.opening import open_dataset
from annmark.measure.relevance import label_metrics, label_scores, labels_digest
from annmark.measure.workloads import make_workload, subset
from annmark.model import InputError
from annmark.report.experiments import read_results
from annmark.report.relevance import relevance_section
from annmark.studies.importing import import_dataset

ROWS, QUERIES = 40, 12


def imported(folder, labels, ids=True):
    lines = (f"{q} 0 {d} {grade}\n" for q in labels for d, grade in labels[q].items())
    (folder / "qrels").write_text("".join(lines))
    for name, count in (("d", ROWS), ("q", QUERIES)):
        np.save(folder / f"{name}.npy", clustered(count, seed=count))
        (folder / f"{name}.txt").write_text("\n".join(f"{name}{n}" for n in range(count)))
    own = {"attributes": folder / "d.txt", "query_attributes": folder / "q.txt"} if ids else {}
    output = folder / "labelled.hdf5"
    given = {"queries": folder / "q.npy", "qrels": folder / "qrels", **own}
    import_dataset(folder / "d.npy", output, "euclidean", **given)
    return open_dataset(output)


def random_labels(seed):
    """Some documents and one question have no vector; two queries have no label."""
    generator = np.random.default_rng(seed)
    return {
        f"q{q}": {f"d{d}": int(generator.integers(-1, 4)) for d in generator.choice(ROWS + 9, 15)}
        for q in range(QUERIES, 1, -1)
    }


@pytest.mark.parametrize("seed", range(3))
def test_label_scores_equal_those_of_pytrec_eval(tmp_path, seed):
    labels, rows = random_labels(seed), np.array([7, 0, 3, 11, 7])
    workload = subset(make_workload(imported(tmp_path, labels), 8), rows)
    ids = np.random.default_rng(seed).integers(-1, ROWS + 9, (len(rows), 10))
    expected = []
    for query, own in zip(rows, ids[:, :8].tolist(), strict=True):
        valid = [0 <= row < ROWS and row not in own[:place] for place, row in enumerate(own)]
        run = {f"d{row}" if valid[n] else f"miss{n}": -n for n, row in enumerate(own)}
        judge = pytrec_eval.RelevanceEvaluator(labels, ["ndcg_cut_8", "recall_8"])
        expected += judge.evaluate({f"q{query}": run}).values()
    found = label_scores(workload, ids)
    assert found["ndcg@8"] == pytest.approx([own["ndcg_cut_8"] for own in expected])
    assert found["label_recall@8"] == pytest.approx([own["recall_8"] for own in expected])
    assert label_metrics(subset(workload, np.array([1])), ids[:1]) == {}


def test_row_numbers_serve_only_if_all_fit(tmp_path):
    dataset = imported(tmp_path, {0: {39: 1}}, ids=False)
    assert dataset.table("qrels")["row"].to_pylist() == [39]
    digest = labels_digest(dataset)
    assert labels_digest(imported(tmp_path, {0: {39: 2}}, ids=False)) != digest
    with pytest.raises(InputError, match="names '40', but the vectors have no ids"):
        imported(tmp_path, {0: {1: 1, 40: 1}}, ids=False)
    with pytest.raises(InputError, match="letter case"):
        imported(tmp_path, {"q1": {"D1": 1}})


def test_exact_search_on_cranfield_sets_the_known_ceiling(real_data, tmp_path, cli):
    folder = real_data / "cranfield"
    files = {"queries": "queries.npy", "attributes": "corpus.jsonl", "qrels": "qrels.trec"}
    files["query-attributes"] = "queries.jsonl"
    options = [f"--{option}={folder / name}" for option, name in files.items()]
    cli("import", folder / "corpus.npy", "--metric", "cosine", "-o", "c.hdf5", *options)
    workload = make_workload(open_dataset(tmp_path / "c.hdf5"), 10)
    found = {n: round(e.value, 4) for n, e in label_metrics(workload, workload.truth.ids).items()}
    assert found == {"ndcg@10": 0.3736, "label_recall@10": 0.4136}


def test_a_sweep_is_charted_under_its_ceiling(tmp_path):
    for seed in (0, 1):  # the second labels must not meet the first's stored scores
        workload = make_workload(imported(tmp_path, random_labels(seed)), 10)
        run_in(tmp_path, tmp_path / "labelled.hdf5", ["exact"])
        newest = max(read_results(tmp_path / "results"), key=lambda found: found.run.created)
        charts = relevance_section(newest).charts
        ceiling = [e.value for e in label_metrics(workload, workload.truth.ids).values()] * 2
        assert [chart.rules[0].value for chart in charts] == ceiling
        assert [chart.series[-1].dots[0].y for chart in charts] == ceiling


@pytest.mark.parametrize(("query_start", "row_start"), [(0, 1), (1, 0), (1, 1)])
def test_row_numbers_from_1_are_refused(tmp_path, query_start, row_start):
    base, queries = clustered(ROWS, seed=ROWS), clustered(QUERIES, seed=QUERIES)
    near = np.square(queries[:-1, None] - base[:-1]).sum(axis=2).argsort(axis=1)[:, :4]

    def labels(query_start, row_start):
        return {q: dict.fromkeys(row + row_start, 1) for q, row in enumerate(near, query_start)}

    assert len(imported(tmp_path, labels(0, 0), ids=False).table("qrels")) == near.size
    with pytest.raises(InputError, match="count from 1"):
        imported(tmp_path, labels(query_start, row_start), ids=False)
