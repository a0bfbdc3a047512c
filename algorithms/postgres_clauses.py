"""Attributes as columns of a table, and predicate trees as WHERE clauses.

Nothing of the user's becomes SQL text: columns are numbered, and values are parameters.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Times are stored as counts of their unit, which may be finer than PostgreSQL's.
TYPES = {"b": "bool", "i": "int8", "u": "int8", "M": "int8", "f": "float8", "U": "text"}
TESTS = {
    **{sign: f"{{column}} {sign} {{value}}" for sign in ("=", "<", "<=", ">", ">=")},
    "in": "{column} = ANY({value}[])",
    "has": "{value} = ANY({column})",
}


@dataclass(frozen=True)
class Column:
    name: str
    dtype: str
    is_list: bool

    @property
    def element(self) -> str:
        return "numeric" if self.dtype == "uint64" else TYPES[np.dtype(self.dtype).kind]

    @property
    def type(self) -> str:
        return f"{self.element}[]" if self.is_list else self.element

    def value(self, given: Any) -> Any:
        if given is None or self.element == "text":
            return given
        return _plain(np.array([given], self.dtype))[0]

    def cells(self, parts: dict[str, NDArray], start: int, stop: int) -> list[Any]:
        if self.is_list:
            starts = parts["starts"][start : stop + 1]
            members = _plain(parts["values"][starts[0] : starts[-1]])
            cells = [members[a:b] for a, b in pairwise((starts - starts[0]).tolist())]
        else:
            cells = _plain(parts["values"][start:stop])
        for row in np.flatnonzero(parts["null"][start:stop]):
            cells[row] = None
        return cells


def where(tree: list[Any], columns: dict[str, Column], values: list[Any]) -> str:
    """A condition whose parameters are appended to `values`."""
    test, *parts = tree
    if test == "not":
        return f"(NOT {where(parts[0], columns, values)})"
    if test in ("and", "or"):
        return "(" + f" {test} ".join(where(part, columns, values) for part in parts) + ")"
    column = columns[parts[0]]
    if test == "null":
        return f"({column.name} IS NULL)"
    if parts[1] is None:  # even in an empty list, where ANY would be false
        return "NULL::bool"
    values.append([*map(column.value, parts[1])] if test == "in" else column.value(parts[1]))
    return f"({TESTS[test].format(column=column.name, value=f'${len(values)}::{column.element}')})"


def _plain(values: NDArray) -> list[Any]:
    return (values.view(np.int64) if values.dtype.kind == "M" else values).tolist()
