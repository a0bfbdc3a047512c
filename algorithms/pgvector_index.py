"""What the pgvector adapters share."""

import json
import os
import shutil
import struct
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from psycopg import Connection, adapt, pq, sql

from .postgres_clauses import Column, where
from .postgres_server import MEMORY_SHARE, Server, memory_setting

OPERATORS = {
    "euclidean": ("<->", "vector_l2_ops"),
    "cosine": ("<=>", "vector_cosine_ops"),
    "ip": ("<#>", "vector_ip_ops"),
    "hamming": ("<~>", "bit_hamming_ops"),
}
MOST_DIMENSIONS, MOST_BITS = 2000, 64000
ROW_BYTES = 64  # beside a row's values
BLOCK_ROWS = 4096
OWN = "FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'i', 't') ORDER BY oid"
Restriction = tuple[bytes, list[bytes | None], list[int]]  # a statement, its values, all formats


class PgvectorIndex:
    method: str

    def __init__(self, metric: str, threads: int, workdir: Path) -> None:
        self.operator, self.operator_class = OPERATORS[metric]
        self.binary, self.threads = metric == "hamming", threads
        self.cpus = sorted(os.sched_getaffinity(0))
        self.server = Server(workdir / "data")
        self.attributes: dict[str, dict[str, NDArray]] = {}
        self.columns: dict[str, Column] = {}
        self.statements: dict[str, bytes] = {}

    def describe(self, columns: dict[str, dict[str, NDArray]]) -> None:
        self.attributes = columns
        for number, (name, parts) in enumerate(columns.items()):
            self.columns[name] = Column(f"c{number}", str(parts["values"].dtype), "starts" in parts)

    def create(self, vectors: NDArray, options: dict[str, int], size: int, memory: int) -> None:
        """`size` is the index's likely size, and `memory` what its build may use."""
        self.shape, self.options = vectors.shape, options
        described = sum(a.nbytes for parts in self.attributes.values() for a in parts.values())
        # Pages may be half empty, and those that are never used take no memory.
        self.cached = 2 * (size + vectors.nbytes + described + ROW_BYTES * len(vectors))
        with self._start(building_bytes=size) as db, db.transaction():
            self._create_table(db)
            self._copy(db, vectors)
            _set(db, "maintenance_work_mem", memory_setting(memory))
            self._create_index(db)
        self.server.stop()  # only so does it give back the build's memory
        self._open()

    def configure(self, **settings: Any) -> None:
        for db in self.connections:
            for name, value in settings.items():
                _set(db, f"{self.method}.{name}", "off" if value is False else value)

    def search(self, query: NDArray, k: int) -> NDArray:
        return self.search_within(query, k, self.everything)

    def restrict(self, tree: list[Any] | None) -> Restriction:
        values: list[Any] = [None, None]  # the query and k
        condition = where(tree, self.columns, values) if tree else "true"
        if condition not in self.statements:
            self.statements[condition] = self._prepare(condition, len(values))
        texts = adapt.Transformer().dump_sequence(values, [adapt.PyFormat.TEXT] * len(values))[2:]
        given = [None if text is None else bytes(text) for text in texts]
        return self.statements[condition], given, [1, 0] + [0] * len(given)

    def search_within(self, query: NDArray, k: int, restriction: Restriction) -> NDArray:
        statement, values, formats = restriction
        values = [self._encoded(query), b"%d" % k, *values]
        found = _checked(self.line.exec_prepared(statement, values, formats, 1)).get_value(0, 0)
        return np.frombuffer(found, ">i4")[6::2]  # after a header, each id follows its length

    def reopen(self) -> None:
        """Each core has a connection of its own, whose backend stays warm between passes."""
        core = min(os.sched_getaffinity(0))
        self.line = self.connections[1 + self.cpus.index(core)].pgconn
        token = b"%d" % os.getpid()
        if self.line.exec_params(b"SELECT $1::text", [token]).get_value(0, 0) != token:
            raise RuntimeError("an earlier searcher was ended in the middle of a query")

    def save(self, folder: Path) -> None:
        """The table and its index, without the empty database around them."""
        for file in self._files():
            shutil.copyfile(file, folder / file.name)
        columns = {name: astuple(column) for name, column in self.columns.items()}
        facts = [self.shape, self.options, self.cached, self.relations, columns]
        (folder / "facts.json").write_text(json.dumps(facts))

    def load(self, folder: Path, dimension: int) -> None:
        """Make the same table and index empty, and put the saved files in their place."""
        facts = json.loads((folder / "facts.json").read_text())
        self.shape, self.options, self.cached, saved, columns = facts
        self.columns = {name: Column(*fields) for name, fields in columns.items()}
        with self._start() as db, db.transaction():
            self._create_table(db)
            self._create_index(db)
        # Long values name their relation by its number. The index, which comes last, may have any.
        if self.relations[:-1] != saved[:-1]:
            raise RuntimeError("this server numbers its tables otherwise than the saved ones")
        self.server.stop()
        for old, new in zip(map(Path, saved), self.relations, strict=True):
            for file in _parts(folder / old.name):
                target = self.server.folder / (new + file.name.removeprefix(old.name))
                self.server.own(shutil.copyfile(file, target))
        self._open()

    def _start(self, building_bytes: int = 0) -> Connection:
        self.server.start(self.threads, self.cached, building_bytes)
        db = self.server.connect()
        db.execute("CREATE EXTENSION vector; CREATE EXTENSION pg_prewarm")
        [(version,)] = db.execute("SELECT extversion FROM pg_extension WHERE extname = 'vector'")
        if tuple(map(int, version.split(".")[:2])) < (0, 8):
            raise RuntimeError(f"pgvector is {version}; iterative scans need 0.8 or later")
        return db

    def _create_table(self, db: Connection) -> None:
        width = self.shape[1] * (8 if self.binary else 1)
        kind, most = ("bit", MOST_BITS) if self.binary else ("vector", MOST_DIMENSIONS)
        if width > most:
            raise ValueError(f"pgvector indexes at most {most} dimensions, not {width}")
        self.header = struct.pack(">i", width) if self.binary else struct.pack(">hh", width, 0)
        columns = "".join(f", {column.name} {column.type}" for column in self.columns.values())
        db.execute(
            f"CREATE TABLE items (id int4, embedding {kind}({width}){columns}) "
            f"WITH (parallel_workers = {self.threads - 1})"
        )
        db.execute("ALTER TABLE items ALTER embedding SET STORAGE PLAIN")

    def _copy(self, db: Connection, vectors: NDArray) -> None:
        """Frozen rows are visible to any server, which lets the files be loaded into another."""
        with db.cursor().copy("COPY items FROM STDIN (FORMAT binary, FREEZE)") as copy:
            copy.set_types(["int4", "bytea", *(column.type for column in self.columns.values())])
            for start in range(0, len(vectors), BLOCK_ROWS):
                stop = min(len(vectors), start + BLOCK_ROWS)
                cells = [c.cells(self.attributes[n], start, stop) for n, c in self.columns.items()]
                encoded = map(self._encoded, vectors[start:stop])
                for row in zip(range(start, stop), encoded, *cells, strict=True):
                    copy.write_row(row)

    def _create_index(self, db: Connection) -> None:
        options = ", ".join(f"{name} = {{}}" for name in self.options)
        text = f"CREATE INDEX ann ON items USING {self.method} (embedding {self.operator_class})"
        db.execute(sql.SQL(f"{text} WITH ({options})").format(*self.options.values()))
        self.relations = [path for (path,) in db.execute(f"SELECT pg_relation_filepath(oid) {OWN}")]

    def _open(self) -> None:
        """A built index and a loaded one start alike: a new server, with all in its buffers."""
        self.server.start(self.threads, self.cached)
        db, *_ = self.connections = [self.server.connect() for _ in range(1 + len(self.cpus))]
        db.execute(f"SELECT pg_prewarm(oid) {OWN}")
        [(rows,)] = db.execute("SELECT count(*) FROM items")
        if rows != self.shape[0]:
            raise RuntimeError(f"the table holds {rows} rows of {self.shape[0]}")
        self.line = db.pgconn
        self.everything = self.restrict(None)
        files = {file: size for file in self._files() if (size := file.stat().st_size)}
        if sum(files.values()) > MEMORY_SHARE:
            # Searches then need the page cache too. Mapped here, the files count as memory.
            self.held = [np.memmap(file, mode="r") for file in files]

    def _files(self) -> list[Path]:
        return [file for path in self.relations for file in _parts(self.server.folder / path)]

    def _prepare(self, condition: str, parameters: int) -> bytes:
        name = f"search{len(self.statements)}"
        nearest = f"SELECT id, embedding {self.operator} $1 AS d FROM items WHERE {condition}"
        # A relaxed scan needs sorting again, and `+ 0` keeps the planner from skipping that.
        statement = f"SELECT ARRAY(SELECT id FROM ({nearest} ORDER BY d LIMIT $2) t ORDER BY d + 0)"
        for db in self.connections:
            _checked(db.pgconn.prepare(name.encode(), statement.encode()))
        # Plans are generic, so this one holds for any values.
        explain = f"EXPLAIN (COSTS off) EXECUTE {name}({', '.join(['NULL'] * parameters)})"
        plan = "\n".join(line for (line,) in self.connections[0].execute(explain))
        never_true = "One-Time Filter: false" in plan and "Scan" not in plan
        if not never_true and ("Index Scan using ann" not in plan or "Order By:" not in plan):
            raise RuntimeError(f"PostgreSQL would not search the index:\n{plan}")
        return name.encode()

    def _encoded(self, vector: NDArray) -> bytes:
        return self.header + (vector if self.binary else vector.astype(">f4")).tobytes()


def _parts(relation: Path) -> list[Path]:
    """Its forks and segments."""
    return [relation, *relation.parent.glob(f"{relation.name}[._]*")]


def _set(db: Connection, name: str, value: Any) -> None:
    db.execute("SELECT set_config(%s, %s, false)", [name, str(value)])


def _checked(result: pq.abc.PGresult) -> pq.abc.PGresult:
    if result.status not in (pq.ExecStatus.COMMAND_OK, pq.ExecStatus.TUPLES_OK):
        raise RuntimeError(result.get_error_message())
    return result
