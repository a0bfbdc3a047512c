"""DuckDB works out the values in predicates, and says whether a column's type holds them exactly.

If it does, and DuckDB would compare in a type that keeps the column's values apart, comparing in
the column's own type selects the same rows.
"""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from annmark.data.index import json_values
from annmark.data.sql import Database
from annmark.data.syntax import Refusal
from annmark.data.trees import Slot, Unsayable

BATCH = 256
EXACT = r"U?(TINYINT|SMALLINT|INTEGER|BIGINT)|DECIMAL\(.*\)"
# By a pattern of the column's type: the types of value that it is compared with losslessly.
COMPARABLE = {
    f"{EXACT}|FLOAT|DOUBLE": EXACT,
    "DOUBLE": "FLOAT",
    "DATE|TIME.*": "DATE|TIMESTAMP|VARCHAR",
}
AGREES = {"value": "{0} = {1}", "list": "{0} = {1}", "member": "list_contains([{0}], {1})"}


class Values:
    """The value of each slot, for the queries that use it."""

    def __init__(
        self, database: Database, types: Mapping[str, str], users: Mapping[Slot, Sequence[int]]
    ) -> None:
        self._database, self._types = database, types
        self._texts = dict(zip(users, database.written([s.node for s in users]), strict=True))
        self._known: dict[Slot, dict[int, Any]] = {slot: {} for slot in users}
        constants = [slot for slot in users if not slot.per_query]
        for start in range(0, len(constants), BATCH):
            self._work_out(constants[start : start + BATCH], [0])
        for slot in users:
            if slot.per_query:
                self._work_out([slot], sorted(set(users[slot])))

    def of(self, query: int, slot: Slot) -> Any:
        try:
            return self._known[slot][query if slot.per_query else 0]
        except KeyError:
            raise Unsayable from None

    def _work_out(self, slots: Sequence[Slot], queries: Sequence[int]) -> None:
        expressions = []
        for slot in slots:
            given = f"({self._texts[slot]})"
            cast = f"TRY_CAST({given} AS {self._type(slot)}{'[]' * (slot.form == 'list')})"
            agrees = f"{given} IS NULL OR {AGREES[slot.form].format(cast, given)}"
            expressions += [f"typeof({given})", cast, agrees]
        with suppress(Refusal):  # the scan of its predicate will say what is wrong, and where
            columns = self._database.values(expressions, queries).columns
            for i, slot in enumerate(slots):
                kinds, values, agreed = columns[3 * i : 3 * i + 3]
                if self._comparable(slot, kinds[0].as_py()):
                    found = zip(queries, _plain(values, slot), agreed.to_pylist(), strict=True)
                    self._known[slot] = {q: v for q, v, same in found if same and _is_json(v)}
            return
        if len(slots) > 1:
            for slot in slots:
                self._work_out([slot], queries)

    def _type(self, slot: Slot) -> str:
        return self._types[slot.column].removesuffix("[]")

    def _comparable(self, slot: Slot, given: str) -> bool:
        own, given = self._type(slot), given.removesuffix("[]")
        return given in (own, '"NULL"') or any(
            re.fullmatch(column, own) and re.fullmatch(value, given)
            for column, value in COMPARABLE.items()
        )


def _plain(values: pa.ChunkedArray, slot: Slot) -> list[Any]:
    if slot.form != "list":
        return json_values(values)
    members = iter(json_values(pc.list_flatten(values)))
    lengths = pc.list_value_length(values).to_pylist()
    return [None if n is None else tuple(next(members) for _ in range(n)) for n in lengths]


def _is_json(value: Any) -> bool:
    if isinstance(value, tuple):
        return None not in value and all(map(_is_json, value))
    return not isinstance(value, float) or math.isfinite(value)
