"""Score the ids that any other system returned."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from annmark.catalog.folders import Catalog
from annmark.data.answers import IdKind, Returned, in_order, read_answers
from annmark.data.opening import open_dataset
from annmark.data.slicing import check_words, make_slicing, strata_for
from annmark.measure.foreign import as_rows
from annmark.measure.relevance import label_metrics
from annmark.measure.workloads import Scored, make_workload, part
from annmark.metrics.intervals import mean_of_shares
from annmark.metrics.slices import break_down
from annmark.metrics.slicing import Slicing
from annmark.metrics.strata import draw as draw_strata
from annmark.metrics.strata import reweight
from annmark.model import InputError
from annmark.report.scores import Score
from annmark.studies.workloads import given_filters


def score(
    answers: str | Path | NDArray,
    dataset: str | Path,
    k: int = 10,
    *,
    slices: Sequence[str] = (),
    strata: str | None = None,
    draw: int | None = None,
    ids: IdKind = "auto",
    where: str | None = None,
    filters: str | Path | None = None,
    metric: str | None = None,
    catalogs: Sequence[str | Path] = (),
) -> Score:
    """Recall with its interval, in all and by each of `slices`; see docs/slices.md.

    `answers` holds a row of ids for each of the dataset's queries, best first. With `strata` the
    queries are reweighted, or `draw` of them are drawn. `where` is one predicate for all queries,
    and `filters` a file with one for each; without them a dataset's own apply, as in a sweep.
    """
    if where and filters:
        raise InputError("give --where or --filters, not both")
    if draw is not None and not strata:
        raise InputError("--draw needs --strata to say in which shares")
    if not isinstance(answers, np.ndarray) and not Path(answers).exists():
        raise InputError(f"{answers}: there is no such file")
    opened = open_dataset(dataset, metric, Catalog(catalogs))
    check_words(opened, slices)
    workload = make_workload(opened, k, given_filters(opened, where, filters))
    if isinstance(answers, np.ndarray):
        returned = in_order(Returned.of_array(answers, k, "the answers"), opened, workload.rows)
    else:
        returned = read_answers(Path(answers), opened, k, workload.rows)
    rows, notes = as_rows(returned, workload, ids)
    slicing = make_slicing(workload, slices, strata)
    if strata and draw is not None:
        # Slices are cut before the draw, or the hardest quarter would be quartered again.
        own, shares = strata_for(workload, strata)
        drawn = draw_strata(own, shares, draw)
        workload, rows = part(workload, drawn), rows[drawn]
        groups = tuple(each.take(drawn) for each in slicing.groups)
        weights = reweight(own.take(drawn), shares)
        slicing = Slicing(groups, slicing.wanted[drawn], weights, slicing.strata)
    return summarise(Scored.of(workload, rows), slicing, notes)


def summarise(scored: Scored, slicing: Slicing, notes: Sequence[str] = ()) -> Score:
    workload = scored.workload
    name, found = f"recall@{workload.task.k}", slicing.break_down(scored.hit_matrix())
    metrics = {
        name: found.overall.estimate,
        "1-recall@1": break_down(scored.first_hits(), weights=slicing.weights).overall.estimate,
    }
    if slicing.strata:
        metrics[f"unweighted_{name}"] = mean_of_shares(scored.recalls())
    else:
        metrics |= label_metrics(workload, scored.ids)
    corpus, task = workload.dataset.corpus, workload.task
    return Score(corpus, task, metrics, found, slicing.strata, scored.faults, tuple(notes))
