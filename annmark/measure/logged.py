"""The truth of logged queries: among the documents that each could see when it was asked."""

from dataclasses import replace

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from annmark.data.answers import IdKind
from annmark.data.querylog import QueryLog
from annmark.digest import digest
from annmark.exact import nearest_among
from annmark.exact.dated import nearest_as_of, with_rows
from annmark.measure.foreign import as_rows
from annmark.measure.workloads import Scored
from annmark.metrics.leaks import Gate
from annmark.model import Estimate, FilterFacts, Filters, InputError, Neighbours, Task, Workload

FILTER_WORDS = {"filter", "filters", "where", "predicate", "predicates"}
NO_FILTER = ("", "{}", "[]", "null", "none", "false", "0")
TELLING_QUERIES = 10


def as_it_was(
    logged: QueryLog, drawn: NDArray, k: int, ids: IdKind, lag: float, filters: Filters | None
) -> tuple[Workload, NDArray, list[str]]:
    """The `drawn` queries, their answers as row numbers, and notes on how those were read."""
    dataset, queries = logged.dataset, logged.dataset.queries[drawn]
    added, asked = np.zeros(len(dataset.base), bool), np.zeros(len(drawn), bool)
    if logged.added is not None and logged.asked is not None:
        added, asked = logged.added, logged.asked[drawn] - np.timedelta64(round(lag * 1e6), "us")
    question = (dataset.base, queries, dataset.corpus.metric)
    task = Task(digest(queries, k), k, len(drawn), 0)
    if filters:
        own = replace(filters, of_query=filters.of_query[drawn])
        # Queries share a pass if they have one predicate, and no document came between them.
        sights = np.column_stack([own.of_query, np.searchsorted(np.sort(added), asked, "right")])
        _, firsts, of_query = np.unique(sights, axis=0, return_index=True, return_inverse=True)

        def seen(sight: int) -> NDArray:
            rows = own.matches.rows(own.of_query[firsts[sight]])
            return rows[added[rows] <= asked[firsts[sight]]]

        truth = nearest_among(*question, k + 1, of_query.ravel(), seen)
        facts = FilterFacts(own.name, None, Estimate(0, 0, 0), 0, 0, False)  # `part` fills it in
        task = msgspec.structs.replace(task, filters=facts)
        workload = Workload(task, dataset, queries, truth, drawn, own, Gate(own.matches).allows)
    else:
        truth = nearest_as_of(*question, k + 1, added, asked)
        workload = Workload(task, dataset, queries, truth, drawn)
    rows, notes = as_rows(logged.returned.take(drawn), workload, ids)
    # What production returned was there, whatever the clocks say.
    valid = Scored.of(workload, rows).ids
    early = np.where(added[valid] > asked[:, None], valid, -1)
    return replace(workload, truth=with_rows(truth, *question, early)), rows, notes


def without_deleted(workload: Workload, rows: NDArray) -> Workload:
    """A place taken by a document that is gone cannot hold one of today's neighbours."""
    k, truth = workload.task.k, workload.truth
    left = np.maximum(1, k - (rows >= workload.dataset.corpus.rows).sum(axis=1))[:, None]
    places = np.arange(k + 1)
    distances = np.take_along_axis(truth.distances, np.minimum(places, left), axis=1)
    return replace(workload, truth=Neighbours(np.where(places < left, truth.ids, -1), distances))


def refuse_untold_filters(scored: Scored) -> None:
    """Against unfiltered truth, a faultless filtered search would score near 0."""
    workload, remedy = scored.workload, "if production did not filter, say --where true"
    log, documents = (workload.dataset.table(name) for name in ("query_attributes", "attributes"))
    assert log is not None and documents is not None
    for name in log.column_names:
        own = log[name].take(workload.rows)
        if FILTER_WORDS & set(name.lower().replace(".", "_").split("_")) and any(
            str(cell).strip().lower() not in NO_FILTER for cell in own.to_pylist()
        ):
            raise InputError(
                f"the log's column {name!r} holds filters; give them as SQL, with --where or "
                f"--filters, or leave those queries out; {remedy}"
            )
        if name in documents.column_names and _is_key(own) and _is_key(documents[name]):
            truth = workload.truth.ids[:, : workload.task.k]
            (kept, strayed), (_, due) = (
                _agreement(own, documents[name], rows) for rows in (scored.ids, truth)
            )
            if not strayed.any() and (kept & due).sum() >= TELLING_QUERIES:
                raise InputError(
                    f"production returned only documents with the query's own {name!r}, though "
                    f"others are nearer; add --where '{name} = query.{name}'; {remedy}"
                )


def _is_key(column: pa.ChunkedArray) -> bool:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return kind in (pa.string(), pa.large_string(), pa.bool_()) or pa.types.is_integer(kind)


def _agreement(asked: pa.ChunkedArray, values: pa.ChunkedArray, rows: NDArray) -> list[NDArray]:
    """For each query: whether some of its rows have its value, and whether some have another."""
    theirs = values.take(pa.array(rows.ravel(), mask=rows.ravel() < 0))
    own = asked.take(np.arange(len(rows)).repeat(rows.shape[1]))
    same = pc.equal(theirs.cast(pa.string()), own.cast(pa.string()))
    sides = (same, pc.invert(same))
    return [side.fill_null(False).to_numpy().reshape(rows.shape).any(axis=1) for side in sides]
