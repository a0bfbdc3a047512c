"""One attribute's rows in the order of its values: for a list column, its inverted lists."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

MOST_TEXT_BYTES = 1 << 30  # of a column as fixed-width text
YEARS = (np.datetime64("0001"), np.datetime64("9999"))


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind)


def element_type(kind: pa.DataType) -> pa.DataType:
    """Of a list's members or of a plain column, with all ways to store text as one."""
    kind = kind.value_type if is_list(kind) else kind
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.large_string() if kind in (pa.string(), pa.string_view()) else kind


def is_indexable(kind: pa.DataType) -> bool:
    kind = element_type(kind)
    plain = (pa.large_string(), pa.bool_(), pa.float32(), pa.float64(), pa.date32())
    if pa.types.is_timestamp(kind):
        return not (kind.tz and kind.unit == "ns")  # which DuckDB may round
    return kind in plain or pa.types.is_integer(kind)


def json_values(values: pa.Array | pa.ChunkedArray) -> list[Any]:
    """Times become ISO text, or NaN where their year does not have four digits."""
    if not pa.types.is_temporal(values.type):
        return values.to_pylist()
    times = values.to_numpy(zero_copy_only=False)
    years, texts = times.astype("M8[Y]"), np.datetime_as_string(times).astype(object)
    # An infinite time is the largest number of its unit, whatever year that would be.
    endless = np.abs(times.view(np.int64)) == np.iinfo(np.int64).max
    texts[(years < YEARS[0]) | (years > YEARS[1]) | endless] = np.nan
    texts[np.isnat(times)] = None
    return texts.tolist()


class Index:
    """Value `keys[i]` has `rows[bounds[i] : bounds[i + 1]]`, rising. The NULL rows come last.

    NaN is one value, above all others, as it is in SQL.
    """

    def __init__(self, column: pa.ChunkedArray) -> None:
        self.is_list, self.size = is_list(column.type), len(column)
        self.null = column.is_null().to_numpy()
        members = pc.list_flatten(column) if self.is_list else column
        members = members.cast(element_type(column.type))
        owned = pc.list_value_length(column).fill_null(0) if self.is_list else np.ones(self.size)
        starts = np.append(0, np.cumsum(owned, dtype=np.int64))
        if members.null_count:
            starts -= np.searchsorted(np.flatnonzero(members.is_null()), starts)
        encoded = members.drop_null().combine_chunks().dictionary_encode()
        distinct = encoded.dictionary.to_numpy(zero_copy_only=False)
        self.keys, ranks = np.unique(distinct, return_inverse=True)
        codes = ranks.astype(np.int32)[encoded.indices.to_numpy()]
        shape = (self.size, len(self.keys))
        inverted = sparse.csr_matrix((np.ones(len(codes), bool), codes, starts), shape).tocsc()
        inverted.sum_duplicates()
        self.rows = np.concatenate([inverted.indices, np.flatnonzero(self.null)], dtype=np.int32)
        self.bounds = np.append(inverted.indptr, len(self.rows))

    def places(self, test: str, value: Any = None) -> range:
        """The numbers of the keys that pass a test of one value; NULL's is `len(keys)`."""
        count = len(self.keys)
        if test == "null" or value is None:
            return range(count, count + (test == "null"))
        value = np.array(value, self.keys.dtype)
        below, through = self.keys.searchsorted(value), self.keys.searchsorted(value, "right")
        edges = {"<": (0, below), "<=": (0, through), ">": (through, count), ">=": (below, count)}
        return range(*edges.get(test, (below, through)))

    def rows_of(self, places: range) -> NDArray:
        return self.rows[self.bounds[places.start] : self.bounds[places.stop]]

    @cached_property
    def labels(self) -> tuple[NDArray, NDArray]:
        """Where each row's key numbers start, and those numbers."""
        rows, shape = self.rows[: self.bounds[-2]], (self.size, len(self.keys))
        table = sparse.csc_matrix((np.ones(len(rows), bool), rows, self.bounds[:-1]), shape).tocsr()
        return table.indptr.astype(np.int64), table.indices

    def plain(self) -> dict[str, NDArray] | None:
        """The column as arrays that can be mapped; None for text that they cannot hold."""
        (starts, codes), keys = self.labels, self.keys
        if keys.dtype == object:
            size = 4 * max(map(len, keys), default=0) * max(len(codes), self.size)
            if size > MOST_TEXT_BYTES or any(key.endswith("\0") for key in keys):
                return None
            keys = keys.astype(str)
        if self.is_list:
            return {"values": keys[codes], "null": self.null, "starts": starts}
        values = np.zeros(self.size, keys.dtype)
        values[~self.null] = keys[codes]
        return {"values": values, "null": self.null}
