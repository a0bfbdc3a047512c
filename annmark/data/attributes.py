"""Attributes that come in a file of their own."""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from annmark.data.columns import with_id
from annmark.data.tables import find_column, read_table, refuse_shuffled
from annmark.data.tags import read_tags
from annmark.data.vectors import Vectors
from annmark.data.words import read_lines
from annmark.model import InputError


def add_attributes(found: Vectors, source: Path, path: Path, id_column: str | None) -> Vectors:
    """Rows are matched by id where both files have ids, and otherwise by their order."""
    if path.suffix.lower() == ".txt":
        table = pa.table({"id": [line for _, line in read_lines(path)]})
    elif path.suffix.lower() == ".spmat":
        table = read_tags(path)
    else:
        table = with_id(read_table(path, id_column), path, id_column)
    own = found.attributes
    if own is not None and "id" in own.column_names and "id" in table.column_names:
        table = _in_order(table, own["id"].cast(pa.string()), source, path).drop_columns("id")
    elif len(table) != len(found.vectors):
        raise InputError(
            f"{path} has {len(table):,} rows and {source} {len(found.vectors):,}; "
            "give one row for each vector, in the same order, under a header"
        )
    elif own is not None and "id" in own.column_names:
        refuse_shuffled(table, own["id"].combine_chunks(), path, "id")
    elif own is not None and "id" in table.column_names:
        refuse_shuffled(own, table["id"].combine_chunks(), source, "id")
    if own is None:
        return replace(found, attributes=table)
    for name in table.column_names:
        if find_column(own, name):
            raise InputError(f"{path} and {source} both have a column {name!r}; rename one")
        own = own.append_column(name, table[name])
    return replace(found, attributes=own)


def _in_order(table: pa.Table, wanted: pa.ChunkedArray, source: Path, path: Path) -> pa.Table:
    ids = table["id"].cast(pa.string())
    if ids.equals(wanted):
        return table
    counts = pc.value_counts(ids)
    if len(counts) < len(ids):
        twice = counts.filter(pc.greater(counts.field("counts"), 1))[0]["values"].as_py()
        raise InputError(f"{path}: the id {twice!r} stands in more than one row; keep one")
    places = pc.index_in(wanted, ids.combine_chunks())
    if places.null_count:
        row = pc.index(places.is_null(), True).as_py()
        raise InputError(
            f"{path} has no row for the id {wanted[row].as_py()!r}, which is in row {row} "
            f"(counting from 0) of {source}; add one"
        )
    return table.take(places)
