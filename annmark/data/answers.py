"""Ids that another system returned, as row numbers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from annmark.data import binary
from annmark.data.cells import ID_NAMES
from annmark.data.kinds import is_list, is_text
from annmark.data.sheets import Sheet
from annmark.data.tables import SUFFIXES, find_column, read_table, refuse_shuffled
from annmark.model import Dataset, InputError

IdKind = Literal["auto", "rows", "own"]
LIST_NAMES = ("ids", "answers", "results", "neighbors", "neighbours", "returned", "hits")
QUERY_NAMES = ("query_id", "qid", "question_id", "query")
DOCUMENT_NAMES = ("doc_id", "docid", "doc", "document", "neighbor", "neighbour", *ID_NAMES)
ARRAY_SUFFIXES = (".npy", ".ivecs", ".ibin")
FLOAT64_INTEGERS = 2**53
UNKNOWN = np.iinfo(np.int64).max  # a row number that no corpus has


@dataclass(frozen=True)
class Returned:
    """The first k ids of each query's answer, as the system wrote them."""

    place: str
    values: pa.Array
    grid: NDArray  # (queries, k) places in `values`, with -1 where an answer is short
    longest: int

    @classmethod
    def of_lists(cls, lists: pa.Array, k: int, place: str) -> "Returned":
        lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
        values = lists.flatten()
        if pa.types.is_struct(values.type):
            hits = pa.Table.from_struct_array(values)
            values = hits[_required(hits, DOCUMENT_NAMES, place)].combine_chunks()
        if values.type == pa.float64():  # data frames write 12.0 in a column that has gaps
            numbers = values.drop_null().to_numpy()
            if ((numbers == numbers.round()) & (abs(numbers) < FLOAT64_INTEGERS)).all():
                values = values.cast(pa.int64())
        return cls._of(values, lengths, k, place)

    @classmethod
    def of_array(cls, ids: NDArray, k: int, place: str) -> "Returned":
        if ids.ndim not in (1, 2) or not ids.size:
            raise InputError(f"{place} has shape {ids.shape}; give one row of ids for each query")
        ids = ids.astype(ids.dtype.newbyteorder("="), copy=False)
        return cls._of(pa.array(ids.ravel()), np.full(len(ids), ids[:1].size), k, place)

    @classmethod
    def _of(cls, values: pa.Array, lengths: NDArray, k: int, place: str) -> "Returned":
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if values.null_count == len(values):
            values = pa.nulls(len(values), pa.int64())
        if not (pa.types.is_integer(values.type) or is_text(values.type)):
            raise InputError(f"{place} holds {values.type}; ids must be whole numbers or text")
        places = (lengths.cumsum() - lengths)[:, None] + np.arange(k)
        grid = np.where(np.arange(k) < lengths[:, None], places, -1)
        return cls(place, values, grid, int(lengths.max()))

    def take(self, queries: NDArray) -> "Returned":
        return Returned(self.place, self.values, self.grid[queries], self.longest)

    def readings(self, dataset: Dataset, kind: IdKind) -> dict[str, NDArray]:
        """Row numbers under each meaning that the ids could have: `rows`, `own` or both."""
        cells = self.values.take(pa.array(self.grid.ravel(), mask=self.grid.ravel() < 0))
        own, found = _own_ids(dataset.table("attributes")), {}
        if kind != "own" and (numbers := _whole_numbers(cells)) is not None:
            found["rows"] = numbers
        if kind != "rows" and own is not None:
            found["own"] = _rows_of(cells, own, f"{dataset.corpus.name}'s column id")
        if not found:
            lack = f"{dataset.corpus.name} has no column id; import it with its ids"
            cause = "they are not row numbers; leave out --ids" if kind == "rows" else lack
            raise InputError(f"{self.place} holds ids such as {cells[0]}, but {cause}")
        return {name: rows.reshape(self.grid.shape) for name, rows in found.items()}


def read_answers(path: Path, dataset: Dataset, k: int, needed: NDArray) -> Returned:
    """The answers to the `needed` queries: from a row for each query, or one for each id."""
    if path.suffix.lower() in ARRAY_SUFFIXES:
        found = Returned.of_array(binary.read_binary(path), k, str(path))
        return in_order(found, dataset, needed)
    if not path.is_dir() and path.suffix.lower() not in SUFFIXES:
        known = ", ".join((*ARRAY_SUFFIXES, *SUFFIXES))
        raise InputError(f"{path}: unknown format; the name must end in one of {known}")
    table = read_table(path)
    key = find_column(table, *QUERY_NAMES)
    if lists := _answer_column(table, path):
        found = Returned.of_lists(table[lists].combine_chunks(), k, str(path))
        key = key or find_column(table, *ID_NAMES)
        keys = table[key].combine_chunks() if key and not is_list(table[key].type) else None
    elif key:
        found, keys = _from_pairs(Sheet(path, table), key, k)
    else:
        found, keys = _from_grid(table, dataset, k, path), None
    if keys is None:
        for names in _namings(dataset) if lists else ():
            refuse_shuffled(table, names, path, QUERY_NAMES[0])
        return in_order(found, dataset, needed)
    return found.take(_places(keys, dataset, needed, path))


def in_order(found: Returned, dataset: Dataset, needed: NDArray) -> Returned:
    if len(found.grid) != len(dataset.queries):
        raise InputError(
            f"{found.place} has {len(found.grid):,} rows and {dataset.corpus.name} has "
            f"{len(dataset.queries):,} queries; give one row for each, in their order"
        )
    return found.take(needed)


