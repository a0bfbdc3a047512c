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
from annmark.measure.logged import as_it_was, refuse_untold_filters, without_deleted
from annmark.measure.workloads import MAX_K, Scored, part
from annmark.metrics.costs import break_down_cost
from annmark.metrics.decay import diagnose
from annmark.metrics.objective import alpha_for, judge
from annmark.metrics.readings import Reading
from annmark.metrics.slices import Groups
from annmark.metrics.strata import draw_evenly
from annmark.model import InputError, Workload
from annmark.report.audits import Audit
from annmark.store.history import append
from annmark.studies.score import summarise
from annmark.studies.workloads import given_filters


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
    where: str | None = None,
    filters: str | Path | None = None,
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

    `where` is the predicate that production applied, and `filters` a file with one for each row of
    the log. `stratify` samples evenly over a column of the log. A document counts from `lag`
    seconds after it was added. See docs/audit.md.
    """
    rules = {
        f"k must be from 1 to {MAX_K:,}": 1 <= k <= MAX_K,
        "--sample must be at least 1": sample >= 1,
        "--seed must not be negative": seed >= 0,
        "--slo must be a recall between 0 and 1, such as 0.9": slo is None or 0 < slo <= 1,
        "--lag must be from 0 to 1e9 seconds": 0 <= lag <= 1e9,
        "give --stratify or --strata, not both": not (stratify and strata),
        "give --where or --filters, not both": not (where and filters),
    }
    if broken := [rule for rule, holds in rules.items() if not holds]:
        raise InputError(broken[0])
    extra = Path(attributes) if attributes else None
    logged = read_log(Path(corpus), Path(log), metric, k, extra, columns or Columns())
    if stratify:
        stratify = f"query:{stratify.removeprefix('query:')}"
        slices = [stratify, *slices]
    check_words(logged.dataset, slices)
    today = logged.asked.max() if logged.asked is not None else np.datetime64("now", "us")
    drawn, weights = _draw(logged, sample, stratify, seed, today)

    unfiltered = (where or "").lower() == "true"
    predicates = None if unfiltered else given_filters(logged.dataset, where, filters)
    workload, rows, notes = as_it_was(logged, drawn, k, ids, lag, predicates)
    scored, kept, omissions = _scored(workload, rows, excuse_deleted)
    if not (predicates or unfiltered):
        refuse_untold_filters(scored)
    slicing = make_slicing(scored.workload, slices, strata, today)
    slicing = replace(slicing, weights=slicing.weights * weights[kept])
    found = summarise(scored, slicing, [*logged.notes, *notes, *omissions])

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
        filters=(where or "from a file") if predicates else "",
        recall=found.breakdown,
        cost=cost,
        faults=found.faults,
    )
    series = reading.series(append(Path(history), reading))
    costs = [one.cost for one in series if one.cost] if cost else []
    objective = None
    if slo is not None:
        objective = judge(slicing.break_down(scored.hit_matrix(), alpha_for(len(series))), slo)
    return Audit(found, objective, series, diagnose([one.recall for one in series], costs))


def _scored(
    workload: Workload, rows: NDArray, excuse_deleted: bool
) -> tuple[Scored, NDArray, list[str]]:
    """With the numbers of the queries that had something to find, and notes."""
    if excuse_deleted:
        workload = without_deleted(workload, rows)
    (kept,) = np.nonzero(workload.truth.ids[:, 0] >= 0)
    lack = "match no document of their time" if workload.filters else "precede every document"
    if not len(kept):
        raise InputError(f"all the queries {lack}; check the log against the corpus")
    left_out = len(rows) - len(kept)
    notes = [f"{left_out:,} queries {lack}, and are left out"] if left_out else []
    scored = Scored.of(part(workload, kept), rows[kept])
    if (gone := scored.faults.invalid) and excuse_deleted:
        notes.append(f"{gone:,} ids not in the corpus are excused as deleted since")
        scored = replace(scored, faults=msgspec.structs.replace(scored.faults, invalid=0))
    elif gone:
        notes.append("if the ids not in the corpus were deleted since, add --excuse-deleted")
    return scored, kept, notes


def _draw(
    logged: QueryLog, sample: int, stratify: str | None, seed: int, today: np.datetime64
) -> tuple[NDArray, NDArray]:
    """Numbers in the log, and their weights."""
    everyone = np.arange(len(logged.dataset.queries))
    if not stratify:
        return draw_evenly(Groups.of("", [""], np.zeros_like(everyone)), sample, seed)
    strata = Column.of(logged.dataset, stratify).groups(everyone[:, None], today)
    return draw_evenly(strata, sample, seed)


def _log_digest(logged: QueryLog, today: np.datetime64) -> str:
    when = today if logged.asked is not None else today.astype("datetime64[D]")
    values = logged.returned.values
    return digest(str(when), len(values), values[:10_000].to_pylist())
