"""Relevance labels as a table of a dataset."""

import logging
from dataclasses import replace
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from annmark.data.judgements import Pairs
from annmark.data.rankings import check_documents, match_questions, places_of
from annmark.data.sheets import Sheet
from annmark.exact import distances
from annmark.model import Dataset, InputError

SAMPLE = 2000
log = logging.getLogger("annmark")


def with_labels(dataset: Dataset, labels: Pairs) -> Dataset:
    """Add the table `qrels`: `query` and `row` count vectors, and row -1 is not in the base."""
    named = pc.unique(labels.document)
    questions = _own_ids(dataset, "query_attributes", labels, labels.questions)
    documents = _own_ids(dataset, "attributes", labels, named)
    query = match_questions(labels.questions, questions, f"{labels.path} and the queries")
    query, row = query[labels.question], places_of(labels.document, documents)
    check_documents(named, documents, bool((row >= 0).any()), f"{labels.path} and the vectors")
    _refuse_counting_from_1(dataset, labels, query, row)
    _describe(labels, query, row, len(questions))
    columns = {"query": query, "row": row, "grade": labels.value, "document": labels.document}
    table = pa.table(columns).filter(query >= 0)
    return replace(dataset, tables={**dataset.tables, "qrels": lambda: table})


def _own_ids(dataset: Dataset, name: str, labels: Pairs, named: pa.Array) -> pa.Array:
    """Without own ids the labels must name row numbers, all of them, or all could be shifted."""
    table, option = dataset.table(name), "--" + name.replace("_", "-")
    what, vectors = (
        ("vectors", dataset.base) if name == "attributes" else ("queries", dataset.queries)
    )
    if table is not None and "id" in table.column_names:
        ids = Sheet(labels.path.with_name(f"the {what}"), table).ids("id").combine_chunks()
        if len(repeats := np.flatnonzero(places_of(ids, ids) != np.arange(len(ids)))):
            raise InputError(
                f"{labels.path} cannot be joined: several {what} have the id "
                f"{ids[repeats[0]].as_py()!r}; give each its own"
            )
        return ids
    ids = pa.array(np.arange(len(vectors))).cast(pa.string())
    if len(strays := np.flatnonzero(places_of(named, ids) < 0)):
        raise InputError(
            f"{labels.path} names {named[strays[0]].as_py()!r}, but the {what} have no ids, only "
            f"row numbers from 0 to {len(ids) - 1}; give their ids with {option}"
        )
    log.info("The %s have no ids (%s), so labels are read as rows from 0", what, option)
    return ids


def _refuse_counting_from_1(dataset: Dataset, labels: Pairs, query: NDArray, row: NDArray) -> None:
    """Relevant documents lie near their queries, and those in the row before do not."""
    usable = np.flatnonzero((labels.value > 0) & (query > 0) & (row > 0))
    chosen = np.random.default_rng(0).permutation(usable)[:SAMPLE]

    def apart(query_shift: int, row_shift: int) -> NDArray:
        queries, rows = dataset.queries[query[chosen] - query_shift], row[chosen, None] - row_shift
        return distances(dataset.base, queries, rows, dataset.corpus.metric)

    # Whatever counts from 1 never names the first row.
    shifts = product(*((0,) if (own == 0).any() else (0, 1) for own in (query, row)))
    for shift in shifts if len(chosen) else ():
        votes = np.sign(apart(0, 0) - apart(*shift))
        if votes.sum() > max(4 * np.sqrt(len(votes)), len(votes) / 2):
            raise InputError(
                f"{labels.path} seems to count from 1: its pairs lie nearer when moved up a row; "
                "count from 0, or give ids with --attributes and --query-attributes"
            )


def _describe(labels: Pairs, query: NDArray, row: NDArray, queries: int) -> None:
    relevant = (labels.value > 0) & (query >= 0)
    if not (relevant & (row >= 0)).any():
        raise InputError(f"{labels.path} calls none of the vectors relevant to any of the queries")
    scored = len(np.unique(query[relevant]))
    log.info("%s: %d of %d queries have a relevant document", labels.path, scored, queries)
    if left_out := len(np.unique(labels.question[query < 0])):
        log.warning("%s: %d labelled questions have no vector; left out", labels.path, left_out)
    if absent := int((relevant & (row < 0)).sum()):
        log.warning(
            "%s: %d relevant documents have no vector; they count as missed", labels.path, absent
        )
