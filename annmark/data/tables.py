"""The one reader of tables: Parquet, JSON Lines, CSV and TSV, with typed columns."""

import codecs
import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
import pyarrow.parquet as pq

from annmark.data.cells import ID_NAMES, dates, typed
from annmark.data.delimited import BLOCK_BYTES, read_delimited
from annmark.data.kinds import is_text
from annmark.model import InputError

BATCH_ROWS = 8192
SUFFIXES = (".parquet", ".jsonl", ".ndjson", ".json", ".csv", ".tsv")


def read_table(path: Path, id_column: str | None = None, as_text: bool = False) -> pa.Table:
    """An empty cell is NULL. Columns without a header are named column0, column1 and so on."""
    if not path.exists():
        raise InputError(f"{path}: there is no such file")
    try:
        table = _read(path, {*ID_NAMES, (id_column or "id").lower()}, as_text)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except (pa.ArrowException, OverflowError) as error:
        raise InputError(f"{path}: {error}; mend the file or write it again") from error
    for name, count in Counter(map(str.lower, table.column_names)).items():
        if count > 1:
            raise InputError(f"{path}: two columns are named {name!r}; rename one")
    if not table.num_rows:
        raise InputError(f"{path} holds no rows")
    return table


def find_column(table: pa.Table, *names: str) -> str | None:
    """The table's own spelling of the first of `names` that it has, in any letter case."""
    own = {name.lower(): name for name in table.column_names}
    return next((own[name.lower()] for name in names if name.lower() in own), None)


def refuse_shuffled(table: pa.Table, ids: pa.Array, path: Path, usual: str) -> None:
    """Before rows are matched by their order: no column may hold these ids in another."""
    ids = ids.cast(pa.string())
    for field in table.schema:
        if len(table) == len(ids) and (is_text(field.type) or pa.types.is_integer(field.type)):
            cells = table[field.name].cast(pa.string()).combine_chunks()
            if not cells.equals(ids) and pc.all(pc.is_in(ids, cells)).as_py():
                raise InputError(
                    f"{path}: {field.name!r} holds the ids in another order; name it {usual} to "
                    "match rows by it, or else remove it"
                )


def _read(path: Path, ids: Collection[str], as_text: bool) -> pa.Table:
    suffix = path.suffix.lower()
    if path.is_dir():
        return _parquet_folder(path)
    if suffix not in SUFFIXES:
        raise InputError(f"{path}: a table's name must end in one of {', '.join(SUFFIXES)}")
    if suffix == ".parquet":
        return _parquet(path)
    if suffix in (".csv", ".tsv"):
        return read_delimited(path, as_text, ids)
    return _tidy(_json(path) if suffix == ".json" else _json_lines(path), path, ids)


def _parquet(path: Path) -> pa.Table:
    try:
        # In small batches, because decoding a list column takes thrice its size.
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
            batches = file.iter_batches(BATCH_ROWS)
            return pa.Table.from_batches(batches, file.schema_arrow).replace_schema_metadata()
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(f"{path} is not a whole Parquet file ({error}); get it again") from error


def _parquet_folder(folder: Path) -> pa.Table:
    """Part 2 comes before part 10, and a subfolder named `key=value` adds a column."""
    parts = []
    keys: dict[str, None] = {}
    found = (path.relative_to(folder) for path in folder.rglob("*.parquet") if path.is_file())
    for path in sorted(found, key=lambda p: re.sub(r"\d+", lambda m: m[0].zfill(20), str(p))):
        if any(name.startswith((".", "_")) for name in path.parts):
            continue
        part = _parquet(folder / path)
        for key, _, value in (name.partition("=") for name in path.parts[:-1] if "=" in name):
            if key not in part.column_names:
                part, keys[key] = part.append_column(key, pa.repeat(value, len(part))), None
        parts.append(part)
    if not parts:
        raise InputError(f"{folder} is a folder that holds no .parquet file")
    table = pa.concat_tables(parts, promote_options="permissive")
    for key in keys:
        table = table.drop_columns(key).append_column(key, typed(table[key], key, folder))
    return table


def _json_lines(path: Path) -> pa.Table:
    with path.open(encoding="utf-8-sig") as file:
        bare_lists = file.read(1000).lstrip().startswith("[")
    if bare_lists:
        return _from_values(_decode_lines(path))
    try:
        options = pyarrow.json.ReadOptions(block_size=BLOCK_BYTES)
        return pyarrow.json.read_json(path, options)
    except pa.ArrowInvalid:
        _decode_lines(path)  # names the line, where one is at fault
        raise


def _decode_lines(path: Path) -> list[object]:
    values = []
    with path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            try:
                values += [msgspec.json.decode(line)] if line.strip() else []
            except msgspec.DecodeError as error:
                raise InputError(f"{path}, line {number}: {error}; fix or remove it") from error
    return values


def _json(path: Path) -> pa.Table:
    """One list of rows; many tools also give this suffix to JSON Lines."""
    text = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    if not text.lstrip().startswith(b"["):
        return _json_lines(path)
    try:
        return _from_values(msgspec.json.decode(text))
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: {error}; write one list, or name the file .jsonl") from error


def _from_values(values: list[object]) -> pa.Table:
    rows = pa.array(values)
    named = pa.types.is_struct(rows.type)
    return pa.Table.from_struct_array(rows) if named else pa.table({"column0": rows})


def _tidy(table: pa.Table, path: Path, ids: Collection[str]) -> pa.Table:
    """Nested objects become columns such as `meta.year`. JSON has no dates, so look for them."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    for number, name in enumerate(table.column_names):
        column, days = table.column(number), None
        if pa.types.is_timestamp(column.type):
            midnights = column.cast(pa.date32()).cast(column.type).equals(column)
            days = column.cast(pa.date32()) if midnights else None
        elif column.type == pa.string() and name.lower() not in ids:
            days = dates(column, f"{path}, column {name!r}")
        if days is not None:
            table = table.set_column(number, name, days)
    return table
