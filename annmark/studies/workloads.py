"""The workloads that a sweep asks for on one dataset: one, or one for each selectivity band."""

from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from annmark.data.tags import OWN_FILTERS
from annmark.measure.workloads import make_workload, part, sample, selectivities
from annmark.model import Dataset, Filters, Workload
from annmark.studies.config import Sweep

BAND_EDGES = (0.003, 0.03, 0.3)
BANDS = ("under 0.3%", "0.3% to 3%", "3% to 30%", "30% or more")


def given_filters(dataset: Dataset, where: str | None, file: str | Path | None) -> Filters | None:
    """Those asked for, or else the dataset's own."""
    if where is None and file is None and OWN_FILTERS not in dataset.tables:
        return None
    from annmark.data.predicates import from_dataset, from_file, from_where  # DuckDB loads slowly

    if where is not None:
        return from_where(dataset, where)
    return from_dataset(dataset) if file is None else from_file(dataset, Path(file))


def workloads_for(dataset: Dataset, k: int, sweep: Sweep) -> list[Workload]:
    """Where the user's predicates span several bands, all queries together come first."""

    def made(filters: Filters | None) -> Workload:
        workload = make_workload(dataset, k, filters)
        return sample(workload, sweep.queries or workload.task.queries)

    if sweep.ladder:
        from annmark.data.ladder import generate

        near = make_workload(dataset, k).truth.ids if sweep.ladder in ("agree", "oppose") else None
        rungs = [made(filters) for filters in generate(dataset, sweep.ladder, sweep.seed, near)]
        family = f"the {sweep.ladder} ladder"
        return [_named(r, family=family, band=f"about {_typical(r):.2g}%") for r in rungs]
    whole = made(given_filters(dataset, sweep.where, sweep.filters))
    bands = np.digitize(selectivities(whole), BAND_EDGES)
    if len(present := np.unique(bands)) == 1:
        return [whole]
    parts = [(part(whole, np.flatnonzero(bands == band)), BANDS[band]) for band in present]
    return [whole, *(_named(each, band=name, unmatched_queries=0) for each, name in parts)]


def _typical(workload: Workload) -> float:
    return 100 * float(np.median(selectivities(workload)))


def _named(workload: Workload, **facts: object) -> Workload:
    task = workload.task
    filters = task.filters and msgspec.structs.replace(task.filters, **facts)
    return replace(workload, task=msgspec.structs.replace(task, filters=filters))
