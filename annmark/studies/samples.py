"""Growing samples of a corpus, on which builds are cheap."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from annmark.data.checks import checked_dataset
from annmark.measure.workloads import make_workload, part, selectivities
from annmark.model import Workload
from annmark.studies.config import Sweep
from annmark.studies.workloads import given_filters

GROWTH = 8
FEWEST_ROWS = 2000
MATCHES_PER_NEIGHBOUR = 50  # with fewer, a search is all but a scan


def sample_sizes(workload: Workload) -> list[int]:
    """Smallest first, without the whole."""
    needed = MATCHES_PER_NEIGHBOUR * workload.task.k / float(np.median(selectivities(workload)))
    sizes, size = [], workload.dataset.corpus.rows
    while (size := size // GROWTH) >= max(FEWEST_ROWS, needed):
        sizes.append(size)
    return sizes[::-1]


def on_sample(workload: Workload, size: int, sweep: Sweep) -> Workload:
    """The same queries and filters on a seeded sample of the base, with its own truth."""
    whole, corpus = workload.dataset, workload.dataset.corpus
    rows = np.sort(np.random.default_rng(sweep.seed).choice(corpus.rows, size, replace=False))
    name = f"{corpus.name} ({size:,} rows)"
    dataset = checked_dataset(name, name, corpus.metric, whole.base[rows], whole.queries)
    tables = {key: read for key, read in whole.tables.items() if key != "qrels"}
    if workload.filters and (attributes := whole.table("attributes")) is not None:
        tables["attributes"] = cache(partial(attributes.take, rows))
    dataset = replace(dataset, tables=tables)
    filters = workload.filters and given_filters(dataset, sweep.where, sweep.filters)
    sampled = make_workload(dataset, workload.task.k, filters)
    return part(sampled, np.flatnonzero(np.isin(sampled.rows, workload.rows)))
