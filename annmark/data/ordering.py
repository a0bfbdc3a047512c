"""The rows of a dataset in the order of one of their attributes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from annmark.data.kinds import is_text
from annmark.data.tables import find_column
from annmark.model import Dataset, InputError

ROW = "row"


def plain_column(dataset: Dataset, name: str) -> pa.Array:
    """One value a row. Unless a column has that name, `row` is the row's number."""
    table = dataset.table("attributes")
    table = pa.table({}) if table is None else table
    if not (own := find_column(table, name)):
        if name == ROW:
            return pa.array(np.arange(dataset.corpus.rows))
        raise InputError(
            f"{dataset.corpus.name} has no column {name!r}; it has "
            f"{', '.join(table.column_names) or 'none'}, and `{ROW}` is the order of the file"
        )
    values = table[own].combine_chunks()
    if pa.types.is_nested(values.type):
        raise InputError(
            f"{dataset.corpus.name}: {own} holds {values.type}; name a column with one value a row"
        )
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def rising_order(values: pa.Array) -> NDArray:
    """Rows without a value come first, and equal ones keep their order."""
    if is_text(values.type):
        _refuse_figures(values)
    order = pc.array_sort_indices(values, null_placement="at_start")
    return order.to_numpy().astype(np.int64)


def _refuse_figures(text: pa.Array) -> None:
    """As text, 10 comes before 9, and 01.12.2024 before 02.01.2024."""
    figures = pc.match_substring_regex(text, r"^[-+]?\d[\d.,/ :-]*$")
    widths = pc.count_distinct(pc.binary_length(text)).as_py()
    padded = widths == 1 and pc.all(pc.ascii_is_decimal(text)).as_py()
    if not padded and (pc.mean(figures).as_py() or 0) > 0.5:
        odd = text[max(0, pc.index(figures, False).as_py())].as_py()
        raise InputError(
            f"numbers or dates that are stored as text, beside {odd!r}, have no order; write "
            "every one like 12.5 or 2024-12-31, or leave it empty, and import again"
        )
