"""Labels and runs as people save them."""

import gzip

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from annmark.data import trec
from annmark.data.judgements import read_labels, read_run
from annmark.model import InputError
from annmark.studies.evaluate import evaluate

LABELS = [("007", "1.10", 2), ("007", "1.1", 0), ("8", "1e5", 1)]
LABEL_FILES = {
    "qrels": "007 0 1.10 2\n007 0 1.1 0\n8 0 1e5 1",
    "messy.txt": "\ufeff# by Å\r\n\r\n 007\t0  1.10 2 sure\r\n007 0 1.1 0\r8 0 1e5 1\n8 0 1e5 1\n",
    "three.txt": "007 1.10 2\n007 1.1 0\n8 1e5 1\n",
    "beir.tsv": "query-id\tcorpus-id\tscore\n007\t1.10\t2\n007\t1.1\t0\n8\t1e5\t1\n",
    "beir.txt": "query-id\tcorpus-id\tscore\n007\t1.10\t2\n007\t1.1\t0\n8\t1e5\t1\n",
    "marco.tsv": "007\t0\t1.10\t2\n007\t0\t1.1\t0\n8\t0\t1e5\t1\n",
    "spaces.tsv": "007 0 1.10 2\n007 0 1.1 0\n8 0 1e5 1\n",
    "sheet.csv": "Grade;Doc ID;QID\n2,0;1.10;007\n0,0;1.1;007\n1,0;1e5;8\n",
    "nested.json": '{"007": {"1.10": 2, "1.1": 0}, "8": {"1e5": 1}}',
    "lists.jsonl": '{"qid":"007","doc_ids":["1.10","1.1"],"rel":[2,0]}\n'
    '{"qid":"8","doc_ids":["1e5"],"rel":[1]}',
}


def rows(pairs):
    columns = pairs.questions.take(pairs.question).to_pylist(), pairs.document.to_pylist()
    return list(zip(*columns, pairs.value.tolist(), strict=True))


@pytest.fixture
def save(tmp_path):
    def write(name, text):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", LABEL_FILES)
def test_every_form_gives_the_same_labels(save, name):
    assert rows(read_labels(save(name, LABEL_FILES[name]))) == LABELS


def test_parquet_gzip_and_small_blocks(save, tmp_path, monkeypatch):
    columns = list(zip(*LABELS, strict=True))
    pq.write_table(pa.table(columns, ["qid", "docno", "label"]), tmp_path / "labels.parquet")
    assert rows(read_labels(tmp_path / "labels.parquet")) == LABELS
    monkeypatch.setattr(trec, "BLOCK_LETTERS", 1)
    messy = LABEL_FILES["messy.txt"]
    assert rows(read_labels(save("a.gz", gzip.compress(messy.encode())))) == LABELS
    with pytest.raises(InputError, match="line 7: 2 fields"):
        read_labels(save("cut", messy + "9 0"))
    with pytest.raises(InputError, match="line 7: the grade 'high'"):
        read_labels(save("word", messy + "9 0 a high"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("run", "q Q0 a 9 0.1 x more words\nq Q0 b 9 0.2 x\n"),
        ("run.csv", "query_id,doc_id,distance\nq,a,0.2\nq,b,0.1\n"),
        ("run.csv", "query_id,doc_id,rank\nq,a,2\nq,b,1\n"),
        ("run.jsonl", '{"query_id": "q", "doc_ids": ["b", "a"]}'),
        ("run.jsonl", '{"query_id": "q", "doc_ids": ["a", "b"], "scores": [1, 2]}'),
        ("run.jsonl", '{"query_id": "q", "doc_ids": ["a", "b"], "rank": [2, 1]}'),
        ("run.json", '{"q": ["b", "a"]}'),
    ],
)
def test_every_form_gives_the_same_order(save, name, text):
    assert [d for _, d, _ in sorted(rows(read_run(save(name, text))), key=lambda r: -r[2])] == [
        *"ba"
    ]


def test_a_question_without_documents_is_unanswerable(save):
    run = save("run", "1 Q0 5 1 1 x\n")
    for labels in (save("a.csv", "qid,docid\n1,5\n2,\n"), save("a.json", '{"1":[5],"2":[]}')):
        found = evaluate(labels, run)
        assert (found.questions.unanswerable, found.metrics["mrr"].value) == (1, 1)


GOOD_LABELS, GOOD_RUN = "q1 0 d1 1\nq2 0 d2 1\n", "q1 Q0 d1 1 2.5 x\n"


