"""A locked DuckDB that sees a dataset's attributes and nothing else."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import duckdb
import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from annmark.data.syntax import QUERY, Node, Refusal, unsteady

SPARE_BYTES = 2 << 30  # beyond a copy of the attributes
MOST_SECONDS = 300  # for one scan
SETTINGS = (
    "TimeZone = 'UTC'",
    "enable_progress_bar = 0",
    f"max_execution_time = {MOST_SECONDS}000",
)
NUMBER = '"annmark number"'
PLACES = re.compile(r',"query_location(_length)?":\d+')
LOCKED: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
}


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def refusing() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        raise Refusal(str(error).splitlines()[0].rstrip(".!")) from error


class Database:
    """Every method but `parse` takes only SQL that was parsed and vetted."""

    def __init__(self, table_bytes: int) -> None:
        limit = f"{SPARE_BYTES + 3 * table_bytes}B"
        self._connection = duckdb.connect(config=LOCKED | {"memory_limit": limit})
        for setting in (*SETTINGS, "lock_configuration = 1"):
            self._rows(f"SET {setting}")
        self._statement = msgspec.json.decode(next(self._serialized(["true"])))
        self._waiting: pa.Table | None = None

    def close(self) -> None:
        self._connection.close()

    @cached_property
    def forbidden(self) -> set[str]:
        return unsteady(
            self._rows(
                "SELECT function_name, bool_or(stability = 'CONSISTENT'), "
                "string_agg(macro_definition, ' ') FROM duckdb_functions() "
                "WHERE function_type IN ('scalar', 'macro') GROUP BY ALL"
            )
        )

    def parse(self, texts: Sequence[str]) -> Iterator[Node]:
        """Refuses a text, when its turn comes, unless it is exactly one expression."""
        for serialized in self._serialized(texts):
            parsed = msgspec.json.decode(serialized)
            if parsed["error"]:
                problem = parsed["error_message"].splitlines()[0]
                raise Refusal(f"{problem}; write one SQL expression, such as year < 1990")
            statements = parsed["statements"]
            node = statements[0]["node"].get("where_clause")
            if len(statements) > 1 or statements[0]["node"] != self._select(node):
                raise Refusal("it is more than one expression; give only what follows WHERE")
            yield node

    def written(self, nodes: Sequence[bytes]) -> list[str]:
        """The SQL of nodes that were encoded as JSON."""
        statements = [msgspec.json.encode(self._around(msgspec.Raw(node))) for node in nodes]
        self._connection.register("texts", pa.table({"text": pa.array(statements, pa.string())}))
        rows = self._rows("SELECT json_deserialize_sql(text) FROM texts")
        return [text.removeprefix("SELECT 1 WHERE ") for (text,) in rows]

    @refusing()
    def load(self, attributes: pa.Table, queries: pa.Table) -> dict[str, str]:
        """Gives the attributes' types. Their rows are copied only if a scan needs them."""
        self._waiting = _numbered(attributes)
        self._connection.register("given", self._waiting.slice(0, 0))
        self._rows("CREATE TABLE attributes AS FROM given")
        self._connection.register("given", _numbered(queries))
        fields = ", ".join(map(quoted, queries.column_names)) or NUMBER
        packed = f"struct_pack({fields}) AS {QUERY}"
        self._rows(f"CREATE TABLE queries AS SELECT {NUMBER}, {packed} FROM given")
        return {name: kind for name, kind, *_ in self._rows("DESCRIBE attributes")}

    def query_keys(self, names: Sequence[str]) -> list[str]:
        """For each query, a text that is equal only where these attributes are."""
        fields = ", ".join(f"{QUERY}.{quoted(name)}" for name in names)
        rows = self._rows(f"SELECT row({fields})::VARCHAR FROM queries ORDER BY {NUMBER}")
        return [key for (key,) in rows]

    def values(self, expressions: Sequence[str], queries: Sequence[int]) -> pa.Table:
        """A column for each expression, and a row for each query, in rising order."""
        self._connection.register("given", pa.table({"wanted": queries}))
        named = ", ".join(f"{text} AS c{i}" for i, text in enumerate(expressions))
        source = f"queries JOIN given ON {NUMBER} = wanted ORDER BY wanted"
        with refusing():
            return self._connection.sql(f"SELECT {named} FROM {source}").to_arrow_table()

    def check(self, text: str, query: int | None) -> None:
        with refusing():
            kind = self._connection.sql(f"SELECT ({text}\n) FROM {_source(query)}").types[0]
        if str(kind) != "BOOLEAN":
            raise Refusal(f"it gives {kind}, not true or false; compare it with something")

    def scan(self, text: str, query: int | None) -> NDArray:
        """The rows for which the predicate is true, in rising order."""
        self.check(text, query)
        if self._waiting is not None:
            self._connection.register("given", self._waiting)
            self._rows("INSERT INTO attributes FROM given")
            self._waiting = None
        with refusing():
            found = self._connection.sql(f"SELECT {NUMBER} FROM {_source(query)} WHERE ({text}\n)")
            return np.sort(found.to_arrow_table().column(0).to_numpy())

    def _serialized(self, texts: Sequence[str]) -> Iterator[str]:
        for start in range(0, len(texts), 4096):
            self._connection.register("texts", pa.table({"text": texts[start : start + 4096]}))
            rows = self._rows("SELECT json_serialize_sql('SELECT 1 WHERE ' || text) FROM texts")
            yield from (PLACES.sub("", text) for (text,) in rows)

    def _around(self, node: object) -> Node:
        (statement,) = self._statement["statements"]
        return self._statement | {"statements": [statement | {"node": self._select(node)}]}

    def _select(self, node: object) -> Node:
        return self._statement["statements"][0]["node"] | {"where_clause": node}

    def _rows(self, sql: str) -> list[Any]:
        with refusing():
            return self._connection.execute(sql).fetchall()


def _numbered(table: pa.Table) -> pa.Table:
    return table.append_column(NUMBER.strip('"'), pa.array(np.arange(len(table), dtype=np.int32)))


def _source(query: int | None) -> str:
    own = f", (SELECT {QUERY} FROM queries WHERE {NUMBER} = {query})"
    return "attributes" + ("" if query is None else own)
