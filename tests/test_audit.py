import json
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from making import clustered

from annmark import InputError
from annmark.data.querylog import Columns
from annmark.exact import nearest
from annmark.exact.dated import nearest_as_of
from annmark.studies.audit import audit

BASE, START = clustered(1000), datetime(2025, 1, 1)
NAMES = np.array([f"d{row}" for row in range(1000)])
ADDED = np.array([START + timedelta(hours=row - 500) for row in range(1000)])


@pytest.fixture
def files(tmp_path):
    write_corpus(tmp_path / "corpus.parquet")
    return tmp_path / "corpus.parquet", tmp_path / "log.parquet", tmp_path / "audits", "euclidean"


def write_corpus(path, rows=slice(None), **changes):
    columns = {"id": NAMES[rows], "added": ADDED[rows], "vector": list(BASE[rows])}
    pq.write_table(pa.table(columns | changes), path)


def write_log(path, day=0, count=300, lost=(0, 0), delay=0, **changes):
    """An exact index, but that it loses a share of the common and of the rare tenant's answers."""
    rng, queries = np.random.default_rng(day), clustered(count, seed=day + 1)
    times = np.array([START + timedelta(day, int(s)) for s in rng.integers(86_400, size=count)])
    far = np.square(queries[:, None] - BASE).sum(axis=2)
    far[times[:, None] - timedelta(hours=delay) < ADDED] = np.inf
    order, rare = far.argsort(axis=1), np.arange(count) % 10 == 0
    wrong = rng.random((count, 10)) < np.where(rare, lost[1], lost[0])[:, None]
    columns = {
        "vector": list(queries),
        "ids": NAMES[np.where(wrong, order[:, 100:110], order[:, :10])].tolist(),
        "time": times,
        "tenant": np.where(rare, "rare", "common"),
    }
    pq.write_table(pa.table(columns | changes), path)
    return times


def recall(*arguments, **options):
    return audit(*arguments, **options).score.metrics["recall@10"].value


@settings(max_examples=25)
@given(st.integers(0, 99), st.integers(1, 200), st.integers(1, 40))
def test_dated_truth_is_exact_among_the_rows_of_its_time(seed, rows, moments):
    rng = np.random.default_rng(seed)
    base, queries = rng.integers(4, size=(2, 200, 3)).astype(np.float32)
    base, added, asked = (
        base[:rows],
        rng.integers(moments, size=rows),
        rng.integers(-1, moments, 12),
    )
    found = nearest_as_of(base, queries[:12], "euclidean", 5, added, asked)
    for query, time, ids in zip(queries, asked, found.ids, strict=False):
        own = nearest(base, query[None], "euclidean", 5, rows=np.flatnonzero(added <= time))
        assert ids[ids >= 0].tolist() == own.ids[0].tolist()


def test_later_documents_do_not_count(files):
    times = write_log(files[1])
    assert recall(*files) == 1
    write_log(
        files[1], time=[int((t - datetime(1970, 1, 1)).total_seconds()) * 1000 for t in times]
    )
    assert recall(*files) == 1
    write_corpus(files[0], added=[moment.date() for moment in ADDED])
    assert recall(*files) == 1
    write_corpus(files[0], added=[START - timedelta(1)] * 1000)
    assert recall(*files) < 0.6


def test_a_slow_indexer_is_seen_unless_allowed_for(files):
    write_log(files[1], delay=48)
    assert recall(*files) < 0.95
    assert recall(*files, lag=48 * 3600) == recall(*files, lag=96 * 3600) == 1


def test_deleted_documents_are_misses_unless_excused(files):
    write_log(files[1])
    write_corpus(files[0], np.arange(1000) % 10 > 0)
    assert 0.85 < recall(*files) < 0.95
    assert recall(*files, excuse_deleted=True) == 1


def write_filtered(files, leaky=False, **changes):
    """Each query finds the nearest documents of its time and its tenant; tenant 4 has none."""
    write_corpus(files[0], tenant=np.arange(1000) % 4)
    queries, tenant = clustered(100, seed=1), np.arange(100) % 5
    times = ADDED[np.arange(100) * 9 + 10]
    far = np.square(queries[:, None] - BASE).sum(axis=2)
    foreign = np.arange(1000) % 4 != tenant[:, None]
    far[(times[:, None] < ADDED) | (foreign & (not leaky))] = np.inf
    ids = [NAMES[own.argsort()[: min(10, np.isfinite(own).sum())]].tolist() for own in far]
    columns = {"vector": list(queries), "ids": ids, "time": times, "tenant": tenant}
    pq.write_table(pa.table(columns | changes), files[1])