def _answer_column(table: pa.Table, path: Path) -> str | None:
    lists = table.select([field.name for field in table.schema if is_list(field.type)])
    if lists.num_columns < 2:
        return next(iter(lists.column_names), None)
    return _required(lists, LIST_NAMES, str(path))


def _from_pairs(sheet: Sheet, key: str, k: int) -> tuple[Returned, pa.Array]:
    """Best first by their rank, or else in the order of the file."""
    path, table = sheet.path, sheet.table
    queries = sheet.filled(key).cast(pa.string()).combine_chunks().dictionary_encode()
    codes, ranks = queries.indices.to_numpy(), np.arange(len(table))
    document = _required(table, DOCUMENT_NAMES, str(path))
    if rank := sheet.find("rank"):
        ranks = table[rank].to_numpy()
        if ranks.dtype.kind not in "iuf":
            raise InputError(f"{path}: the column {rank!r} must hold numbers")
        if (unranked := ~np.isfinite(ranks) & table[document].is_valid().to_numpy()).any():
            raise sheet.refusal(int(unranked.argmax()), "it has no rank")
    else:
        _refuse_other_order(sheet, codes, sheet.figures(key, document))
    ids = table[document].take(np.lexsort([ranks, codes]))
    lists = pa.LargeListArray.from_arrays(
        np.append(0, np.bincount(codes).cumsum()), ids.combine_chunks()
    )
    return Returned.of_lists(lists, k, str(path)), queries.dictionary


def _refuse_other_order(sheet: Sheet, query: NDArray, figures: list[str]) -> None:
    for name in figures:
        rises, falls = sheet.steps(name, query, None)
        best = {sheet.find("score"): rises, sheet.find("distance"): falls}
        if best.get(name, rises and falls):
            raise InputError(
                f"{sheet.path}: to judge by {name!r}, the rows may not be best first; add a "
                "column rank"
            )


def _from_grid(table: pa.Table, dataset: Dataset, k: int, path: Path) -> Returned:
    """Without a header, so that no column can be anything but ids."""
    if not all(name.removeprefix("column").isdigit() for name in table.column_names):
        raise InputError(
            f"{path} has the columns {', '.join(table.column_names[:8])}; give a column `ids` of "
            "lists, or a row for each id with the columns query_id, doc_id and rank"
        )
    first = set(table.column(0).cast(pa.string()).to_pylist())
    from_1 = set(map(str, range(1, len(table) + 1)))
    if len(first) > 2 and first in (from_1, *(set(n.to_pylist()) for n in _namings(dataset))):
        raise InputError(
            f"{path}: the first column could hold ids or name the queries; remove it, or save "
            "the ids as .npy"
        )
    cells = pa.concat_arrays(
        [column.cast(pa.string()).combine_chunks() for column in table.columns]
    )
    by_row = cells.take(np.arange(len(cells)).reshape(table.num_columns, -1).T.ravel())
    return Returned.of_lists(
        pa.FixedSizeListArray.from_arrays(by_row, table.num_columns), k, str(path)
    )


def _namings(dataset: Dataset) -> list[pa.Array]:
    """The queries' own ids, if they have any, and their numbers."""
    own, numbers = _own_ids(dataset.table("query_attributes")), np.arange(len(dataset.queries))
    return [names.cast(pa.string()) for names in (own, pa.array(numbers)) if names is not None]


def _places(keys: pa.Array, dataset: Dataset, needed: NDArray, path: Path) -> NDArray:
    """For each needed query, its row."""
    keys = keys.cast(pa.string())
    names = max(_namings(dataset), key=lambda names: pc.sum(pc.is_in(keys, names)).as_py())
    if len(strangers := keys.filter(pc.invert(pc.is_in(keys, names)))):
        raise InputError(f"{path}: {dataset.corpus.name} has no query {strangers[0]}; remove it")
    places = _rows_of(names.take(needed), keys, str(path))
    if len(absent := needed[(places == UNKNOWN) | (places < 0)]):
        raise InputError(
            f"{path} has no answer to {len(absent):,} queries, such as {names[absent[0]]}; give "
            "each a row, with no ids if nothing was returned"
        )
    return places


def _rows_of(cells: pa.Array, ids: pa.Array, place: str) -> NDArray:
    """Hashes the few cells and not the many ids."""
    if cells.type != ids.type:
        cells, ids = cells.cast(pa.string()), ids.cast(pa.string())
    distinct = cells.dictionary_encode()
    met = pc.index_in(ids, distinct.dictionary).fill_null(-1).to_numpy()
    (rows,) = np.nonzero(met >= 0)
    if len(rows) and (counts := np.bincount(met[rows])).max() > 1:
        twice = distinct.dictionary[counts.argmax()]
        raise InputError(f"{place}: {twice} stands in more than one row; keep one")
    empty = pc.equal(distinct.dictionary.cast(pa.string()), "-1").to_numpy(zero_copy_only=False)
    lookup = np.append(np.where(empty, -1, UNKNOWN), -1)
    lookup[met[rows]] = rows
    return lookup[distinct.indices.fill_null(-1).to_numpy()]


def _whole_numbers(cells: pa.Array) -> NDArray | None:
    try:
        return cells.cast(pa.int64(), safe=False).fill_null(-1).to_numpy()
    except pa.ArrowInvalid:
        return None


def _own_ids(table: pa.Table | None) -> pa.Array | None:
    if table is None or "id" not in table.column_names:
        return None
    return table["id"].combine_chunks()


def _required(table: pa.Table, names: tuple[str, ...], place: str) -> str:
    if name := find_column(table, *names):
        return name
    raise InputError(
        f"{place}: which of {', '.join(table.column_names)} holds the ids? Name it {names[0]}"
    )
