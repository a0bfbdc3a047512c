"""The nightly check of a production index."""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from annmark.data.answers import IdKind
from annmark.data.querylog import Columns, QueryLog, read_log
from annmark.data.slicing import Column, check_words, make_slicing
from annmark.digest import digest
from annmark.exact.dated import nearest_as_of, with_rows
from annmark.measure.foreign import as_rows
from annmark.measure.workloads import MAX_K, Scored, part
from annmark.metrics.decay import break_down_cost, diagnose
from annmark.metrics.hits import validate
from annmark.metrics.objective import judge
from annmark.metrics.readings import Reading
from annmark.metrics.slices import Groups
from annmark.metrics.strata import draw_evenly
from annmark.model import InputError, Neighbours, Task, Workload
from annmark.report.audits import Audit
from annmark.store.history import append
from annmark.studies.score import summarise


def audit(
    corpus: str | Path,
    log: str | Path,
    history: str | Path,
    metric: str | None = None,
    k: int = 10,
    *,
    attributes: str | Path | None = None,
    columns: Columns | None = None,
    ids: IdKind = "auto",
    sample: int = 500,
    stratify: str | None = None,
    seed: int = 0,
    slices: Sequence[str] = (),
    strata: str | None = None,
    slo: float | None = None,
    lag: float = 0,
    excuse_deleted: bool = False,
) -> Audit:
    """Score a sample of `log` against `corpus`, add it to `history`, and look for decay.

    `stratify` samples evenly over a column of the log. A document counts from `lag` seconds after
    it was added. See docs/audit.md.
    """
    _check(k, sample, seed, slo, lag, bool(stratify and strata))
    extra = Path(attributes) if attributes else None
    logged = read_log(Path(corpus), Path(log), metric, k, extra, columns or Columns())
    if stratify:
        stratify = f"query:{stratify.removeprefix('query:')}"
        slices = [stratify, *slices]
    check_words(logged.dataset, slices)
    today = logged.asked.max() if logged.asked is not None else np.datetime64("now", "us")
    drawn, weights = _draw(logged, sample, stratify, seed, today)

    workload, rows, notes = _as_it_was(logged, drawn, k, ids, lag)
    if excuse_deleted:
        workload = _without_deleted(workload, rows)
    (kept,) = np.nonzero(workload.truth.ids[:, 0] >= 0)
    if not len(kept):
        raise InputError(f"{log}: every document was added after every query; check their times")
    if len(kept) < len(drawn):
        notes.append(f"{len(drawn) - len(kept):,} queries precede every document, and are left out")
    scored = Scored.of(part(workload, kept), rows[kept])
    if (gone := scored.faults.invalid) and excuse_deleted:
        notes.append(f"{gone:,} ids not in the corpus are excused as deleted since")
        scored = replace(scored, faults=msgspec.structs.replace(scored.faults, invalid=0))
    elif gone:
        notes.append("if the ids not in the corpus were deleted since, add --excuse-deleted")
    slicing = make_slicing(scored.workload, slices, strata, today)
    slicing = replace(slicing, weights=slicing.weights * weights[kept])
    found = summarise(scored, slicing, [*logged.notes, *notes])

    cost = None
    if logged.costs is not None:
        cost = break_down_cost(logged.costs[drawn[kept]], slicing.groups, slicing.weights)
    reading = Reading(
        id=uuid.uuid4().hex[:20],
        created=datetime.now(UTC).isoformat(timespec="microseconds"),
        time=today.item().replace(tzinfo=UTC),
        log=_log_digest(logged, today),
        corpus=found.corpus,
        k=k,
        strata=strata or "",
        recall=found.breakdown,
        cost=cost,
        faults=found.faults,
    )
    series = reading.series(append(Path(history), reading))
    costs = [one.cost for one in series if one.cost] if cost else []
    objective = None if slo is None else judge(found.breakdown, slo)
    return Audit(found, objective, series, diagnose([one.recall for one in series], costs))


def _check(k: int, sample: int, seed: int, slo: float | None, lag: float, both: bool) -> None:
    rules = {
        f"k must be from 1 to {MAX_K:,}": 1 <= k <= MAX_K,
        "--sample must be at least 1": sample >= 1,
        "--seed must not be negative": seed >= 0,
        "--slo must be a recall between 0 and 1, such as 0.9": slo is None or 0 < slo <= 1,
        "--lag must be from 0 to 1e9 seconds": 0 <= lag <= 1e9,
        "give --stratify or --strata, not both": not both,
    }
    for rule, holds in rules.items():
        if not holds:
            raise InputError(rule)


def _draw(
    logged: QueryLog, sample: int, stratify: str | None, seed: int, today: np.datetime64
) -> tuple[NDArray, NDArray]:
    """Numbers in the log, and their weights."""
    everyone = np.arange(len(logged.dataset.queries))
    if not stratify:
        return draw_evenly(Groups.of("", [""], np.zeros_like(everyone)), sample, seed)
    strata = Column.of(logged.dataset, stratify).groups(everyone[:, None], today)
    return draw_evenly(strata, sample, seed)


def _as_it_was(
    logged: QueryLog, drawn: NDArray, k: int, ids: IdKind, lag: float
) -> tuple[Workload, NDArray, list[str]]:
    """The truth when each query was asked, and its answer as row numbers."""
    dataset, queries = logged.dataset, logged.dataset.queries[drawn]
    question = (dataset.base, queries, dataset.corpus.metric)
    added, asked = np.zeros(len(dataset.base), bool), np.zeros(len(drawn), bool)
    if logged.added is not None and logged.asked is not None:
        added, asked = logged.added, logged.asked[drawn] - np.timedelta64(round(lag * 1e6), "us")
    truth = nearest_as_of(*question, k + 1, added, asked)
    workload = Workload(Task(digest(queries, k), k, len(drawn), 0), dataset, queries, truth, drawn)
    rows, notes = as_rows(logged.returned.take(drawn), workload, ids)
    # What production returned was there, whatever the clocks say.
    valid, _ = validate(rows, len(dataset.base))
    early = np.where(added[valid] > asked[:, None], valid, -1)
    return replace(workload, truth=with_rows(truth, *question, early)), rows, notes


def _without_deleted(workload: Workload, rows: NDArray) -> Workload:
    """A place taken by a document that is gone cannot hold one of today's neighbours."""
    k, truth = workload.task.k, workload.truth
    left = np.maximum(1, k - (rows >= workload.dataset.corpus.rows).sum(axis=1))[:, None]
    places = np.arange(k + 1)
    distances = np.take_along_axis(truth.distances, np.minimum(places, left), axis=1)
    return replace(workload, truth=Neighbours(np.where(places < left, truth.ids, -1), distances))


def _log_digest(logged: QueryLog, today: np.datetime64) -> str:
    when = today if logged.asked is not None else today.astype("datetime64[D]")
    values = logged.returned.values
    return digest(str(when), len(values), values[:10_000].to_pylist())
