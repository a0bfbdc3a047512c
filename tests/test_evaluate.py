"""The figures of `evaluate`, against trec_eval and cases worked out by hand."""

import json

import numpy as np
import pytest
import pytrec_eval
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from annmark.metrics.agreement import weighted_kappa
from annmark.model import InputError
from annmark.studies.evaluate import evaluate

THEIRS = {"recall": "recall", "precision": "P", "ndcg": "ndcg_cut", "hit_rate": "success"}


def their_name(name):
    metric, _, k = name.partition("@")
    return f"{THEIRS[metric]}_{k}" if k else "recip_rank"


def write(path, text):
    path.write_text(text, "utf-8")
    return path


def write_labels(path, labels):
    return write(path, "".join(f"{q} 0 {d} {g}\n" for q in labels for d, g in labels[q].items()))


def write_run(path, run):
    """A string of letters is a ranking."""
    lines = (
        f"{q} Q0 {d} 0 {own[d] if isinstance(own, dict) else -place!r} tag\n"
        for q, own in run.items()
        for place, d in enumerate(own)
    )
    return write(path, "".join(lines))


def test_values_equal_the_output_of_trec_eval(real_data):
    folder = real_data / "trec_eval"
    lines = map(str.split, (folder / "out.test.aq").read_text().splitlines())
    expected = {(name, query): value for name, query, value in lines}
    cutoffs = [1, 5, 10, 15, 20, 30, 100, 200, 500, 1000]
    found = evaluate(folder / "qrels.test", folder / "results.test", k=cutoffs)
    ours = found.per_query | {"all": {name: e.value for name, e in found.metrics.items()}}
    texts = {(their_name(n), q): f"{v:.4f}" for q, own in ours.items() for n, v in own.items()}
    shared = texts.keys() & expected.keys()
    assert len(shared) == 4 * 31
    assert {key: texts[key] for key in shared} == {key: expected[key] for key in shared}


def test_cranfield_has_its_known_values(real_data, tmp_path, cli):
    folder = real_data / "cranfield"
    base, queries = (np.load(folder / f"{name}.npy") for name in ("corpus", "queries"))
    scores = queries @ (base / np.linalg.norm(base, axis=1, keepdims=True)).T
    run = {
        query: {row + 1: float(own[row]) for row in np.argsort(-own)[:100]}
        for query, own in enumerate(scores, 1)
    }
    write_run(tmp_path / "run", run)
    done = cli("evaluate", folder / "qrels.trec", "run", "-k", 10, "-k", 100, "--json")
    found = {name: round(e["value"], 4) for name, e in json.loads(done.stdout)["metrics"].items()}
    known = {"ndcg@10": 0.3736, "precision@10": 0.2440, "recall@10": 0.4136}
    known |= {"hit_rate@10": 0.8622, "recall@100": 0.7756, "mrr": 0.5401}
    assert found.items() >= known.items()


documents = st.sampled_from(["1", "2", "10", "9", "a", "B", "ab", "é", "d-7", "z"])
scores = st.sampled_from([0.0, -0.0, 1.0, 1 + 1e-10, -2.5]) | st.floats(-1e30, 1e30)


def files_of(values):
    own = st.dictionaries(documents, values, min_size=1)
    return st.dictionaries(st.sampled_from(["q1", "q2", "q3", "q4"]), own, min_size=1)


@settings(max_examples=100)
@given(files_of(st.integers(-2, 4)), files_of(scores), st.integers(1, 12))
def test_values_equal_those_of_pytrec_eval(tmp_path_factory, labels, run, k):
    labels["q0"], run["q0"] = {"a": 1}, {"a": 0.0}  # so that the files share an id
    assume(all(max(own.values()) >= 0 for own in labels.values()))  # or pytrec_eval may crash
    folder = tmp_path_factory.getbasetemp()
    paths = write_labels(folder / "labels", labels), write_run(folder / "run", run)
    found = evaluate(*paths, k=k, keep_unanswerable=True)
    expected = pytrec_eval.RelevanceEvaluator(labels, map(their_name, found.metrics)).evaluate(run)
    assert found.run.missing == len(labels.keys() - run.keys())
    for name, mean in found.metrics.items():
        values = [expected[q][their_name(name)] if q in run else 0 for q in labels]
        assert [found.per_query[q][name] for q in labels] == pytest.approx(values, abs=1e-12)
        assert mean.low <= mean.value == pytest.approx(np.mean(values))


@pytest.fixture
def small(tmp_path):
    labels = {"q1": {"a": 1}, "q2": {"a": 2, "b": 1}, "q3": {"c": 1}, "q4": {"a": 0}}
    run = {"q1": "ax", "q2": "xb", "q4": "a", "q9": "a"}
    return write_labels(tmp_path / "labels", labels), write_run(tmp_path / "run", run)


def test_what_is_left_out_is_counted_and_said(small, cli):
    found = evaluate(*small, k=2)
    assert found.basis == "computed over 3 answerable questions; 1 unanswerable left out"
    assert (found.run.missing, found.run.unlabelled) == (1, 1)
    assert found.metrics["recall@2"].value == pytest.approx(0.5)
    sizes = {name: (s.questions, s.metrics["recall@2"].value) for name, s in found.subsets.items()}
    assert sizes == {"relevant documents: one": (2, 0.5), "relevant documents: several": (1, 0.5)}
    printed = cli("evaluate", *small, "--per-query").stdout
    assert found.basis in printed and "scored 0: 1." in printed and "q3" in printed