@pytest.mark.parametrize(
    ("labels", "run", "message"),
    [
        (GOOD_RUN, GOOD_LABELS, "is a run; name the labels first"),
        (GOOD_LABELS, GOOD_LABELS, "4 fields where"),
        (GOOD_LABELS, "q1 d1 1\n", "give any other layout a header"),
        (GOOD_LABELS, "", "holds no rows"),
        (GOOD_LABELS, GOOD_RUN.encode("utf-16"), "not UTF-8"),
        (GOOD_LABELS, GOOD_RUN + "\nq1 Q0 d1 2 1 x\n", "line 3: question 'q1' has the document"),
        (GOOD_LABELS + "q1 0 d1 2\n", GOOD_RUN, "line 3: .* a second time"),
        (GOOD_LABELS, GOOD_RUN + "q1 Q0 d2 2 nan x\n", "line 2: the score 'nan'"),
        (GOOD_LABELS, GOOD_RUN + "q1 Q0 my doc 2 1 x\n", "line 2: the rank 'doc'"),
        (GOOD_LABELS, GOOD_RUN + "q1 Q0 d2 2 1", "line 2: 5 fields"),
        ("q1 0 d1 0.5\n", GOOD_RUN, "line 1: the grade 0.5"),
        ("q1 0 d1 0\n", GOOD_RUN, "calls no document relevant"),
        ("qid,docid,stars\nq1,d1,0\n", GOOD_RUN, "no grade column"),
        (GOOD_LABELS, "1 Q0 d1 1 1 x\n", "a prefix"),
        (GOOD_LABELS, GOOD_RUN + "Q2 Q0 d2 1 1 x\n", r"letter case \('q2' and 'Q2'\)"),
        (GOOD_LABELS, "q1 Q0 d001 1 1 x\n", "leading zeros"),
        (GOOD_LABELS, "q1 Q0 d1#3 1 1 x\n", "a chunk's number"),
        (GOOD_LABELS, "q1 Q0 77 1 1 x\n", "perhaps of rows"),
    ],
)
def test_bad_input_is_refused_with_its_cause(save, labels, run, message):
    with pytest.raises(InputError, match=message):
        evaluate(save("labels", labels), save("run", run))


def test_distances_that_pass_for_scores_are_pointed_out(save, caplog):
    read_run(save("run", "q Q0 a 1 0.1 x\nq Q0 b 2 0.2 x\n"))
    assert "scores rise with the rank" in caplog.text


def ranking(header, line):
    return header + "".join(line.format(n=n, back=-n) + "\n" for n in range(12))


@pytest.mark.parametrize(
    ("read", "name", "text", "message"),
    [
        (read_labels, "a.jsonl", '{"qid":1,"doc_ids":[1,2],"stars":[0,1]}', "no grade.*stars"),
        (read_labels, "a.csv", "qid,docid,place\n1,2,0\n", "no grade column"),
        (read_run, "a.csv", "qid,docid\n1,2\n", "no score column"),
        (read_run, "a.jsonl", '{"qid":1,"doc_ids":[1,2],"bm25":[0,1]}', "'bm25' could be a score"),
        (read_run, "a.csv", "qid,docid,rank,ce\n1,a,1,.1\n1,b,2,.9\n", "'ce' could be a score"),
        (read_run, "a.jsonl", '{"qid":1,"doc_ids":[1]}\n{"qid":1,"doc_ids":[2]}', "several rank"),
        (read_run, "run", ranking("", "q Q0 d{n} {n} {n} x"), "scores rise"),
        (read_run, "a.csv", ranking("qid,docid,score\n", "q,d{n},{n}"), "scores rise"),
        (read_run, "a.csv", ranking("qid,docid,distance\n", "q,d{n},{back}"), "distances fall"),
    ],
    ids=range(9),
)
def test_grades_and_orders_are_not_guessed(save, read, name, text, message):
    with pytest.raises(InputError, match=message):
        read(save(name, text))


def test_columns_that_agree_with_the_rank_are_let_be(save):
    text = ranking(",qid,docid,rank,bm25,ms,title\n", "{n},q,d{n},{n},{back},7,words")
    assert read_run(save("a.csv", text)).value.tolist() == [-n for n in range(12)]


def test_ids_that_lost_their_zeros_are_refused_though_others_match(save):
    labels = "q 0 100 1\n" + ranking("", "q 0 0{n} 1")
    run = "q Q0 100 1 1 x\n" + ranking("", "q Q0 {n} 1 1 x")
    with pytest.raises(InputError, match="leading zeros"):
        evaluate(save("labels", labels), save("run", run))
