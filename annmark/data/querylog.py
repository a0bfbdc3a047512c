"""A log of live queries with what production returned, beside today's corpus."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from annmark.data import hdf5
from annmark.data.answers import LIST_NAMES, Returned
from annmark.data.attributes import add_attributes
from annmark.data.buckets import is_date, moments
from annmark.data.checks import checked_dataset, parse_metric
from annmark.data.columns import split_vectors
from annmark.data.kinds import is_list, is_numeric
from annmark.data.sheets import Sheet
from annmark.data.tables import find_column, read_table
from annmark.data.vectors import Vectors, read_vectors
from annmark.model import Dataset, InputError

TIME_NAMES = ("time", "timestamp", "logged_at", "logged", "ts")
ADDED_NAMES = ("added", "added_at", "indexed_at", "inserted_at", "created_at", "created")
UNIX_SECONDS = (3e8, 5e9)  # 1979 to 2128, which tells finer units apart, and 20241231235900 too


@dataclass(frozen=True)
class Columns:
    """Names that are not the usual ones."""

    time: str | None = None  # in the log
    answers: str | None = None
    cost: str | None = None
    added: str | None = None  # in the corpus
    id: str | None = None
    vector: str | None = None  # in either


@dataclass(frozen=True)
class QueryLog:
    dataset: Dataset  # its queries are those of the log
    returned: Returned
    asked: NDArray | None
    added: NDArray | None  # the moment from which each row surely was there
    costs: NDArray | None
    notes: tuple[str, ...]


def read_log(
    corpus: Path, log: Path, metric: str | None, k: int, attributes: Path | None, columns: Columns
) -> QueryLog:
    table = read_table(log)
    answers = _column(table, log, columns.answers, LIST_NAMES)
    if not answers or not is_list(table[answers].type):
        raise InputError(
            f"{log} has no list of returned ids; name it `ids`, or use --answers-column"
        )
    returned = Returned.of_lists(table[answers].combine_chunks(), k, str(log))
    own_vector = columns.vector if find_column(table, columns.vector or "") else None
    queries, table, names = split_vectors(table.drop([answers]), log, own_vector)

    chosen = parse_metric(metric) if metric else None
    if not (chosen := hdf5.stated_metric(corpus, chosen) if hdf5.is_hdf5(corpus) else chosen):
        raise InputError(f"{corpus} does not say how to measure distance; name it with --metric")
    found = read_vectors(corpus, id_column=columns.id, vector_column=columns.vector)
    if attributes:
        found = add_attributes(found, corpus, attributes, columns.id)
    documents = pa.table({}) if found.attributes is None else found.attributes
    if columns.id and "id" not in documents.column_names:
        raise InputError(f"{attributes or corpus} has no column {columns.id!r} for --id-column")
    queries = Vectors(queries, None, tuple(map(str.lower, names))).aligned(found)
    dataset = checked_dataset(corpus.stem, f"{corpus} and {log}", chosen, found.vectors, queries)

    time = _time_column(table, log, columns.time, TIME_NAMES, "--time-column")
    since = _time_column(
        documents, attributes or corpus, columns.added, ADDED_NAMES, "--added-column"
    )
    notes = _time_notes(table, time, documents, since)
    table, documents = _dated(table, time, log), _dated(documents, since, attributes or corpus)
    tables = {"attributes": lambda: documents, "query_attributes": lambda: table}
    cost = _column(table, log, columns.cost, ())
    return QueryLog(
        replace(dataset, tables=tables),
        returned,
        moments(Sheet(log, table).filled(time)) if time else None,
        _surely_there(documents[since]) if since else None,
        _costs(Sheet(log, table).filled(cost), f"{log}, column {cost!r}") if cost else None,
        notes,
    )


def _column(table: pa.Table, path: Path, asked: str | None, usual: tuple[str, ...]) -> str | None:
    name = find_column(table, *([asked] if asked else usual))
    if asked and not name:
        has = ", ".join(table.column_names) or "none"
        raise InputError(f"{path} has no column {asked!r}; beside the vectors it has: {has}")
    return name


def _time_column(
    table: pa.Table, path: Path, asked: str | None, usual: tuple[str, ...], option: str
) -> str | None:
    dates = [field.name for field in table.schema if is_date(field.type)]
    name = _column(table, path, asked, usual)
    if not name and len(dates) > 1:
        raise InputError(f"{path}: choose among {', '.join(dates)} with {option}")
    return name or next(iter(dates), None)


def _dated(table: pa.Table, name: str | None, path: Path) -> pa.Table:
    """With Unix times made timestamps."""
    if not name or is_date(table[name].type):
        return table
    column, (least, most) = table[name], UNIX_SECONDS
    typical = (pc.approximate_median(column).as_py() or 0) if is_numeric(column.type) else 0
    for per_second in (1, 1e3, 1e6, 1e9):
        if least <= typical / per_second < most:
            micros = pc.multiply(column.cast(pa.float64(), safe=False), 1e6 / per_second)
            times = micros.cast(pa.int64(), safe=False).cast(pa.timestamp("us", "UTC"))
            return table.set_column(table.column_names.index(name), name, times)
    raise InputError(
        f"{path}, column {name!r}: it holds values such as {str(column[0])[:40]!r}; write every "
        "one like 2024-12-31T23:59:00Z, or as Unix time"
    )


def _time_notes(
    log: pa.Table, time: str | None, corpus: pa.Table, added: str | None
) -> tuple[str, ...]:
    if not (time and added):
        lack = "--added-column in the corpus" if time else "--time-column in the log"
        return (f"with no {lack}, documents added after a query count against it",)
    notes = [f"each query is scored on the documents whose {added!r} is not after its {time!r}"]
    kinds = [log[time].type, corpus[added].type]
    if len({kind.tz is None for kind in kinds if pa.types.is_timestamp(kind)}) > 1:
        notes.append("only one of those has a time zone; the other is taken to be UTC")
    return tuple(notes)


def _surely_there(column: pa.ChunkedArray) -> NDArray:
    """A bare date could mean the end of that day. A row without one has always been there."""
    times = moments(column) + np.timedelta64(int(pa.types.is_date(column.type)), "D")
    return np.where(np.isnat(times), np.datetime64("0001"), times)


def _costs(column: pa.ChunkedArray, place: str) -> NDArray:
    costs = column.to_numpy()
    if (
        costs.dtype.kind not in "iuf"
        or not 0 <= costs.min() <= costs.max() < np.inf
        or not costs.any()
    ):
        raise InputError(f"{place}: a cost must be a positive number, such as milliseconds")
    return np.maximum(costs, costs[costs > 0].min() / 2)  # zero is a time that was rounded down