def test_refusals_are_scored_apart(small, tmp_path):
    questions = write(tmp_path / "q.csv", "id,answerable,lang\nq1,yes,de\nq2,yes,en\nq5,no,en\n")
    answers = write(
        tmp_path / "a.csv", "id,answer\nq1,42\nq2,\nq4,Sorry: I don\u2019t know.\nq5,Paris\n"
    )
    found = evaluate(*small, questions=questions, slices=["lang"], answers=answers)
    assert found.basis.endswith("3 answerable questions; 2 unanswerable scored separately")
    own = found.abstention
    assert (own.abstention_rate.value, own.wrong_refusal_rate.value, own.missing) == (0.5, 0.5, 1)
    recalls = {name: subset.metrics["recall@10"].value for name, subset in found.subsets.items()}
    assert recalls.items() >= {"lang: de": 1, "lang: en": 0.5, "lang: (none)": 0}.items()
    flags = write(tmp_path / "a.jsonl", '{"qid":"q4","refused":true}\n{"qid":"q1","refused":false}')
    own = evaluate(*small, answers=flags).abstention
    assert (own.abstention_rate.value, own.wrong_refusal_rate.value) == (1, 0)
    with pytest.raises(InputError, match=r"row 0 .*: it is unanswerable"):
        evaluate(*small, questions=write(questions, "id,answerable\nq1,false\n"))


@pytest.mark.parametrize(
    ("first", "final", "limit", "losses"),
    [("xyzb", "bx", "retriever", (0.5, 0)), ("xyab", "xb", "reranker", (0, 0.5))],
)
def test_the_stage_that_loses_recall_is_named(tmp_path, first, final, limit, losses):
    labels = write_labels(tmp_path / "labels", {q: {"a": 1, "b": 1} for q in range(30)})
    first, final = (write_run(tmp_path / r, dict.fromkeys(range(30), r)) for r in (first, final))
    stages = evaluate(labels, final, k=2, first_stage=first).stages
    assert (stages.limit, stages.outside) == (limit, 0)
    assert (stages.lost_by_retriever.value, stages.lost_by_reranker.value) == losses
    assert stages.metrics["recall@4"].value == stages.ceiling.value == 1 - losses[0]
    assert evaluate(labels, final, k=2, first_stage=first, first_stage_k=2).stages.outside == 30


def test_two_runs_and_two_label_files(tmp_path, cli):
    labels = {q: {"a": 1, "b": q % 2, "x": 0} for q in range(60)}
    write_labels(tmp_path / "labels", labels)
    write_labels(tmp_path / "other", {q: {"a": 0, "x": 1} for q in labels})
    write_run(tmp_path / "old", dict.fromkeys(labels, "x"))
    write_run(tmp_path / "new", {q: "x" if q % 2 else "a" for q in labels})
    arguments = "evaluate", "labels", "old", "new", "-k", 1, "--other-labels", "other"
    found = json.loads(cli(*arguments, "--json").stdout)
    change = found["comparison"]["difference"]["ndcg@1"]
    assert 0 < change["low"] < change["value"] == 0.5
    subsets = found["comparison"]["subset_differences"].values()
    assert [subset["metrics"]["ndcg@1"]["value"] for subset in subsets] == [1, 0]
    own = found["agreement"]
    assert [own[n]["value"] for n in ("first", "second", "shift")] == [0.5, -0.5, -1]
    assert (own["shared_pairs"], own["unshared_pairs"]) == (120, 60)
    assert own["weighted_kappa"]["value"] == pytest.approx(-1)
    assert "better" in cli(*arguments).stdout


def test_kappa_equals_its_definition():
    generator = np.random.default_rng(0)
    first = generator.integers(4, size=400)
    second = np.clip(first + generator.integers(-1, 3, size=400), 0, 3)
    seen = np.histogram2d(first, second, np.arange(5))[0] / 400
    weights = np.subtract.outer(range(4), range(4)) ** 2
    chance = np.outer(seen.sum(axis=1), seen.sum(axis=0))
    found = weighted_kappa(first, second, np.arange(400) // 10)
    assert found.value == pytest.approx(1 - (weights * seen).sum() / (weights * chance).sum())
    assert found.low < found.value < found.high
    assert weighted_kappa(np.ones(3), np.ones(3), np.arange(3)) is None


def test_chunks_are_seeded_and_stay_text(small, tmp_path, cli):
    rows = (json.dumps({"_id": f"c{n}", "text": f"<script>{n}"}) for n in range(200))
    corpus = write(tmp_path / "corpus.jsonl", "\n".join(rows))
    draws = [evaluate(*small, corpus=corpus, seed=seed).chunks for seed in (0, 0, 1)]
    assert draws[0] == draws[1] != draws[2] and len(set(draws[0])) == 50
    cli("evaluate", *small, "--corpus", corpus, "--output", "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert page.count("&lt;script&gt;") == 50 and "<script>" not in page