def test_filtered_queries_are_scored_among_the_matches_of_their_time(files, tmp_path):
    write_filtered(files)
    found = audit(*files, where="tenant = query.tenant", slices=["query:tenant"]).score
    assert (found.metrics["recall@10"].value, found.task.queries) == (1, 80)
    assert (found.faults.missing, found.faults.leaked) == (0, 0)
    (tmp_path / "each.sql").write_text("".join(f"tenant = {n % 5}\n" for n in range(100)))
    assert recall(*files, filters=tmp_path / "each.sql", sample=40) == 1
    assert recall(*files, where="true") < 0.4

    write_filtered(files, leaky=True)
    found = audit(*files, where="tenant = query.tenant")
    assert found.score.faults.leaked > 400 and found.score.metrics["recall@10"].value < 0.4
    assert recall(*files) == 1


def test_filters_that_go_untold_are_refused(files):
    write_filtered(files)
    with pytest.raises(InputError, match=r"--where 'tenant = query\.tenant'"):
        audit(*files)
    write_log(files[1], filter=[None] * 299 + [{"lang": "de"}])
    with pytest.raises(InputError, match="'filter' holds filters"):
        audit(*files)
    assert not files[2].exists()
    assert recall(*files, where="true") == 1
    write_log(files[1], where=[""] * 300)
    assert recall(*files) == 1


def test_stratifying_exposes_a_rare_tenant_and_keeps_the_mean(files):
    write_log(files[1], count=1000, lost=(0, 0.3))
    few = audit(*files, sample=30, slices=["tenant"], slo=0.9)
    assert few.objective.verdict == "undecided"
    even = audit(*files, sample=100, stratify="tenant", slo=0.9)
    assert even.objective.below == ("query:tenant: rare",)
    assert even.score.metrics["recall@10"].value == pytest.approx(0.97, abs=0.01)


def test_a_step_in_the_history_is_diagnosed(files):
    for day in [0, 1, 2, 3, 5, 6, 4, 7, 7]:  # a late audit, and a repeated one
        write_log(files[1], day, lost=(0.03, 0.6 if day > 4 else 0.03), ms=np.ones(300))
        found = audit(*files, slices=["tenant"], columns=Columns(cost="ms"))
    assert [one.time.day for one in found.history] == list(range(1, 9))
    (decay,) = found.decay
    assert (decay.shape, decay.slices, decay.onset) == ("step", ("tenant: rare",), 5)
    assert len(audit(*files, k=5).history) == 1


def test_a_damaged_audit_is_skipped_and_a_newer_one_refused(files, caplog):
    write_log(files[1])
    audit(*files)
    (files[2] / "readings" / "x.json").write_text("{")
    assert len(audit(*files).history) == 1
    assert "damaged" in caplog.text
    (files[2] / "readings" / "x.json").write_text('{"format": 2, "record": {}}')
    with pytest.raises(InputError, match="Upgrade annmark"):
        audit(*files)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"slo": 90}, "between 0 and 1"),
        ({}, {"slices": ["nope"]}, "no column"),
        ({}, {"stratify": "added"}, "no column"),
        ({}, {"columns": Columns(cost="tenant")}, "positive number"),
        ({}, {"columns": Columns(time="when")}, "no column 'when'"),
        ({"time": [20250101] * 300}, {}, "Unix time"),
        ({"time": [None] + [START] * 299}, {}, "row 0"),
        ({"ids": ["a"] * 300}, {}, "no list of returned ids"),
        ({"vector": [[1.0, 2.0]] * 300}, {}, "same model"),
    ],
)
def test_bad_input_leaves_no_history(files, changes, options, message):
    write_log(files[1], **changes)
    with pytest.raises(InputError, match=message):
        audit(*files, **options)
    assert not files[2].exists()


def test_the_command_keeps_to_its_objective(files, cli):
    write_log(files[1], lost=(0.1, 0.1), ms=np.arange(300))
    asked = ("audit", *files[:2], "--metric", "l2", "--slice", "age", "--cost-column", "ms")
    assert "too small to tell" in cli(*asked, "--slo", 0.9, "--plot", "p.png").stdout
    assert "is missed: the mean" in cli(*asked, "--slo", 0.95, code=1).stdout
    assert json.loads(cli(*asked, "--slo", 0.6, "--json").stdout)["slo"]["verdict"] == "met"
    assert "recall@10 over time" in (files[2] / "audit.html").read_text()
